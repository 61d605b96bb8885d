"""Draws where the robots, goals and obstacles of an episode stand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array

Circle = tuple[float, float, float]

_CLEARANCE = 0.15  # Metres of free floor around a robot or a goal, and to spare in every gap.
_GOAL_DISTANCE = 0.4  # The least from a robot to a goal, as a share of the area's mean side.
_IN_THE_WAY = 0.35  # The probability that an obstacle is put on the line from a robot to its goal.
_LAYOUT_TRIES = 200
_POINT_TRIES = 30


class Layout(NamedTuple):
    """`poses[robots, 3]` as x, y and yaw; `goals[goals, 2]`; `obstacles[obstacles, 2]`."""

    poses: Array
    goals: Array
    obstacles: Array


class _NoRoomError(Exception):
    pass


def place(
    rng: np.random.Generator,
    area: Sequence[float],
    *,
    robots: int = 1,
    goals: int = 1,
    obstacles: int = 3,
    robot_radius: float = 0.12,
    obstacle_radius: float = 0.2,
    goal_radius: float = 0.3,
    keep_out: Sequence[float] = (),
) -> Layout:
    """Return a random layout in `[x min, y min, x max, y max]`, clear of `[x, y, radius, ...]`.

    A robot fits between any two obstacles, so none of them cuts a goal off.
    """
    if len(keep_out) % 3:
        raise RosPpoError("keep_out needs an x, a y and a radius for each circle")
    fixed = [(keep_out[i], keep_out[i + 1], keep_out[i + 2]) for i in range(0, len(keep_out), 3)]
    room = robot_radius + _CLEARANCE
    gap = 2 * robot_radius + _CLEARANCE
    journey = _GOAL_DISTANCE * (area[2] - area[0] + area[3] - area[1]) / 2
    for attempt in range(_LAYOUT_TRIES):
        # In a cramped area a near goal is better than none.
        apart = max(journey * (1 - attempt / _LAYOUT_TRIES), goal_radius + _CLEARANCE)
        starts: list[Array] = []
        targets: list[Array] = []
        pillars: list[Array] = []
        try:
            for _ in range(robots):
                starts.append(_point(rng, area, room, fixed + _around(starts, room)))
            for _ in range(goals):
                taken = _around(starts, apart - room) + _around(targets, 2 * goal_radius)
                targets.append(_point(rng, area, room, fixed + taken))
            for index in range(obstacles):
                taken = [(x, y, radius + gap) for x, y, radius in fixed]
                taken += _around(starts + targets, room) + _around(pillars, obstacle_radius + gap)
                first_choice = None
                if index < min(robots, goals) and rng.random() < _IN_THE_WAY:
                    along = rng.uniform(0.35, 0.65) * (targets[index] - starts[index])
                    first_choice = starts[index] + along + rng.uniform(-1, 1, 2) * robot_radius
                pillars.append(_point(rng, area, obstacle_radius, taken, first_choice))
        except _NoRoomError:
            continue
        poses = np.column_stack([starts, rng.uniform(-math.pi, math.pi, robots)])
        return Layout(poses, np.reshape(targets, (-1, 2)), np.reshape(pillars, (-1, 2)))
    raise RosPpoError(
        f"no room for {robots} robots, {goals} goals and {obstacles} obstacles in the area "
        f"{list(area)}: make it larger, or use fewer"
    )


def _around(points: list[Array], radius: float) -> list[Circle]:
    return [(x, y, radius) for x, y in points]


def _point(
    rng: np.random.Generator,
    area: Sequence[float],
    radius: float,
    taken: list[Circle],
    first_choice: Array | None = None,
) -> Array:
    """Return the centre of a circle that lies in the area and overlaps none of those taken."""
    low, high = np.add(area[:2], radius), np.subtract(area[2:], radius)
    if (low > high).any():
        raise _NoRoomError
    points = rng.uniform(low, high, (_POINT_TRIES, 2))
    if first_choice is not None:
        points[0] = np.clip(first_choice, low, high)
    for point in points.tolist():
        if all(math.dist(point, circle[:2]) >= radius + circle[2] for circle in taken):
            return np.array(point)
    raise _NoRoomError
