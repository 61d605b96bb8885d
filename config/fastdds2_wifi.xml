<?xml version="1.0" encoding="UTF-8"?>
<!--
  fastdds_wifi.xml for Fast DDS 2 (Humble and Jazzy), which spells the heartbeat's period differently.
  Set FASTRTPS_DEFAULT_PROFILES_FILE to this file.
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
