"""Serves `nav2_msgs/action/FollowPath`, in the place of Nav2's controller server."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from nav2_msgs.action import FollowPath
from rclpy.action import ActionServer, CancelResponse, GoalResponse

from ros_ppo.navigation.goal_state import Goal, Request
from ros_ppo.navigation.navigator import Navigator
from ros_ppo.nodes.nav2_goals import Nav2Goals
from ros_ppo.nodes.runtime import BaseNode, Every
from ros_ppo.sensors.fields import pose_of
from ros_ppo.sensors.frames import frame_name

_ACTION = "follow_path"
_CONTROLLER = "FollowPath"  # Nav2's usual name for its one controller.
_MOST_POSES = 200_000
_RESULT_SECONDS = 10  # As in Nav2. rclpy keeps each path for this long, by default 15 minutes.
_SILENCING_SECONDS = 3.0  # Another server may accept a path a little later than this one.
_CLOSE_SECONDS = 0.5  # Time to send the last result as the node ends.


class FollowPathServer:
    """While `active`, accepts every goal, as Nav2 does. A bad one is aborted with an error code.

    A goal is executed only when its trip is over, since a callback that awaits keeps a core busy.
    """

    def __init__(self, node: BaseNode, navigator: Navigator, active: Callable[[], bool]) -> None:
        self._node, self._navigator = node, navigator
        self._active: dict[Goal, Any] = {}  # Each trip's handle.
        self._served, self._silence_until, self._again = False, -math.inf, Every(0.2)
        self._server = ActionServer(
            node,
            FollowPath,
            _ACTION,
            lambda _: FollowPath.Result(),
            goal_callback=lambda _: GoalResponse.ACCEPT if active() else GoalResponse.REJECT,
            handle_accepted_callback=self._accept,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=_RESULT_SECONDS,
        )
        self.nav2 = Nav2Goals(node, _ACTION)

    def tick(self) -> None:
        # Another server got the path too, and would drive the robot past the guard.
        if time.monotonic() < self._silence_until and self._again.due():
            self.nav2.cancel(_ACTION)
        for trip, handle in list(self._active.items()):
            if handle.is_cancel_requested and not trip.outcome:
                self._navigator.cancel()
            elif self.nav2.just_given_up and not trip.outcome:
                self._navigator.cancel("Nav2's navigator has ended its goal")
            if trip.outcome:
                del self._active[trip]
                failure = "TF_ERROR" if trip.lost else "FAILED_TO_MAKE_PROGRESS"
                code = {"refused": "INVALID_PATH", "failed": failure}.get(trip.outcome, "NONE")
                _finish(handle, code, trip.cause, arrived=trip.outcome == "arrived")

    def feedback(self, speed: float) -> None:
        for trip, handle in self._active.items():
            if trip.distance is not None and not trip.outcome:
                handle.publish_feedback(
                    FollowPath.Feedback(distance_to_goal=trip.distance, speed=speed)
                )

    def close(self) -> None:
        """Send the last result, for which a client would otherwise wait for ever."""
        deadline = time.monotonic() + _CLOSE_SECONDS * self._served
        while self._node.executor and time.monotonic() < deadline:
            self._node.executor.spin_once(timeout_sec=0.05)
            self.tick()

    def _accept(self, handle: Any) -> None:
        self._served = True
        if problem := self._problem(handle.request):
            self._navigator.cancel("a path that cannot be followed took its place")
            self._node.get_logger().warning(f"refused a path: {problem[1]}")
            _finish(handle, *problem)
        else:
            trip = self._navigator.request(_request(handle.request.path), self._node.now())
            self._active[trip] = handle

    def _problem(self, goal: Any) -> tuple[str, str] | None:
        if self._node.count_publishers(f"{_ACTION}/_action/status") > 1:
            self._silence_until = time.monotonic() + _SILENCING_SECONDS
            return "UNKNOWN", f"another node serves {_ACTION} too: do not start controller_server"
        if (name := goal.controller_id) not in ("", _CONTROLLER):
            return "INVALID_CONTROLLER", f"the controller is {_CONTROLLER}, not {name}"
        if not 0 < len(goal.path.poses) <= _MOST_POSES:
            return "INVALID_PATH", f"a path needs from 1 to {_MOST_POSES:,} poses"
        return None


def _request(path: Any) -> Request:
    positions = (each.pose.position for each in path.poses)
    points = np.array([(each.x, each.y, each.z) for each in positions])
    headings = np.array([pose_of(each)[2] for each in path.poses])
    frame = path.header.frame_id or path.poses[-1].header.frame_id
    return Request(frame_name(frame), points, headings, is_path=True)


def _finish(handle: Any, code: str, text: str, *, arrived: bool = False) -> None:
    result = FollowPath.Result()
    if hasattr(result, "error_code"):  # Humble's has none.
        result.error_code = getattr(FollowPath.Result, code)
    if hasattr(result, "error_msg"):
        result.error_msg = text

    def end(_: Any) -> Any:
        failed = handle.canceled if handle.is_cancel_requested else handle.abort
        (handle.succeed if arrived else failed)()
        return result

    handle.execute(end)
