"""`moving_things`: what the tracker finds to be moving, for RViz."""

from __future__ import annotations

from typing import TYPE_CHECKING

from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ros_ppo.nodes.runtime import BaseNode, Every
from ros_ppo.nodes.topics import under

if TYPE_CHECKING:
    from ros_ppo.sensors.motion_watch import MotionWatch

_ORANGE = ColorRGBA(r=1.0, g=0.55, b=0.0, a=0.8)


class MotionView:
    """Draws a disc for each thing, and an arrow to where it will be in a second."""

    def __init__(self, node: BaseNode, robot: str, motion: MotionWatch) -> None:
        self._publisher = node.create_publisher(MarkerArray, under(robot, "moving_things"), 1)
        self._motion, self._frames = motion, Every(0.1)

    def show(self) -> None:
        odometry = self._motion.odometry.message
        if not (self._frames.due() and odometry and self._publisher.get_subscription_count()):
            return
        markers = []
        for number, (x, y, vx, vy, radius) in enumerate(self._motion.moving().tolist()):
            disc, arrow = Marker(ns="thing", type=Marker.CYLINDER), Marker(ns="velocity")
            disc.scale.x, disc.scale.y, disc.scale.z = 2 * radius, 2 * radius, 0.1
            arrow.points, arrow.scale.x, arrow.scale.y = [Point(), Point(x=vx, y=vy)], 0.05, 0.12
            for marker in (disc, arrow):
                marker.header, marker.id, marker.color = odometry.header, number, _ORANGE
                marker.pose.position.x, marker.pose.position.y, marker.lifetime.sec = x, y, 1
                markers.append(marker)
        self._publisher.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers]))
