<?xml version="1.0" encoding="UTF-8"?>
<!--
  For a network that loses packets. Fast DDS sends datagrams of 64 kB, each of which is lost whole
  with any of its 45 packets, and offers to resend only every 3 s. This profile sends single packets,
  and offers every 50 ms. On the learner's host and the robots, set FASTDDS_DEFAULT_PROFILES_FILE to
  this file. It is for Fast DDS 3 (Kilted); Humble and Jazzy need fastdds2_wifi.xml.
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
      <heartbeat_period><sec>0</sec><nanosec>50000000</nanosec></heartbeat_period>
    </times>
  </data_writer>
</profiles>
