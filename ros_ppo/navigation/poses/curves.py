"""Dubins's curves, which join two poses exactly: an arc, a straight line and an arc."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.navigation.floor import Field
from ros_ppo.navigation.planner import LEAST_GAP
from ros_ppo.navigation.poses.vehicle import Vehicle, is_cusp, motion_cost, pace_of
from ros_ppo.robot.sweep import Pose, from_frame, into_frame, moved, wrapped
from ros_ppo.spec import Array

_LONGEST_TURN = 1.25 * math.pi
_TRIED = 4  # Of the shortest curves.
_NOTHING = 1e-6


@compiled
def connect(
    vehicle: Vehicle, field: Field, ends: tuple, last: Array, limit: float, trail: Array, seen: int
) -> tuple[float, Array]:
    """Return the cost and the motions of the best curve between two poses, after a `last` motion.

    The cost is infinite if none costs under `limit`. `trail` and `seen` are as in `motion_cost`.
    """
    curves = _curves(vehicle, ends[0], ends[1])
    open_costs = np.zeros(len(curves))
    for i in range(len(curves)):
        before = last
        for motion in curves[i]:
            if _is_something(motion):
                open_costs[i] += pace_of(vehicle.paces, motion) + cusp_cost(vehicle, before, motion)
                before = motion
    best, found = math.inf, 0
    for _ in range(_TRIED):
        i = int(open_costs.argmin())
        cost, open_costs[i], pose, count = open_costs[i], math.inf, ends[0], seen
        for motion in curves[i]:
            if cost < min(best, limit) and _is_something(motion):
                near, count = motion_cost(vehicle, field, pose, motion, LEAST_GAP, trail, count)
                cost, pose = cost + near - pace_of(vehicle.paces, motion), moved(pose, motion, 1.0)
        if cost < min(best, limit):
            best, found = cost, i
    motions, count = curves[found], 0
    for motion in motions:
        if _is_something(motion):
            motions[count, 0], motions[count, 1], motions[count, 2] = (
                motion[0],
                motion[1],
                motion[2],
            )
            count += 1
    return best, motions[:count]


@lean
def cusp_cost(vehicle: Vehicle, before: Array, after: Array) -> float:
    return vehicle.cusp_cost if _is_something(before) and is_cusp(before, after) else 0.0


@compiled
def motion_between(start: Pose, end: Pose) -> tuple[float, float, float]:
    """Return the one motion from a pose to another. It may need a sideways speed."""
    half = wrapped(end[2] - start[2]) / 2
    x, y = into_frame((start[0], start[1], start[2] + half), end[0], end[1])
    stretch = half / math.sin(half) if half else 1.0
    return x * stretch, y * stretch, 2 * half


@lean
def _is_something(motion: Array) -> bool:
    return abs(motion[0]) + abs(motion[1]) + abs(motion[2]) > _NOTHING


@compiled
def _curves(vehicle: Vehicle, start: Pose, end: Pose) -> Array:
    """Return `[curve, 3 motions, 3]`. The drive may not allow them all."""
    curves, count = np.zeros((1 + 4 * len(vehicle.ways) * len(vehicle.radii), 3, 3)), 1
    curves[0, 0, 0], curves[0, 0, 1], curves[0, 0, 2] = motion_between(start, end)
    for way in vehicle.ways:
        angle = math.atan2(way[1], way[0])
        a, b = (start[0], start[1], start[2] + angle), (end[0], end[1], end[2] + angle)
        for radius in vehicle.radii:
            for first, second in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
                (x, y), (u, v) = (
                    from_frame(a, 0.0, first * radius),
                    from_frame(b, 0.0, second * radius),
                )
                across = (first - second) * radius
                square = (u - x) ** 2 + (v - y) ** 2 - across**2
                if square < 0:
                    continue
                line = math.sqrt(square)
                heading = math.atan2(v - y, u - x) + math.atan2(across, line)
                into = (first * (heading - a[2]) + _NOTHING) % math.tau - _NOTHING
                out = (second * (b[2] - heading) + _NOTHING) % math.tau - _NOTHING
                if max(into, out) < _LONGEST_TURN:
                    curve, count = curves[count], count + 1
                    for i, metres in enumerate((radius * into, line, radius * out)):
                        curve[i, 0], curve[i, 1] = way[0] * metres, way[1] * metres
                    curve[0, 2], curve[2, 2] = first * into, second * out
    if 0 < abs(curves[0, 0, 0]) < abs(curves[0, 0, 2]) * vehicle.tightest:
        curves[0, 0, 1] = math.inf  # It is too tight for a car.
    return curves[:count]
