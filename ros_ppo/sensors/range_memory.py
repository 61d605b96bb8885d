"""Merges what several sensors see into one scan round the base, and remembers what left the view.

The ranges node runs this for one robot, and the arena for all of its robots at once.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.robot.sweep import from_frame, into_frame
from ros_ppo.sensors.scans import Geometry, Scan, is_full_circle
from ros_ppo.settings.body import RobotSettings
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array

RAYS = 180
GEOMETRY = Geometry(-math.pi, math.tau / RAYS, 0.0, SIGHT)
# An obstacle that is not seen is kept while it is within the first metres. Within the second it
# is kept for some seconds. Beyond that, odometry drifts too much, and the planner has its own map.
_ALWAYS_KEPT, _KEPT_A_WHILE, _KEPT_SECONDS, _FAR_SECONDS = 0.8, 2.0, 10.0, 1.0
_SAME_PLACE, _SAME_SHARE = 0.04, 0.06  # Two ranges agree within metres, plus a share of the range.
_SPACING = 0.015  # Metres between the points that are kept.
_X, _Y, _TIME, _MISSES, _HALF_WIDTH, _LOW = range(6)


class Sighting(NamedTuple):
    """One sensor's `[robot, ray]` scan, and what it cannot see."""

    scan: Scan
    blind: Array | float = 0.0
    """For each ray, the metres within which the floor is below the sensor's view."""
    low: Array | float = 1.0
    """For each return, the share of `blind` within which that thing leaves the view."""
    patience: int = 1
    """A remembered obstacle is dropped when this many sightings in a row see through it."""


class RangeMemory:
    """Each sensor has its own memory, so that a lidar cannot clear a table that a camera saw."""

    def __init__(self, robot: RobotSettings, sensors: int, robots: int, points: int) -> None:
        self._robot, self._reach = robot, np.full(sensors, SIGHT)
        self._points = np.zeros((robots, sensors, points, 6))
        self._counts = np.zeros((robots, sensors), np.int64)
        self._in_view = np.zeros((robots, sensors, RAYS), bool)
        # A long robot's tail must be remembered as well as its nose.
        self._radius = float(Scan(np.zeros(RAYS), GEOMETRY, Mounting()).edge_ranges(robot).max())

    def forget(self, robots: Array) -> None:
        self._counts[robots], self._in_view[robots] = 0, False

    def see(self, sensor: int, robots: Array, seen: Sighting, poses: Array, time: float) -> None:
        """Take a sighting that was captured at those poses, in a fixed frame."""
        scan, rays = seen.scan, seen.scan.metres.shape[-1]
        first, step = scan.bearings[0], scan.geometry.angle_increment
        step *= -1 if scan.mounting.upside_down else 1
        self._reach[sensor] = min(scan.geometry.range_max or SIGHT, SIGHT)
        # A thing that is too near to measure may be at the body's very edge.
        metres = np.maximum(scan.metres, scan.edge_ranges(self._robot), dtype=float, order="C")
        blind, low = np.full(rays, seen.blind, float), np.full(metres.shape, seen.low, float)
        layout = (*scan.mounting[:2], first, step, scan.geometry.range_min, self._radius, time)
        memory = (
            self._points,
            self._counts,
            sensor,
            seen.patience,
            is_full_circle(scan.geometry, rays),
        )
        _update(memory, robots, poses, (metres, blind, low), tuple(map(float, layout)))
        turns = (GEOMETRY.angle_min + GEOMETRY.angle_increment * np.arange(RAYS) - first) / step
        nearest = ((turns + 0.5) % (math.tau / abs(step))).astype(int)
        swept = (nearest < rays) | is_full_circle(scan.geometry, rays)
        self._in_view[robots, sensor] = swept & ~np.isnan(metres[:, nearest.clip(max=rays - 1)])

    def scan(self, robots: Array, poses: Array, sensors: Array | None = None) -> Scan:
        """Return the `[robot, RAYS]` scan from the base's origin, of some sensors or of all."""
        sensors = np.arange(len(self._reach)) if sensors is None else sensors
        metres = _nearest(self._points, self._counts, robots, sensors, poses)
        geometry = GEOMETRY._replace(range_max=float(self._reach[sensors].min()))
        metres[metres > geometry.range_max] = np.inf
        in_view = np.asarray(self._in_view[robots][:, sensors].any(1))
        return Scan(metres, geometry, Mounting(), in_view=in_view)


