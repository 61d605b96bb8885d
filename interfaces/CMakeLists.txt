# Builds one of the folders here as an ordinary interface package. build.sh copies this into each.
cmake_minimum_required(VERSION 3.20)
get_filename_component(name "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
project(${name})

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(used builtin_interfaces geometry_msgs nav_msgs std_msgs)
foreach(package ${used})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB definitions RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" msg/* srv/* action/*)
rosidl_generate_interfaces(${name} ${definitions} DEPENDENCIES ${used})
ament_package()
