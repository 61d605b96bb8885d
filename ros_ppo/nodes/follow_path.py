"""Serves `nav2_msgs/action/FollowPath`, in the place of Nav2's controller server."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from action_msgs.srv import CancelGoal
from nav2_msgs.action import FollowPath
from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future

from ros_ppo.navigation.goal_state import Goal, Request
from ros_ppo.navigation.navigator import Navigator
from ros_ppo.nodes.runtime import BaseNode
from ros_ppo.sensors.fields import pose_of
from ros_ppo.sensors.frames import frame_name

_ACTION = "follow_path"
_CONTROLLER = "FollowPath"  # Nav2's usual name for its one controller.
_NAVIGATORS = ("navigate_to_pose", "navigate_through_poses", "follow_waypoints")
_MOST_POSES = 200_000
_RESULT_SECONDS = 10  # As in Nav2. rclpy keeps each path for this long, by default 15 minutes.
_CLOSE_SECONDS = 0.5  # Time to send the last result as the node ends.


class FollowPathServer:
    """Accepts every goal, as Nav2 does. A bad goal is then aborted, with an error code."""

    def __init__(self, node: BaseNode, navigator: Navigator) -> None:
        self._node, self._navigator = node, navigator
        self._active: dict[Goal, tuple[Any, Any]] = {}  # Each goal's handle, and its end's future.
        self._served = False
        self._server = ActionServer(
            node,
            FollowPath,
            _ACTION,
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            result_timeout=_RESULT_SECONDS,
        )
        self._cancellers: list[Any] = [
            node.create_client(CancelGoal, f"{action}/_action/cancel_goal")
            for action in _NAVIGATORS
        ]

    def cancel_navigation(self) -> None:
        """Cancel all goals of Nav2's navigator, whose tree would otherwise send the path again."""
        for client in self._cancellers:
            if client.service_is_ready():
                client.call_async(CancelGoal.Request())

    def tick(self) -> None:
        for trip, (handle, ended) in list(self._active.items()):
            if handle.is_cancel_requested and not trip.outcome:
                self._navigator.cancel()
            if trip.outcome:
                del self._active[trip]
                ended.set_result(None)

    def feedback(self, speed: float) -> None:
        for trip, (handle, _) in self._active.items():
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

    async def _execute(self, handle: Any) -> Any:
        if problem := self._problem(handle.request):
            self._navigator.cancel("a path that cannot be followed took its place")
            self._node.get_logger().warning(f"refused a path: {problem[1]}")
            handle.abort()
            return _result(*problem)
        trip = self._navigator.request(_request(handle.request.path), self._node.now())
        ended: Any = Future(executor=self._node.executor)
        self._active[trip] = handle, ended
        self._served = True
        await ended
        if trip.outcome == "arrived":
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        failure = "TF_ERROR" if trip.lost else "FAILED_TO_MAKE_PROGRESS"
        codes = {"refused": "INVALID_PATH", "failed": failure}
        return _result(codes.get(str(trip.outcome), "NONE"), trip.cause)

    def _problem(self, goal: Any) -> tuple[str, str] | None:
        if self._node.count_publishers(f"{_ACTION}/_action/status") > 1:
            return "UNKNOWN", f"another node serves {_ACTION} too: do not start controller_server"
        if (name := goal.controller_id) not in ("", _CONTROLLER):
            return "INVALID_CONTROLLER", f"the controller is {_CONTROLLER}, not {name}"
        if not 0 < len(goal.path.poses) <= _MOST_POSES:
            return "INVALID_PATH", f"a path needs from 1 to {_MOST_POSES:,} poses"
        return None


def _request(path: Any) -> Request:
    positions = (each.pose.position for each in path.poses)
    points = np.array([(each.x, each.y, each.z) for each in positions])
    frame = path.header.frame_id or path.poses[-1].header.frame_id
    return Request(frame_name(frame), points, pose_of(path.poses[-1])[2])


def _result(code: str, text: str) -> Any:
    result = FollowPath.Result()
    if hasattr(result, "error_code"):  # Humble's has none.
        result.error_code = getattr(FollowPath.Result, code)
    if hasattr(result, "error_msg"):
        result.error_msg = text
    return result
