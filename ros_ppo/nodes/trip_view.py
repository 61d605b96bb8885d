"""The route, the goal, the map and the state of the trip and the guard, for RViz."""

from __future__ import annotations

from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PointStamped, PoseStamped
from nav_msgs.msg import OccupancyGrid, Path
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ros_ppo.navigation.goal_state import GoalStatus
from ros_ppo.navigation.maps import Map
from ros_ppo.nodes.topics import latched_qos
from ros_ppo.robot.body import body_of
from ros_ppo.safety import reasons
from ros_ppo.sensors.frames import Pose, set_yaw
from ros_ppo.spec import Array

_MOST_POSES = 200  # Each takes a while to build, in the thread that guides the robot.
_GREEN, _AMBER, _RED = (0.2, 0.7, 0.3), (1.0, 0.65, 0.0), (0.85, 0.15, 0.15)
_GUARD_COLORS = {
    **dict.fromkeys((reasons.AS_ASKED, reasons.LIMITED), _GREEN),
    **dict.fromkeys((reasons.SILENT, reasons.TELEOP, ""), _AMBER),
}


class TripView:
    def __init__(self, node: Any, building: Map | None) -> None:
        self._node, self._building = node, building
        self._point = node.create_publisher(PointStamped, "goal_point", latched_qos())
        self.route = node.create_publisher(Path, "goal_route", latched_qos())
        self._markers = node.create_publisher(MarkerArray, "goal_markers", 1)
        self._map = node.create_publisher(OccupancyGrid, "goal_map", latched_qos())

    def show_goal(self, frame: str, goal: tuple[float, float]) -> None:
        point = self._stamped(PointStamped(), frame)
        point.point.x, point.point.y = goal
        self._point.publish(point)

    def show_route(self, frame: str, points: Array) -> None:
        path = self._stamped(Path(), frame)
        kept = np.linspace(0, len(points) - 1, min(len(points), _MOST_POSES)).round().astype(int)
        for x, y in points[kept].tolist():
            pose = PoseStamped(header=path.header)
            pose.pose.position.x, pose.pose.position.y = x, y
            path.poses.append(pose)
        self.route.publish(path)

    def show_map(self, frame: str) -> None:
        """Publish the map once, when it gets its first subscriber."""
        if not (self._building and self._map.get_subscription_count()):
            return
        building, self._building = self._building, None
        grid = self._stamped(OccupancyGrid(), frame)
        grid.info.height, grid.info.width = building.occupancy.shape
        grid.info.resolution = float(building.resolution)
        _place(grid.info.origin, building.origin)
        grid.data.frombytes(building.occupancy.tobytes())
        self._map.publish(grid)

    def show_robot(self, frame: str, pose: Pose, status: GoalStatus, guard: str) -> None:
        """Draw the robot in the guard's colour, under a line that says what it is doing."""
        if not self._markers.get_subscription_count():
            return
        red, green, blue = _GUARD_COLORS.get(guard, _RED)
        color = ColorRGBA(r=red, g=green, b=blue, a=1.0)
        robot = Marker(ns="guard", type=Marker.CYLINDER, color=color)
        body = body_of(self._node.settings.robot)
        robot.scale.x = robot.scale.y = 2 * body.radius
        robot.scale.z = 0.1
        if len(body.corners):
            robot.type, robot.scale.x = Marker.LINE_STRIP, 0.03
            robot.points = [Point(x=x, y=y) for x, y in [*body.corners, body.corners[0]]]
        text = f"guard: {guard or 'not heard'}\ngoal: {status.state}"
        label = Marker(ns="state", type=Marker.TEXT_VIEW_FACING, color=color, text=text)
        label.scale.z, label.pose.position.z = 0.2, 0.6
        for marker in (robot, label):
            marker.header.frame_id, marker.lifetime.sec = frame, 2
            _place(marker.pose, pose)
        self._markers.publish(MarkerArray(markers=[robot, label]))

    def _stamped(self, message: Any, frame: str) -> Any:
        message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), frame
        return message


def _place(message: Any, pose: Pose) -> None:
    message.position.x, message.position.y, yaw = map(float, pose)
    set_yaw(message.orientation, yaw)
