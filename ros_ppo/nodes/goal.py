"""The goal node: turns a pose and a goal into `goal_distance` and the bearings to drive by."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Empty

from ros_ppo.deployment import CONTROLLER_SERVER
from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.goal_state import Goal, GoalStatus, Request
from ros_ppo.navigation.guidance import Guide
from ros_ppo.navigation.navigator import Navigator
from ros_ppo.nodes import applied, goal_status
from ros_ppo.nodes.estop import Estop
from ros_ppo.nodes.guidance import GuidanceOutput
from ros_ppo.nodes.runtime import BaseNode, Every, run
from ros_ppo.nodes.topics import Subscriber, latched_qos
from ros_ppo.nodes.transforms import TransformListener
from ros_ppo.nodes.trip_view import TripView
from ros_ppo.safety.reasons import ESTOP, HOLDS, OPERATORS_STOPS, TELEOP
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import pose_of
from ros_ppo.sensors.frames import Frames, LostError, frame_name
from ros_ppo.sensors.scanner import LASER_SCAN, ScanFeed
from ros_ppo.sensors.stamps import usable_within

_NO_NAV2 = "source Nav2, or run `make tf-env`"
_ACTIVATION = f"Nav2's lifecycle manager to activate {CONTROLLER_SERVER}"


class GoalNode(BaseNode):
    """Publishes once for each fresh pose, so the robot stops if the localiser goes silent.

    It sends no commands. `goal_status` tells the driving node when to stand still.
    """

    def __init__(self) -> None:
        super().__init__("goal")
        rules, control = self.settings.goal, self.settings.control
        control = usable_within(control, control.sensor_timeout)
        self._guide = Guide(self.settings)
        self._transforms = TransformListener(self)
        frames = Frames(self._transforms, self.settings)
        self._navigator = Navigator(self.settings, frames, self._guide)
        self._lifecycle = self._join_nav2() if rules.managed else None
        self._paths = self._serve_paths()
        self._view = TripView(self, self._guide.building)
        self._values = GuidanceOutput(self, self._guide.topics)
        self._changed = self.create_publisher(Empty, "goal_changed", 10)
        self._status = self.create_publisher(goal_status.TYPE, goal_status.TOPIC, latched_qos())
        self._poses = Feed(rules.pose, "nav_msgs/msg/Odometry", control)
        self._scans = ScanFeed(rules.scan, LASER_SCAN, self.settings, self._transforms)
        self._subscribers = [Subscriber(self, rules.pose, self._poses.usual_type, self._on_pose)]
        if self._guide.routes and rules.scan.topic:
            self._subscribers.append(
                Subscriber(self, rules.scan, self._scans.usual_type, self._on_scan)
            )
        if rules.source != "nav2":  # Nav2's navigator subscribes to that topic itself.
            self.create_subscription(PoseStamped, "goal_pose", self._on_goal, 10)
        self.create_subscription(applied.TYPE, applied.TOPIC, self._on_guard, 10)
        self._estop = Estop(self, on_press=lambda: self._on_stop(ESTOP))
        self.offer("new_goal", lambda: f"the goal is {self._navigator.new_goal(self.now()).goal}")
        self.offer("cancel_goal", self._cancel)
        self._published: GoalStatus | None = None
        self._shown: tuple[Any, ...] = ()
        self._changes, self._time, self._speed, self._guard_reason = 0, 0.0, 0.0, ""
        self._refresh, self._poll, self._second = Every(0.05), Every(0.2), Every(1.0)
        self.exit_with_run()

    def tick(self) -> float:
        now, trip = self._clock_time(), self._navigator.trip
        # This runs after every message, and most change nothing. Each pose publishes for itself.
        if self._refresh.due() or (trip and _shown(trip) != self._shown):
            self._publish_changes(now)
        status = self._published
        assert status is not None
        if self._lifecycle:
            self._lifecycle.tick()
        if self._poll.due():
            if self._emergency_stopped:  # Nav2 may have taken a goal, and not yet sent a path.
                self._on_stop(ESTOP)
            self._estop.connect()
            for subscriber in self._subscribers:
                subscriber.connect()
            self._show_robot(status)
        if self._second.due():
            self._view.show_map(self.settings.goal.frame)
            if self._view.route.get_subscription_count():
                self._show_route()
            figures = {"state": status.state, "goal": trip and trip.goal}
            self.report((status.waiting_for or None) if self._active() else _ACTIVATION, figures)
        return 1.0

    def close(self) -> None:
        self._navigator.cancel("the goal node is leaving")
        self._publish_changes(self.now())
        if self._lifecycle:
            self._lifecycle.stop()
        if self._paths:
            self._paths.close()

    @property
    def _emergency_stopped(self) -> bool:
        return self._estop.pressed or self._guard_reason == ESTOP

    def _active(self) -> bool:
        return not self._lifecycle or self._lifecycle.active

    def _join_nav2(self) -> Any:
        try:
            from ros_ppo.nodes.lifecycle import ControllerLifecycle
        except ImportError as error:
            raise RosPpoError(f"goal.managed needs {error.name}: {_NO_NAV2}") from None
        stop = partial(self._cancel, f"{CONTROLLER_SERVER} was deactivated")
        self.companions.append(ControllerLifecycle(self.get_namespace(), stop, self._guide.forget))
        return self.companions[-1]

    def _serve_paths(self) -> Any:
        rules = self.settings.goal
        if rules.requested and self._guide.routes and find_spec("nav2_msgs"):
            from ros_ppo.nodes.follow_path import FollowPathServer

            return FollowPathServer(self, self._navigator, self._active)
        if rules.source == "nav2":
            raise RosPpoError(f"goal.source nav2 needs nav2_msgs: {_NO_NAV2}")
        return None

    def _clock_time(self) -> float:
        if (now := self.now()) < self._time:
            for each in (self._poses, self._scans, self._transforms):
                each.forget()
            self._navigator.forget_times()
        self._time = now
        return now

    def _publish_changes(self, now: float) -> None:
        if self._emergency_stopped and (trip := self._navigator.trip) and not trip.outcome:
            self._on_stop(ESTOP)  # A goal sent during the stop must not start on its release.
        if self._paths:
            self._paths.tick()
        navigator, status = self._navigator, self._navigator.tick(now)
        if status != self._published:
            self._published = status
            self._status.publish(goal_status.to_message(status))
        if navigator.changes != self._changes:
            self._changes = navigator.changes
            self._changed.publish(Empty())
        trip = navigator.trip
        if trip and (shown := _shown(trip)) != self._shown:
            self._shown = shown
            if trip.goal and trip.outcome in (None, "arrived"):
                self._view.show_goal(navigator.frame, trip.goal)
            self._show_route()

    def _on_pose(self, message: Any) -> None:
        now, feed, localisation = self._clock_time(), self._poses, self._navigator.localisation
        feed.receive(message, now)
        if feed.message is not message:
            localisation.trouble = feed.trouble
            return
        frame = frame_name(message.header.frame_id if hasattr(message, "header") else "")
        base = frame_name(getattr(message, "child_frame_id", ""))
        localisation.take(pose_of(message), frame, base, feed.captured)
        values = self._navigator.guidance(now)
        self._publish_changes(now)  # `goal_changed` must precede the distance that it explains.
        # The values have no stamp, so drop them if planning took so long that the pose is stale.
        if values and self.now() - feed.captured <= self.settings.control.sensor_timeout:
            self._values.publish(values)
            if self._paths:
                self._paths.feedback(self._speed)

    def _on_scan(self, message: Any) -> None:
        now, feed = self._clock_time(), self._scans
        feed.receive(message, now)
        if feed.message is not message:
            return
        try:
            scan = feed.scan()
        except RosPpoError:
            return  # The guard and the policy stop the robot and report the bad scan.
        self._navigator.see(scan, feed.began, now)

    def _on_goal(self, message: PoseStamped) -> None:
        point, frame = message.pose.position, frame_name(message.header.frame_id)
        turn, points = message.pose.orientation, np.array([[point.x, point.y, point.z]])
        headings = (
            np.array([pose_of(message)[2]]) if any((turn.x, turn.y, turn.z, turn.w)) else None
        )
        self._navigator.request(Request(frame, points, headings), self.now())
        self._publish_changes(self.now())

    def _on_guard(self, message: Any) -> None:
        command, reason = applied.from_message(message)[:2]
        if reason in OPERATORS_STOPS and self._guard_reason not in ("", reason):
            self._on_stop(reason)
        self._guard_reason = reason
        self._speed = math.hypot(*command[:-1])
        self._navigator.held = self._guard_reason in (*HOLDS, TELEOP)

    def _on_stop(self, reason: str) -> None:
        """End a trip that someone sent, so that only a new goal starts the robot again."""
        if self.settings.goal.requested:
            self._cancel(f"the robot was stopped ({reason})")

    def _cancel(self, cause: str = "on request") -> str:
        self._navigator.cancel(cause)
        trip = self._navigator.trip
        # Nav2 has a goal between paths too, while it plans or recovers.
        if self._paths and (self.settings.goal.source == "nav2" or (trip and trip.is_path)):
            self._paths.nav2.cancel()
        return "the robot has no goal"

    def _show_route(self) -> None:
        trip = self._navigator.trip
        under_way = trip and trip.goal and not trip.outcome
        points = self._guide.path() if under_way else np.zeros((0, 2))
        self._view.show_route(self._navigator.frame, points)

    def _show_robot(self, status: GoalStatus) -> None:
        frame = self._navigator.frame
        with contextlib.suppress(LostError):
            pose = self._navigator.localisation.pose(frame, self.now())
            self._view.show_robot(frame, pose, status, self._guard_reason)


def _shown(trip: Goal) -> tuple[Any, ...]:
    return trip.number, trip.goal, trip.outcome


def main(argv: Sequence[str] | None = None) -> int:
    return run(GoalNode, argv)
