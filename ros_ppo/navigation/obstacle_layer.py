"""Remembers what scanners have seen that the map does not show, until it is seen to be gone."""

from __future__ import annotations

import cmath
import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.navigation.floor import CELL, NO_FIELD, Field, clearance
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.spec import Array

# A return that a pose error of these metres and radians would put on a wall is that wall.
_POSE_ERROR, _YAW_ERROR = 0.1, 0.04
_SETTLE = 0.35  # Seconds that a point must stay in one place to count. A walking person never does.
_KEEP_MOVING, _KEEP_SETTLED = 2.0, 300.0  # Seconds for which a point out of sight is remembered.
_TILE = 256  # Cells across the index of the points in sight, which wraps round.
_X, _Y, _FIRST, _LAST = range(4)


class ObstacleLayer(NamedTuple):
    field: Field
    """The map's. With no map it has no cells."""
    points: Array
    """`[robot, point, 4]`: x, y, and the times when the point was first and last seen."""
    counts: Array
    cells: Array
    """Working memory: 1 + the number of the point in each cell."""

    @classmethod
    def empty(cls, field: Field | None, robots: int) -> ObstacleLayer:
        points = np.zeros((robots, max(2**15 // robots, 2**12), 4))
        cells = np.zeros((_TILE, _TILE), np.int32)
        return cls(field or NO_FIELD, points, np.zeros(robots, np.int64), cells)


@compiled
def settled_points(layer: ObstacleLayer, robot: int, unseen_since: float) -> Array:
    """Return `[points, 2]` of what stands still. First drop what was last seen before a time."""
    points, settled = layer.points[robot], np.empty((layer.counts[robot], 2))
    kept = count = 0
    for i in range(len(settled)):
        if points[i, _LAST] < unseen_since:
            continue
        if points[i, _LAST] - points[i, _FIRST] >= _SETTLE:
            settled[count, 0], settled[count, 1], count = points[i, _X], points[i, _Y], count + 1
        for column in range(4):
            points[kept, column] = points[i, column]
        kept += 1
    layer.counts[robot] = kept
    return settled[:count]


@inlined
def _slot(x: float, y: float) -> tuple[int, int]:
    return math.floor(y * (1 / CELL)) % _TILE, math.floor(x * (1 / CELL)) % _TILE


@compiled
def add_scan(
    layer: ObstacleLayer, robot: int, scanner: tuple[float, ...], ranges: Array, now: float
) -> tuple[Array, bool]:
    """Return the points that have just settled, and whether a settled point is now gone.

    `scanner` is its x, y and yaw, its first ray's angle, the angle between rays, and its range.
    """
    (x, y, yaw, first, step, reach), points, index = scanner, layer.points[robot], layer.cells
    rays, count, fresh, vanished = len(ranges), 0, 0, False
    appeared, field, mapped = np.empty((rays, 2)), layer.field, layer.field.metres.size > 0
    for i in range(layer.counts[robot]):
        settled = points[i, _LAST] - points[i, _FIRST] >= _SETTLE
        if not 0 <= now - points[i, _LAST] <= (_KEEP_SETTLED if settled else _KEEP_MOVING):
            continue
        dx, dy = points[i, _X] - x, points[i, _Y] - y
        away = math.sqrt(dx * dx + dy * dy)
        if away < SIGHT + 2 * CELL:
            turn = (math.atan2(dy, dx) - yaw - first) * math.copysign(1, step) % math.tau
            ray = int(turn / abs(step))
            after = 0 if (ray + 1.5) * abs(step) > math.tau else ray + 1
            # The obstacle is gone if the rays on both sides of it reach farther.
            if (
                away < reach
                and max(ray, after) < rays
                and (ranges[ray] > away + 2 * CELL and ranges[after] > away + 2 * CELL)
            ):
                vanished |= settled
                continue
            index[_slot(points[i, _X], points[i, _Y])] = count + 1
        for column in range(4):
            points[count, column] = points[i, column]
        count += 1
    direction, turn_a_ray = cmath.rect(1.0, yaw + first - step), cmath.rect(1.0, step)
    for ray in range(rays):
        direction, away = direction * turn_a_ray, ranges[ray]
        if not 0 < away < SIGHT:
            continue
        hit_x, hit_y = x + away * direction.real, y + away * direction.imag
        if mapped and clearance(field, hit_x, hit_y) < _POSE_ERROR + _YAW_ERROR * away:
            continue
        i = index[_slot(hit_x, hit_y)] - 1
        if i < 0:
            if count < len(points):
                i, count = count, count + 1
            else:
                i = points[:, _LAST].argmin()
                index[_slot(points[i, _X], points[i, _Y])] = 0
            points[i, _X], points[i, _Y], points[i, _FIRST] = hit_x, hit_y, now
            index[_slot(hit_x, hit_y)] = i + 1
        elif points[i, _LAST] - points[i, _FIRST] < _SETTLE <= now - points[i, _FIRST]:
            appeared[fresh, 0], appeared[fresh, 1] = hit_x, hit_y
            fresh += 1
        points[i, _LAST] = now
    layer.counts[robot] = count
    for i in range(count):
        index[_slot(points[i, _X], points[i, _Y])] = 0
    return appeared[:fresh], vanished
