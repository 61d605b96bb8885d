<?xml version="1.0" encoding="UTF-8"?>
<!--
  For a network that loses packets. Fast DDS sends datagrams of 64 kB, each of which is lost whole
  with any of its 45 packets, and offers to resend only every 3 s. This profile sends single packets,
  and offers every 50 ms. On the learner's host and the robots, set both of these to this file:
    FASTRTPS_DEFAULT_PROFILES_FILE (Humble and Jazzy), FASTDDS_DEFAULT_PROFILES_FILE (Kilted)
  It turns on UDP on every interface, so it is for real robots, not for simulation.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>single_packets</transport_id>
      <type>UDPv4</type>
      <maxMessageSize>1400</maxMessageSize>
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>8388608</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="wifi" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>single_packets</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
  <data_writer profile_name="wifi_writer" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>50000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
