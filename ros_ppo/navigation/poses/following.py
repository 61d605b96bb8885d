"""Where each robot is along its path of poses, and what its policy sees of that path."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.navigation.poses.paths import ALONG, END, pose_along, project, side_gaps
from ros_ppo.navigation.tracking import LOOKAHEAD, Batch, is_check_due
from ros_ppo.robot.body import Body
from ros_ppo.robot.sweep import Pose, from_frame, into_frame, wrapped
from ros_ppo.spec import Array

AHEAD = (0.0, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
"""Metres along the path to the poses that the policy sees. None lies beyond the next cusp."""
TRIP = np.dtype(
    [
        *[(name, float) for name in ("goal_x", "goal_y", "goal_yaw")],  # The yaw may be NaN.
        *[(name, float) for name in ("x", "y", "yaw", "time")],  # An earlier pose,
        *[(name, float) for name in ("speed", "turn_rate")],  # and the motion since then.
        ("least_left", float),
        ("advanced", float),  # The time at which that last fell.
        ("stalled", bool),
        ("check", bool),  # The route must be checked.
    ],
    align=True,
)
_BEHIND, _BEFORE = 3, 10  # Rows round the robot's last place in which it is looked for.
_AT_CUSP, _STRAY, _ADVANCE = 0.05, 0.35, 0.03  # Metres.
_WIDE_GAP = 0.2  # Metres. A pose that is nearer to a return is moved away from it.
_STALL_SECONDS, _SPEED_SECONDS, _REACTION = 1.5, 0.08, 0.2
_SURE = 0.75  # A robot has arrived within this share of the tolerances. The rest is for its pose.


class Rules(NamedTuple):
    body: Body
    tolerance: tuple[float, float]
    """Metres and radians at the goal."""
    braking: tuple[float, float]
    """Linear and angular."""


@compiled
def follow(batch: Batch, trips: Array, returns: Array, rules: Rules) -> Array:
    """Return each robot's distance and bearings, and then `(x, y, yaw, gap)` for each of `AHEAD`.

    `returns` are `[robot, ray, 2]`, of the last scans.
    """
    values = np.full((len(batch.robots), 1 + len(LOOKAHEAD) + 4 * len(AHEAD)), np.nan)
    for row, robot in enumerate(batch.robots):
        state, trip, path, now = (
            batch.states[robot],
            trips[robot],
            batch.paths[robot],
            batch.times[row],
        )
        pose = batch.poses[row, 0], batch.poses[row, 1], batch.poses[row, 2]
        state.added, trip.check = 0, False
        if state.size < 2 or not math.isfinite(pose[0] ** 2 + pose[1] ** 2 + pose[2]):
            continue
        # A robot that waits just short of a cusp has reached it.
        waited = min(max(now - trip.advanced, 0.0), 1.0) if trip.least_left < math.inf else 0.0
        along, off = _locate(path, state, pose, _AT_CUSP * (1 + 3 * waited**2))
        left = path[state.size - 1, ALONG] - along + off
        if left < trip.least_left - _ADVANCE or now < trip.advanced:
            trip.least_left, trip.advanced = left, now
        _measure_speed(trip, pose, now)
        arrived = left < 2 * rules.tolerance[0] and _will_rest_at_goal(trip, pose, rules)
        trip.stalled = now - trip.advanced > _STALL_SECONDS and not arrived
        state.strayed = trip.stalled or (off > _STRAY and not arrived)
        trip.check = is_check_due(state, now)
        # A task takes any distance below the goal's radius for an arrival.
        apart = math.hypot(trip.goal_x - pose[0], trip.goal_y - pose[1])
        values[row, 0] = apart if arrived else math.hypot(left, 1.001 * rules.tolerance[0])
        for column, metres in enumerate(LOOKAHEAD):
            there = pose_along(path, int(state.at), along + metres)
            x, y = into_frame(pose, there[0], there[1])
            values[row, 1 + column] = math.atan2(y, x)
        _describe(
            path,
            int(state.at),
            along,
            pose,
            returns[robot],
            rules.body,
            values[row, 1 + len(LOOKAHEAD) :],
        )
    return values


@compiled
def _locate(path: Array, state: Any, pose: Pose, at_cusp: float) -> tuple[float, float]:
    """Move a robot's place on. Return that place's `along`, and the metres to it."""
    while True:
        end = int(path[state.passed, END])
        first = max(int(state.at) - _BEHIND, state.passed)
        row, along, off = project(path, first, min(int(state.at) + _BEFORE, end), pose)
        state.at = row
        if end == state.size - 1 or path[end, ALONG] - along > at_cusp:
            return along, off
        state.at = state.passed = end


@compiled
def _describe(
    path: Array, row: int, along: float, pose: Pose, returns: Array, body: Body, values: Array
) -> None:
    """The map and the pose are never exact, so the scan moves each pose to the middle of a gap."""
    here = pose_along(path, row, along)
    turn = wrapped(here[2] - pose[2])
    for i, metres in enumerate(AHEAD):
        there = pose_along(path, row, along + metres)
        left, right = side_gaps(body, there, returns, _WIDE_GAP)
        x, y = from_frame(there, 0.0, (max(left, 0.0) - max(right, 0.0)) / 2)
        values[4 * i], values[4 * i + 1] = into_frame(pose, x, y)
        values[4 * i + 2], values[4 * i + 3] = turn + there[2] - here[2], (left + right) / 2


@compiled
def _measure_speed(trip: Any, pose: Pose, now: float) -> None:
    seconds = abs(now - trip.time)
    if seconds > _SPEED_SECONDS:
        trip.speed = math.hypot(pose[0] - trip.x, pose[1] - trip.y) / seconds
        trip.turn_rate = abs(wrapped(pose[2] - trip.yaw)) / seconds
        trip.x, trip.y, trip.yaw, trip.time = pose[0], pose[1], pose[2], now


@compiled
def _will_rest_at_goal(trip: Any, pose: Pose, rules: Rules) -> bool:
    metres = math.hypot(trip.goal_x - pose[0], trip.goal_y - pose[1])
    metres += trip.speed * (_REACTION + trip.speed / rules.braking[0] / 2)
    radians = abs(wrapped(trip.goal_yaw - pose[2]))
    radians += trip.turn_rate * (_REACTION + trip.turn_rate / rules.braking[1] / 2)
    return metres < _SURE * rules.tolerance[0] and (
        rules.tolerance[1] > math.pi or not radians > _SURE * rules.tolerance[1]
    )
