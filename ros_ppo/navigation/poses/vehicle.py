"""The robot as the planner of poses sees it, and what each of its motions costs.

A motion is `(forward, leftward, turn)`: a twist that is held for one second. A cost is in metres
of open floor at top speed.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import lean
from ros_ppo.navigation.floor import Field, clearance
from ros_ppo.navigation.planner import LEAST_GAP, MARGIN, cost_near
from ros_ppo.robot import body as robot_body
from ros_ppo.robot.body import Body, body_of
from ros_ppo.robot.drives import accelerations_of, twists_of
from ros_ppo.robot.sweep import Pose, edge_speed, from_frame, into_frame, moved
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

STEP = 0.08  # Metres that any part of the body moves between two tests.
TRAIL = 128  # Poses from which the scanner has looked, that a plan keeps.
ALL_ROUND = 0.0, 0.0, 0.0, math.pi
_SPACING = 0.05  # Metres between the points of the outline.
_STEERING_RESERVE = 1.15  # A car on its tightest arc could not correct an error.
_TIGHT_ARC, _GENTLE = 0.35, 3.0  # Metres of radius, and how much wider a gentle arc is.
_SPIN = math.tau / 24
_SLANT_GAIN = 1.15  # A slant makes the body wider, so it must be this much quicker.
_TURN_COST, _REVERSE_COST, _CUSP_COST = 0.1, 1.5, 0.3
_LOOKOUT, _VIEW_REACH = 0.12, 1.2  # Metres beyond the body: that must be seen, and that can be.


class Vehicle(NamedTuple):
    body: Body
    outline: Array
    lookout: Array
    """The points round the body that may only cross floor which the scanner has shown."""
    paces: Array
    """`[axis, (positive, negative)]`: the cost of a metre or a radian. Infinity forbids it."""
    ways: Array
    """`[way, (forward, leftward)]`: the directions in which it drives far, as unit vectors."""
    radii: Array
    """Of its arcs. 0 is a turn on the spot."""
    moves: Array
    """The short motions that a search tries."""
    tightest: float
    cusp_cost: float
    stop_gap: float
    scanner: tuple[float, float, float, float] = ALL_ROUND
    """Its pose on the base, and half of its field of view."""

    @classmethod
    def of(cls, settings: Settings) -> Vehicle:
        body, action = body_of(settings.robot), settings.action
        limits = twists_of(np.array([action.high, action.low])).T * (1, -1)
        slants = _slants(settings)
        speed = action.top_speed if slants else limits[:2].max()
        paces = np.divide(speed, limits, np.full((3, 2), math.inf), where=limits > 0)
        paces[0, 1] *= _REVERSE_COST
        tightest = _STEERING_RESERVE * settings.robot.min_turning_radius
        radii = [tightest or _TIGHT_ARC, _GENTLE * (tightest or _TIGHT_ARC)]
        stride = max(0.2, 0.4 * body.half_width, 0.2 * tightest)
        turns = [0.0, *(side * stride / radius for radius in radii for side in (1, -1))]
        moves = [(stride, 0.0, turn) for turn in turns]
        moves += [
            (-stride, 0.0, turn) for turn in (turns[:3] if tightest else turns[:1] + turns[3:])
        ]
        moves += [(ahead, side * stride, 0.0) for ahead in (0.0, stride) for side in (1, -1)]
        moves += [(x * stride, y * stride, turn) for x, y in slants for turn in turns[:3]]
        ways = [(1.0, 0.0), *slants, *[(-1.0, 0.0)] * int(paces[0, 1] < math.inf)]
        if not tightest:
            radii, moves = [*radii, 0.0], [*moves, (0.0, 0.0, _SPIN), (0.0, 0.0, -_SPIN)]
        allowed = np.array([each for each in moves if pace_of(paces, np.array(each)) < math.inf])
        edge = body.corners if len(body.corners) else body.outline(body.radius)
        lookout = edge * (1 + _LOOKOUT / np.hypot(*edge.T).clip(_SPACING))[:, None]
        cusp_cost = _CUSP_COST + speed**2 / accelerations_of(settings)[0] / 2
        shape = body, body.outline(_SPACING), lookout
        costs = float(tightest), float(cusp_cost), float(settings.guard.stop_gap)
        return cls(*shape, paces, np.array(ways), np.array(radii), allowed.reshape(-1, 3), *costs)


def _slants(settings: Settings) -> list[tuple[float, float]]:
    """Return the directions in which the top forward and sideways speeds add up."""
    if settings.range_sensors:  # A camera must look where the robot goes.
        return []
    high, low = twists_of(np.array([settings.action.high, settings.action.low])).tolist()
    sums = [(each[1], math.hypot(high[0], each[1])) for each in (high, low)]
    return [(high[0] / speed, y / speed) for y, speed in sums if speed > _SLANT_GAIN * high[0]]


@lean
def pace_of(paces: Array, motion: Array) -> float:
    """Return a motion's cost on open floor: the slowest axis decides how long it takes."""
    cost = math.hypot(motion[0], motion[1])
    for axis in range(3):
        if abs(motion[axis]) > 1e-9:
            cost = max(cost, abs(motion[axis]) * paces[axis, int(motion[axis] < 0)])
    return cost + _TURN_COST * abs(motion[2])


