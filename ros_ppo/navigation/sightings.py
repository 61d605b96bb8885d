"""Remembers what scanners have seen that the map does not show, until it is seen to be gone."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.navigation.floor import CELL, NO_FIELD, Field, clearance
from ros_ppo.spec import Array

SIGHT = 4.0  # Metres within which returns are remembered.
# A return this near a wall is that wall, seen from a pose that is a little off: metres, radians.
_MAPPED, _MAPPED_TURN = 0.1, 0.04
_SETTLE = 0.35  # Seconds that a thing must stay in one place. Someone who walks by never does.
_GLIMPSE = 2.0  # Seconds after which a thing that never settled is forgotten.
_KEEP = 300.0  # And one that did, if it is out of sight.
_TILE = 256  # Cells across the index of the points in sight, which wraps round.
_X, _Y, _FIRST, _LAST = range(4)


class Sightings:
    def __init__(self, field: Field | None, robots: int) -> None:
        self._mapped = field is not None
        self._field = field or NO_FIELD
        self._points = np.zeros((robots, max(2**15 // robots, 2**12), 4))
        self._counts = np.zeros(robots, np.int64)
        self._index = np.zeros((_TILE, _TILE), np.int32)
        self.appeared = np.zeros((robots, 64, 2))
        """The points that settled in the last scan: `appeared[robot, : fresh[robot]]`."""
        self.fresh = np.zeros(robots, np.int64)
        self.vanished = np.zeros(robots, bool)
        """Set when a settled point is seen to be gone."""

    def see(
        self, robots: Array, poses: Array, ranges: Array, first: float, step: float, now: Array
    ) -> None:
        if self.appeared.shape[1] < ranges.shape[1]:
            self.appeared = np.zeros((len(self.fresh), ranges.shape[1], 2))
        _see(
            self._field,
            self._mapped,
            (self._points, self._counts, self._index, self.appeared, self.fresh, self.vanished),
            robots,
            poses,
            ranges,
            first,
            step,
            now,
        )

    def settled(self, robot: int) -> Array:
        """Return `[points, 2]` of what stands still."""
        points = self._points[robot, : self._counts[robot]]
        return np.ascontiguousarray(points[points[:, _LAST] - points[:, _FIRST] >= _SETTLE, :2])

    def forget(self, robot: int, unseen_since: float = math.inf) -> None:
        points = self._points[robot, : self._counts[robot]]
        kept = points[points[:, _LAST] >= unseen_since]
        self._points[robot, : len(kept)], self._counts[robot] = kept, len(kept)


@inlined
def _slot(x: float, y: float) -> tuple[int, int]:
    return math.floor(y / CELL) % _TILE, math.floor(x / CELL) % _TILE


@compiled
def _see(
    field: Field,
    mapped: bool,
    memory: tuple[Array, ...],
    robots: Array,
    poses: Array,
    ranges: Array,
    first: float,
    step: float,
    times: Array,
) -> None:
    all_points, counts, index, appeared, fresh, vanished = memory
    rays = ranges.shape[1]
    cosines, sines = np.cos(first + step * np.arange(rays)), np.sin(first + step * np.arange(rays))
    for row, robot in enumerate(robots):
        points, now = all_points[robot], times[row]
        x, y, yaw = poses[row, 0], poses[row, 1], poses[row, 2]
        count = fresh[robot] = 0
        for i in range(counts[robot]):
            settled = points[i, _LAST] - points[i, _FIRST] >= _SETTLE
            if not 0 <= now - points[i, _LAST] <= (_KEEP if settled else _GLIMPSE):
                continue
            dx, dy = points[i, _X] - x, points[i, _Y] - y
            away = math.sqrt(dx * dx + dy * dy)
            if away < SIGHT + 2 * CELL:
                turn = (math.atan2(dy, dx) - yaw - first) * math.copysign(1, step) % math.tau
                ray = int(turn / abs(step))
                after = 0 if (ray + 1.5) * abs(step) > math.tau else ray + 1
                # It is gone when the rays on both sides of it reach farther.
                if max(ray, after) < rays and (
                    ranges[row, ray] > away + 2 * CELL and ranges[row, after] > away + 2 * CELL
                ):
                    vanished[robot] |= settled
                    continue
                index[_slot(points[i, _X], points[i, _Y])] = count + 1
            for column in range(4):
                points[count, column] = points[i, column]
            count += 1
        cos, sin = math.cos(yaw), math.sin(yaw)
        for ray in range(rays):
            away = ranges[row, ray]
            if not 0 < away < SIGHT:
                continue
            hit_x = x + away * (cos * cosines[ray] - sin * sines[ray])
            hit_y = y + away * (sin * cosines[ray] + cos * sines[ray])
            if mapped and clearance(field, hit_x, hit_y) < _MAPPED + _MAPPED_TURN * away:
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
                appeared[robot, fresh[robot], 0], appeared[robot, fresh[robot], 1] = hit_x, hit_y
                fresh[robot] += 1
            points[i, _LAST] = now
        counts[robot] = count
        for i in range(count):
            index[_slot(points[i, _X], points[i, _Y])] = 0
