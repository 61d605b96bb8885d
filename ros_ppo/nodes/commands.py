"""Commands as vectors, and as the messages that bases take."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.duration import Duration
from std_msgs.msg import Float64MultiArray

from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.topics import message_class
from ros_ppo.robot.drives import drivable
from ros_ppo.safety.joints import commanded_joints
from ros_ppo.safety.motion import NO_COMMAND
from ros_ppo.sensors.fields import command_of
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_TYPES = {
    "twist": "geometry_msgs/msg/Twist",
    "twist_stamped": "geometry_msgs/msg/TwistStamped",
    "ackermann": "ackermann_msgs/msg/AckermannDriveStamped",
    "array": "std_msgs/msg/Float64MultiArray",
    "trajectory": "trajectory_msgs/msg/JointTrajectory",
}
KINDS = {name: kind for kind, name in _TYPES.items()}


def message_type(kind: str) -> Any:
    """Only a car's host needs ackermann_msgs, and only an arm's needs trajectory_msgs."""
    return message_class(_TYPES[kind])


def to_message(kind: str, command: Iterable[float], stamp: Any = None, frame_id: str = "") -> Any:
    message = message_type(kind)()
    _fill(message, command, stamp, frame_id)
    return message


def from_message(message: Any, settings: Settings, size: int = 0) -> Array:
    """Return a message's command. For a trajectory it is the last point, if there is one."""
    if not hasattr(message, "joint_names"):
        return command_of(message, size or len(settings.action.low), settings.robot.wheelbase)
    if not message.points:
        return NO_COMMAND
    given = dict(zip(message.joint_names, message.points[-1].positions, strict=False))
    return np.array([given.get(name, math.nan) for name in commanded_joints(settings).joints])


def _fill(message: Any, command: Iterable[float], stamp: Any, frame_id: str) -> None:
    values = [float(value) for value in command]
    if isinstance(message, Float64MultiArray):
        message.data = values
        return
    if isinstance(message, TwistStamped):
        message.header.stamp, message.header.frame_id = stamp, frame_id
        message = message.twist
    message.linear.x, message.angular.z = values[0], values[-1]
    if len(values) == 3:
        message.linear.y = values[1]


class CommandOutput:
    """Publishes commands in the type that the base subscribes to."""

    def __init__(self, node: Any, settings: Settings, topic: str) -> None:
        self.topic: str = node.resolve_topic_name(topic)
        self._node, self._action, self._period = node, settings.action, settings.period
        self.kind: str = self._action.type
        self._robot = settings.robot
        self._joints = commanded_joints(settings).joints if self.kind == "trajectory" else ()
        self._publisher: Any = None

    @property
    def message_type(self) -> Any:
        return message_type(self.kind)

    def connect(self) -> str | None:
        """Return what is still missing, if anything."""
        if self.kind == "auto":
            self.kind = self._detect()
        if self.kind == "auto":
            return f"a subscriber to {self.topic} (is the base running? else set action.type)"
        if self._publisher is None:
            self._publisher = self._node.create_publisher(self.message_type, self.topic, 10)
            self._message = self.message_type()  # Building one costs more than filling it.
        if not self._publisher.get_subscription_count():
            return f"a {self.message_type.__name__} subscriber to {self.topic}"
        return None

    def send(self, command: Array) -> None:
        if self._publisher is None:
            return
        if self._joints:
            self._fill_trajectory(command.tolist())
        elif self.kind == "ackermann":
            self._fill_steering(*drivable(self._robot, command).tolist())
        else:
            stamp = self._node.get_clock().now().to_msg() if self.kind == "twist_stamped" else None
            _fill(self._message, command.tolist(), stamp, self._action.frame_id)
        self._publisher.publish(self._message)

    def wait_for_delivery(self) -> None:
        if self._publisher is not None:
            self._publisher.wait_for_all_acked(Duration(seconds=1))

    def disconnect(self) -> None:
        if self._publisher is not None:
            self._node.destroy_publisher(self._publisher)
            self._publisher = None

    def _detect(self) -> str:
        listeners = self._node.get_subscriptions_info_by_topic(self.topic)
        kind = next((KINDS[e.topic_type] for e in listeners if e.topic_type in KINDS), "auto")
        if kind == "trajectory" or (kind == "array" and not self._action.names_a_rate):
            raise RosPpoError(
                f"{self.topic} commands joints, and a stop of all zeros may move them: "
                f"set action.type to {kind}"
            )
        if kind == "ackermann" and not self._robot.steers:
            raise RosPpoError(
                f"{self.topic} steers a car: set robot.drive to ackermann, and give "
                "robot.min_turning_radius and robot.wheelbase"
            )
        return kind

    def _fill_steering(self, speed: float, turn: float) -> None:
        """At a stop the wheels keep their angle, so that the car brakes along its arc."""
        header, drive = self._message.header, self._message.drive
        header.stamp, header.frame_id = self._node.get_clock().now().to_msg(), self._action.frame_id
        drive.speed = speed
        if speed:
            drive.steering_angle = math.atan(self._robot.wheelbase * turn / speed)

    def _fill_trajectory(self, positions: list[float]) -> None:
        """Write one point, due in one period. With no stamp, the controller starts at once."""
        point = message_class(_TYPES["trajectory"] + "Point")(
            positions=positions, time_from_start=Duration(seconds=self._period).to_msg()
        )
        self._message.joint_names = list(self._joints)
        self._message.points = [point] if positions else []