@compiled
def _update(memory: tuple, robots: Array, poses: Array, sighting: tuple, layout: tuple) -> None:
    """Keep each old point that the sighting says nothing against, and add its returns."""
    (everything, counts, sensor, patience, all_round), (metres, blind, low) = memory, sighting
    (ahead, left, first, step, range_min, radius, now), rays = layout, metres.shape[1]
    for row, robot in enumerate(robots):
        points, yaw, count = everything[robot, sensor], poses[row, 2] + first, 0
        x, y = from_frame((poses[row, 0], poses[row, 1], poses[row, 2]), ahead, left)
        for i in range(counts[robot, sensor]):
            dx, dy, age = points[i, _X] - x, points[i, _Y] - y, now - points[i, _TIME]
            away = math.sqrt(dx * dx + dy * dy)
            gap = math.hypot(points[i, _X] - poses[row, 0], points[i, _Y] - poses[row, 1]) - radius
            if gap > _ALWAYS_KEPT and age > (
                _KEPT_SECONDS if gap < _KEPT_A_WHILE else _FAR_SECONDS
            ):
                continue
            ray = int(((math.atan2(dy, dx) - yaw) / step + 0.5) % (math.tau / abs(step)))
            # At the edge of the view, a ray may pass beside a thing that is still there.
            inner = all_round or 0 < ray < rays - 1
            ray = min(ray, rays - 1)
            if inner and away > max(blind[ray] * points[i, _LOW], range_min + _SAME_PLACE):
                beyond, tolerance = metres[row, ray] - away, _SAME_PLACE + _SAME_SHARE * away
                points[i, _MISSES] += beyond > tolerance
                # A new return replaces the point, unless the point is about to leave the view.
                replaced = (
                    -tolerance <= beyond <= (tolerance if gap > _ALWAYS_KEPT / 2 else _SPACING)
                )
                points[i, _MISSES] += _SPACING < beyond <= tolerance
                if replaced or points[i, _MISSES] >= patience:
                    continue
            for column in range(points.shape[1]):
                points[count, column] = points[i, column]
            count += 1
        old = count
        for ray in range(rays):
            away = metres[row, ray]
            if not away < SIGHT:
                continue
            u, v = from_frame((x, y, yaw + ray * step), away, 0.0)
            if away < _KEPT_A_WHILE and _refreshes(points, old, u, v, now):
                continue
            i = count if count < len(points) else _farthest(points, x, y)
            points[i, _X], points[i, _Y], points[i, _TIME], points[i, _MISSES] = u, v, now, 0
            points[i, _HALF_WIDTH], points[i, _LOW] = away * abs(step) / 2, low[row, ray]
            count = max(count, i + 1)
        counts[robot, sensor] = count


@compiled
def _refreshes(points: Array, count: int, x: float, y: float, now: float) -> bool:
    """Return whether a point is already at a place, and note that it was seen again."""
    for i in range(count):
        if (points[i, _X] - x) ** 2 + (points[i, _Y] - y) ** 2 < _SPACING**2:
            points[i, _TIME], points[i, _MISSES] = now, 0
            return True
    return False


@compiled
def _farthest(points: Array, x: float, y: float) -> int:
    return int(((points[:, _X] - x) ** 2 + (points[:, _Y] - y) ** 2).argmax())


@compiled
def _nearest(points: Array, counts: Array, robots: Array, sensors: Array, poses: Array) -> Array:
    metres = np.full((len(robots), RAYS), np.inf, np.float32)
    for row, robot in enumerate(robots):
        pose = poses[row, 0], poses[row, 1], poses[row, 2]
        for sensor in sensors:
            for i in range(counts[robot, sensor]):
                x, y = into_frame(pose, points[robot, sensor, i, _X], points[robot, sensor, i, _Y])
                away = max(math.sqrt(x * x + y * y), _SPACING)
                middle = (math.atan2(y, x) / math.tau + 0.5) * RAYS
                half = max(points[robot, sensor, i, _HALF_WIDTH], _SPACING) / away / math.tau * RAYS
                half = max(half, 0.5)
                for ray in range(math.ceil(middle - half), math.floor(middle + half) + 1):
                    metres[row, ray % RAYS] = min(metres[row, ray % RAYS], away)
    return metres
