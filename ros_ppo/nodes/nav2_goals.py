"""The goals of Nav2's own actions: cancels them, and notices when the navigator gives one up."""

from __future__ import annotations

import math
import time
from functools import partial
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal

from ros_ppo.nodes.topics import latched_qos

_NAVIGATORS = ("navigate_to_pose", "navigate_through_poses")
# The actions that move the robot or send paths. Each comes before those that it calls.
_MOVERS = (
    *("follow_waypoints", "follow_gps_waypoints", *_NAVIGATORS),
    *("spin", "backup", "drive_on_heading", "assisted_teleop"),
)
_RUNNING = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)
_LATE_PATH_SECONDS = 1.0


class Nav2Goals:
    def __init__(self, node: Any, *more: str) -> None:
        """`more` are other actions that `cancel` may be given."""
        self._cancellers = {
            action: node.create_client(CancelGoal, f"{action}/_action/cancel_goal")
            for action in (*_MOVERS, *more)
        }
        self._running: dict[str, set[bytes]] = {action: set() for action in _NAVIGATORS}
        self._given_up_at = -math.inf
        for action in _NAVIGATORS:
            topic, take = f"{action}/_action/status", partial(self._on_status, action)
            node.create_subscription(GoalStatusArray, topic, take, latched_qos(10))

    @property
    def just_given_up(self) -> bool:
        """Whether the navigator's last goal was cancelled or aborted a moment ago.

        Its tree does not cancel a path that we have not yet acknowledged, so we must end that one.
        """
        return time.monotonic() - self._given_up_at < _LATE_PATH_SECONDS

    def cancel(self, *more: str) -> None:
        """Cancel every goal. Nav2's tree would otherwise recover, and send the path again."""
        for action in (*_MOVERS, *more):
            if self._cancellers[action].service_is_ready():
                self._cancellers[action].call_async(CancelGoal.Request())

    def _on_status(self, action: str, message: GoalStatusArray) -> None:
        states = {bytes(each.goal_info.goal_id.uuid): each.status for each in message.status_list}
        before = self._running[action]
        self._running[action] = {goal for goal, state in states.items() if state in _RUNNING}
        if any(self._running.values()):
            self._given_up_at = -math.inf
        elif any(states.get(goal) != GoalStatus.STATUS_SUCCEEDED for goal in before):
            self._given_up_at = time.monotonic()
