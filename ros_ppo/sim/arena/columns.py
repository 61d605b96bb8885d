"""What a fan of vertical planes cuts. Each plane is one column of a level camera.

Everything stands upright, so the things are crossed once for each column, and not for each pixel.
Distances are metres ahead of the camera.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.robot.sweep import Pose, into_frame
from ros_ppo.sim.arena.geometry import Walls, through_box, to_body, to_walls
from ros_ppo.sim.furniture import MATERIALS, RUG_TOP
from ros_ppo.spec import Array

ENTERS, LEAVES, BOTTOM, TOP, MATERIAL, INTO_X, INTO_Y = range(7)
_MOST_CUTS = 48


class Columns(NamedTuple):
    dx: Array
    dy: Array
    """The step along each column for one metre ahead."""
    wall: Array
    cuts: Array
    """`[column, cut, 7]`, nearest first. `INTO_X` and `INTO_Y` point into the near face."""
    counts: Array


@compiled
def cut(
    walls: Walls, bodies: Array, copy: int, own: int, eye: Pose, lefts: Array, reach: float
) -> Columns:
    """`lefts` are the columns' metres to the left for one metre ahead, in rising order."""
    (x, y, yaw), count = eye, len(lefts)
    dx, dy = math.cos(yaw) - math.sin(yaw) * lefts, math.sin(yaw) + math.cos(yaw) * lefts
    cuts = np.empty((count, _MOST_CUTS, 7), np.float32)
    found = Columns(dx, dy, np.empty(count), cuts, np.zeros(count, np.int64))
    to_walls(walls, x, y, dx, dy, reach, found.wall)
    for index in range(walls.counts[copy]):
        box = walls.boxes[copy, index]
        first, last = _spanned(eye, box[0], box[1], math.hypot(box[4], box[5]), lefts, reach)
        for column in range(first, last):
            enters, leaves, into_x, into_y = through_box(box, x, y, dx[column], dy[column])
            if enters < min(leaves, found.wall[column]):
                _insert(
                    cuts,
                    found.counts,
                    column,
                    (enters, leaves, box[6], box[7], box[8], into_x, into_y),
                )
    for index in range(bodies.shape[1]):
        body = bodies[copy, index]
        first, last = _spanned(eye, body.x, body.y, body.radius, lefts, reach)
        for column in range(first, last if body.solid and index != own else first):
            enters = to_body(body.x - x, body.y - y, body.radius, dx[column], dy[column])
            if 0 < enters < found.wall[column]:
                into_x = (body.x - x - enters * dx[column]) / body.radius
                into_y = (body.y - y - enters * dy[column]) / body.radius
                material = float(MATERIALS - 1 - index % 8)
                row = enters, enters + body.radius, 0.0, body.height, material, into_x, into_y
                _insert(cuts, found.counts, column, row)
    return found


@inlined
def trace(cuts: Array, count: int, column: int, eye: float, slope: float, end: float) -> tuple:
    """Return where a ray from that height ends, on which cut or -1, and whether on a level face."""
    found = -1
    for i in range(count):
        enters = cuts[column, i, ENTERS]
        if enters >= end:
            break
        z, bottom, top = eye + slope * enters, cuts[column, i, BOTTOM], cuts[column, i, TOP]
        if bottom <= z <= top:
            return float(enters), i, False
        ahead = ((top if z > top else bottom) - eye) / slope
        if enters <= ahead <= min(cuts[column, i, LEAVES], end):
            end, found = ahead, i
    return end, found, True


@compiled
def obstacle_ranges(
    walls: Walls,
    bodies: Array,
    robots: Array,
    eyes: Array,
    bearings: Array,
    view: tuple,
    reach: float,
) -> Array:
    """Return `[robot, bearing]` metres to the nearest thing in view that the body would touch.

    `view` is the camera's height, the body's, and the slopes of the lowest and the highest ray.
    """
    (eye, top, lowest, highest), lefts = view, np.tan(bearings)
    ranges = np.empty((len(robots), len(bearings)), np.float32)
    for row, robot in enumerate(robots):
        seen = cut(
            walls, bodies, robot, 0, (eyes[row, 0], eyes[row, 1], eyes[row, 2]), lefts, reach
        )
        for column in range(len(lefts)):
            stretch = math.sqrt(1 + lefts[column] ** 2)
            nearest = seen.wall[column] * stretch
            for i in range(seen.counts[column]):
                low, high = seen.cuts[column, i, BOTTOM], seen.cuts[column, i, TOP]
                shown = max((high - eye) / lowest, (low - eye) / highest)
                if low < top and high > RUG_TOP and seen.cuts[column, i, LEAVES] * stretch > shown:
                    nearest = min(nearest, max(seen.cuts[column, i, ENTERS] * stretch, shown))
            ranges[row, column] = nearest
    return ranges


@inlined
def _spanned(eye: Pose, x: float, y: float, radius: float, lefts: Array, reach: float) -> tuple:
    """Return the range of the columns that a circle may cover."""
    ahead, left = into_frame(eye, x, y)
    if ahead < -radius or ahead * ahead + left * left > (reach + radius) ** 2:
        return 0, 0
    near, far = max(ahead - radius, 1e-3), ahead + radius + 1e-3
    right, most = (
        min((left - radius) / near, (left - radius) / far),
        max((left + radius) / near, (left + radius) / far),
    )
    return np.searchsorted(lefts, right), np.searchsorted(lefts, most)


@inlined
def _insert(cuts: Array, counts: Array, column: int, row: tuple) -> None:
    """Keep a column's cuts in order. When it is full, the farthest is dropped."""
    if counts[column] == _MOST_CUTS and cuts[column, -1, ENTERS] < row[ENTERS]:
        return
    place = counts[column] = min(counts[column] + 1, _MOST_CUTS)
    place -= 1
    while place and cuts[column, place - 1, ENTERS] > row[ENTERS]:
        for field in range(7):
            cuts[column, place, field] = cuts[column, place - 1, field]
        place -= 1
    for field in range(7):
        cuts[column, place, field] = row[field]
