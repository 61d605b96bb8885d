<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS drops best-effort images that are larger than its 512 kB shared-memory segment, and
  stalls on reliable ones.
  This profile enlarges the segment and the socket buffers. Before starting the camera's driver,
  and the nodes that read it, set both of these to the path of this file:
    FASTRTPS_DEFAULT_PROFILES_FILE (Humble and Jazzy), FASTDDS_DEFAULT_PROFILES_FILE (Kilted)
  Between hosts, the kernel must allow the buffers too: sysctl net.core.rmem_max=8388608
  It turns on UDP on every interface, so it is for real robots, not for simulation.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>large_udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>8388608</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>large_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