@lean
def is_cusp(before: Array, after: Array) -> bool:
    """Return whether the robot must stop between two motions."""
    first, second = math.hypot(before[0], before[1]), math.hypot(after[0], after[1])
    if min(first, second) < 1e-6:
        return max(first, second) > 1e-6 or before[2] * after[2] < 0
    return before[0] * after[0] + before[1] * after[1] < 0.3 * first * second


@lean
def gap_at(vehicle: Vehicle, field: Field, pose: Pose) -> float:
    """Return the metres from the body to the nearest wall. A wide gap is not exact."""
    body, gap = vehicle.body, LEAST_GAP + MARGIN
    centre = clearance(field, pose[0], pose[1])
    if centre > body.radius + gap or not len(body.corners):
        return centre - body.radius
    cos, sin, outline, i = math.cos(pose[2]), math.sin(pose[2]), vehicle.outline, 0
    while i < len(outline):
        u, v = outline[i, 0], outline[i, 1]
        here = clearance(field, pose[0] + u * cos - v * sin, pose[1] + u * sin + v * cos)
        gap = min(gap, here)
        i += 1 + int((here - gap) / _SPACING)  # The next points cannot be nearer.
    return min(gap, centre)


@lean
def motion_cost(
    vehicle: Vehicle, field: Field, pose: Pose, motion: Array, least: float, trail: Array, seen: int
) -> tuple[float, int]:
    """Return a motion's cost, or infinity for a gap under `least` or a stop by the guard.

    `trail` is a ring of the `seen` poses before it. Return also that count after the motion.
    """
    travel, total, gap = edge_speed(vehicle.body, motion), 0.0, math.inf
    steps, looks = max(math.ceil(travel / STEP), 1), vehicle.scanner[3] < math.pi
    turns_out = motion[2] != 0 and len(vehicle.body.corners) > 0
    blind = looks and (motion[0] < 0 or motion[1] != 0 or turns_out)
    for step in range(1, steps + 1):
        there = moved(pose, motion, step / steps)
        gap = gap_at(vehicle, field, there)
        if gap < least or (blind and not _was_seen(vehicle, there, trail, seen)):
            return math.inf, seen
        total += cost_near(gap, LEAST_GAP, MARGIN)
        if looks and (steps - step) % 3 == 0:
            row, seen = trail[seen % TRAIL], seen + 1
            row[0], row[1], row[2] = there
    if travel and gap < vehicle.stop_gap + LEAST_GAP:
        beyond = moved(pose, motion, 1 + vehicle.stop_gap / travel)
        if gap_at(vehicle, field, beyond) < min(robot_body.MARGIN, least):
            return math.inf, seen
    return pace_of(vehicle.paces, motion) * total / steps, seen


@lean
def _was_seen(vehicle: Vehicle, pose: Pose, trail: Array, seen: int) -> bool:
    """Return whether the floor round the body was in the scanner's view from any earlier pose."""
    (ahead, left, yaw, half), reach = vehicle.scanner, 2 * vehicle.body.radius + _VIEW_REACH
    edge = math.cos(half)
    for point in vehicle.lookout:
        x, y = from_frame(pose, point[0], point[1])
        for back in range(seen - 1, max(seen - TRAIL, 0) - 1, -1):
            earlier = trail[back % TRAIL]
            u, v = into_frame((earlier[0], earlier[1], earlier[2]), x, y)
            u, v = into_frame((ahead, left, yaw), u, v) if yaw else (u - ahead, v - left)
            away = math.sqrt(u * u + v * v)
            if edge * away < u and away < reach:
                break
        else:
            return False
    return True
