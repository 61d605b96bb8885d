"""The sensors that the guard reads for itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.runtime import BaseNode
from ros_ppo.nodes.topics import Subscriber
from ros_ppo.nodes.transforms import TransformListener
from ros_ppo.safety.guard import Guard
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import numbers, pose_of
from ros_ppo.sensors.joints import JointFeed
from ros_ppo.sensors.scanner import LASER_SCAN, ScanFeed
from ros_ppo.sensors.stamps import usable_within
from ros_ppo.settings.sensors import Source

_ODOMETRY = "nav_msgs/msg/Odometry"
_LIMIT = "nav2_msgs/msg/SpeedLimit"
_BATTERY = "sensor_msgs/msg/BatteryState"


class GuardInputs:
    """Gives the guard each reading, or tells it what is wrong with one."""

    def __init__(self, node: BaseNode, guard: Guard) -> None:
        self._node, self._guard, self._settings = node, guard, node.settings
        self.subscribers: list[Subscriber] = []
        self._feeds: list[Feed] = []
        rules, control = self._settings.guard, self._settings.control
        control = usable_within(control, control.sensor_timeout)
        if rules.stop_gap:
            settings = self._settings.model_copy(update={"control": control})
            self._scans = ScanFeed(rules.scan, LASER_SCAN, settings, TransformListener(node))
            self._watch(self._scans, self._scan, "scan_stale", "scan_blind")
        if rules.geofence or (rules.stop_gap and rules.pose.topic):
            self._poses = Feed(rules.pose, _ODOMETRY, control)
            self._watch(self._poses, self._pose, *["pose_stale"] * 2)
        if joints := guard.motion.joints:
            self._joint_feed = JointFeed([joints.source], control)
            self._watch(self._joint_feed, self._joints, *["joints_stale"] * 2)
        if (
            rules.speed_limit.topic
            and find_spec("nav2_msgs")
            and not self._settings.action.drives_joints
        ):
            limits = Subscriber(node, rules.speed_limit, _LIMIT, self._speed_limit, lasting=True)
            self.subscribers.append(limits)
        if rules.min_battery:  # A charge changes too slowly for its age to matter.
            self._follow(rules.battery, _BATTERY, self._battery, "battery")

    def forget(self) -> None:
        for feed in self._feeds:
            feed.forget()

    def _follow(self, source: Source, kind: str, take: Callable[[Any], None], hold: str) -> None:
        if not source.topic:
            raise RosPpoError(f"a limit of the guard needs a {kind}, and its topic is empty")

        def receive(message: Any) -> None:
            try:
                take(message)
            except RosPpoError as error:
                self._guard.on_fault(hold, f"{source.topic}: {error}")
            except (AttributeError, TypeError):
                self._guard.on_fault(hold, f"{source.topic}: the wrong type of message")

        self.subscribers.append(Subscriber(self._node, source, kind, receive))

    def _watch(self, feed: Feed, take: Callable[[Any], None], late: str, invalid: str) -> None:
        def receive(message: Any) -> None:
            feed.receive(message, self._node.now())
            trouble = feed.trouble
            if not trouble and feed.latency > self._settings.control.sensor_timeout:
                trouble = "its stamps are older than control.sensor_timeout"
            if trouble:
                self._guard.on_fault(late, f"{feed.source.topic}: {trouble}")
            elif feed.message is message:
                take(message)

        self._feeds.append(feed)
        self._follow(feed.source, feed.usual_type, receive, invalid)

    def _scan(self, _: Any) -> None:
        self._guard.on_scan(self._scans.scan(), self._scans.began, self._node.now())

    def _pose(self, message: Any) -> None:
        pose = pose_of(message)
        while hasattr(message, "pose"):
            message = message.pose
        if not numbers(message.orientation).any():
            raise RosPpoError("the orientation is all zeros, which is no heading")
        jumped = self._guard.on_pose(pose, self._poses.captured, self._node.now())
        if jumped and self._settings.guard.stop_gap:
            self._scans.on_reset()

    def _joints(self, _: Any) -> None:
        if (captured := self._joint_feed.captured) > -math.inf:
            assert self._guard.motion.joints is not None
            states = self._joint_feed.message_for(self._guard.motion.joints.source)
            self._guard.on_joints(states.name, states.position, captured)

    def _speed_limit(self, message: Any) -> None:
        if hasattr(message, "speed_limit"):  # The topic may be a robot's own, of another type.
            self._guard.on_speed_limit(message.speed_limit, percentage=message.percentage)

    def _battery(self, message: Any) -> None:
        self._guard.on_battery(message.percentage, self._node.now())
