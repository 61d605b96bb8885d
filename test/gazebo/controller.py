"""Plays ros2_control's part: takes `TwistStamped` from ROS and turns the wheels in Gazebo."""

import rclpy
from geometry_msgs.msg import TwistStamped

from ros_ppo.sim.gazebo.transport import Transport

transport = Transport(lambda: None)
Twist = transport.kind("twist", "Twist")
wheels = transport.node.advertise("/cmd_vel", Twist)


def drive(message):
    wheels.publish(Twist(angular={"z": message.twist.angular.z}))


rclpy.init()
node = rclpy.create_node("controller")
node.create_subscription(TwistStamped, "base/cmd_vel", drive, 10)
rclpy.spin(node)
