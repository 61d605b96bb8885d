"""The goal node: turns a pose and a goal into `goal_distance` and `goal_bearing`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Empty, Float32

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.goals import Goals
from ros_ppo.nodes.runtime import BaseNode, Every, run
from ros_ppo.nodes.topics import Follower
from ros_ppo.sensors.fields import pose_of


class GoalNode(BaseNode):
    """Publishes once for each pose, so a silent localiser stops the robot as a camera would."""

    def __init__(self) -> None:
        super().__init__("goal")
        self._goals, self._frame = Goals(self.settings), ""
        self._distance = self.create_publisher(Float32, "goal_distance", 10)
        self._bearing = self.create_publisher(Float32, "goal_bearing", 10)
        self._changed = self.create_publisher(Empty, "goal_changed", 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._point = self.create_publisher(PointStamped, "goal_point", latched)
        self._poses = Follower(
            self, self.settings.goal.pose, "nav_msgs/msg/Odometry", self._on_pose
        )
        self.create_subscription(PoseStamped, "goal_pose", self._on_goal, 10)
        self.offer("new_goal", self._new_goal)
        self._look, self._second = Every(0.2), Every(1.0)
        self.exit_with_run()

    def tick(self) -> float:
        if self._look.due():
            self._poses.connect()
        if self._second.due():
            self.report(None if self._goals.goal else self._needed(), {"goal": self._goals.goal})
        return 1.0

    def _needed(self) -> str:
        return "a goal on goal_pose" if self._goals.pose else f"a pose on {self._poses.topic}"

    def _on_pose(self, message: Any) -> None:
        self._frame = message.header.frame_id if hasattr(message, "header") else ""
        if self._goals.move(pose_of(message), self.now()):
            self._changed.publish(Empty())
        if self._goals.goal is None and self._goals.advance():
            self._announce()
        if self._goals.goal:
            distance, bearing = self._goals.distance_and_bearing()
            self._distance.publish(Float32(data=distance))
            self._bearing.publish(Float32(data=bearing))

    def _on_goal(self, message: PoseStamped) -> None:
        frame = message.header.frame_id
        if frame and self._frame and frame != self._frame:
            self.get_logger().warning(
                f"ignored a goal in the frame {frame}: set RViz's fixed frame to {self._frame}"
            )
            return
        self._goals.goal = pose_of(message)[:2]
        self._announce()

    def _new_goal(self) -> str:
        if not self._goals.advance():
            raise RosPpoError(f"waiting for {self._needed()}")
        self._announce()
        return f"the goal is {self._goals.goal}"

    def _announce(self) -> None:
        assert self._goals.goal is not None
        point = PointStamped()
        point.header.stamp, point.header.frame_id = self.get_clock().now().to_msg(), self._frame
        point.point.x, point.point.y = self._goals.goal
        self._point.publish(point)
        self._changed.publish(Empty())


def main(argv: Sequence[str] | None = None) -> int:
    return run(GoalNode, argv)
