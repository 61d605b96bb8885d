"""Merges what several sensors see into one scan round the base, and remembers what left the view.

The ranges node runs this for one robot, and the arena for all of its robots at once.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.robot.body import body_of
from ros_ppo.robot.sweep import Pose, from_frame, into_frame
from ros_ppo.sensors.scans import Geometry, Scan, is_full_circle
from ros_ppo.settings.body import RobotSettings
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array

RAYS = 180
GEOMETRY = Geometry(-math.pi, math.tau / RAYS, 0.0, SIGHT)
# An obstacle out of view is always kept within `_ALWAYS_KEPT` metres of the body, for
# `_KEPT_SECONDS` within `_KEPT_A_WHILE` metres, and for `_FAR_SECONDS` beyond. Keeping it longer
# would add odometry drift, and the planner has its own map.
_ALWAYS_KEPT, _KEPT_A_WHILE, _KEPT_SECONDS, _FAR_SECONDS = 0.8, 2.0, 10.0, 1.0
_SAME_PLACE, _SAME_SHARE = 0.04, 0.06  # Range tolerance: metres, plus a share of the range.
_CLOSE = 0.4  # Metres from the body within which a point is about to leave the view.
_SPACING = 0.015  # Metres between the points that are kept.
_X, _Y, _TIME, _MISSES, _HALF_WIDTH, _LOW = range(6)


def rays_at(bearings: Array) -> Array:
    """Return the rays of the merged scan that are nearest to bearings on the base."""
    return np.rint((bearings - GEOMETRY.angle_min) / GEOMETRY.angle_increment).astype(int) % RAYS


class Sighting(NamedTuple):
    """One measurement of one sensor: its `[robot, ray]` scan, and its blind zone."""

    scan: Scan
    blind: Array | float = 0.0
    """For each ray, the metres within which the floor is below the sensor's view."""
    low: Array | float = 1.0
    """For each return, the share of `blind` within which that obstacle leaves the view."""
    patience: int = 1
    """An obstacle that was seen twice is cleared after rays pass through it in this many scans."""


class _Rules(NamedTuple):
    first: float
    step: float
    range_min: float
    radius: float
    now: float
    patience: int
    all_round: bool


class RangeMemory:
    """Each sensor has its own memory, so that a lidar cannot clear a table that a camera saw."""

    def __init__(self, robot: RobotSettings, sensors: int, robots: int, points: int) -> None:
        self._robot, self._reach = robot, np.full(sensors, SIGHT)
        self._points = np.zeros((robots, sensors, points, 6))
        self._counts = np.zeros((robots, sensors), np.int64)
        self._in_view = np.zeros((robots, sensors, RAYS), bool)

    def forget(self, robots: Array) -> None:
        self._counts[robots], self._in_view[robots] = 0, False

    def see(self, sensor: int, robots: Array, seen: Sighting, poses: Array, time: float) -> None:
        """Mark and clear obstacles from a scan. `poses` are the robots' poses at its capture."""
        scan, rays = seen.scan, seen.scan.metres.shape[-1]
        first, step = scan.bearings[0], scan.geometry.angle_increment
        step *= -1 if scan.mounting.upside_down else 1
        self._reach[sensor] = min(scan.geometry.range_max or SIGHT, SIGHT)
        # An obstacle that is too near to measure may be at the body's edge.
        metres = np.maximum(scan.metres, scan.edge_ranges(self._robot), dtype=float, order="C")
        blind, low = np.full(rays, seen.blind, float), np.full(metres.shape, seen.low, float)
        all_round = is_full_circle(scan.geometry.angle_increment, rays)
        rules = _Rules(
            first=float(first),
            step=float(step),
            range_min=float(scan.geometry.range_min),
            radius=body_of(self._robot).radius,
            now=float(time),
            patience=seen.patience,
            all_round=all_round,
        )
        arrays = poses, np.array(scan.mounting[:2], float), metres, blind, low
        _update(self._points, self._counts, sensor, robots, arrays, rules)
        turns = (GEOMETRY.angle_min + GEOMETRY.angle_increment * np.arange(RAYS) - first) / step
        nearest = ((turns + 0.5) % (math.tau / abs(step))).astype(int)
        swept = (nearest < rays) | all_round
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
def _update(
    points: Array, counts: Array, sensor: int, robots: Array, seen: tuple, rules: _Rules
) -> None:
    poses, place, metres, blind, low = seen
    for row, robot in enumerate(robots):
        base = poses[row, 0], poses[row, 1], poses[row, 2]
        x, y = from_frame(base, place[0], place[1])
        own, origin = points[robot, sensor], (x, y, base[2] + rules.first)
        count, confirmed = _keep(
            own, counts[robot, sensor], base, origin, metres[row], blind, rules
        )
        counts[robot, sensor] = _add(own, count, origin, metres[row], low[row], confirmed, rules)


@compiled
def _keep(
    points: Array, count: int, base: Pose, origin: Pose, metres: Array, blind: Array, rules: _Rules
) -> tuple:
    """Drop old and cleared points. Return how many are left, and which rays confirm a point."""
    rays, kept, confirmed = len(metres), 0, np.zeros(len(metres), np.bool_)
    for i in range(count):
        gap = math.hypot(points[i, _X] - base[0], points[i, _Y] - base[1]) - rules.radius
        seconds = _KEPT_SECONDS if gap < _KEPT_A_WHILE else _FAR_SECONDS
        if gap > _ALWAYS_KEPT and rules.now - points[i, _TIME] > seconds:
            continue
        x, y = into_frame(origin, points[i, _X], points[i, _Y])
        ray = int((math.atan2(y, x) / rules.step + 0.5) % (math.tau / abs(rules.step)))
        # At the edge of the view, a ray may pass beside an obstacle that is still there.
        inner = rules.all_round or 0 < ray < rays - 1
        ray, distance = min(ray, rays - 1), math.hypot(x, y)
        beyond, tolerance = metres[ray] - distance, _SAME_PLACE + _SAME_SHARE * distance
        confirmed[ray] |= inner and abs(beyond) <= tolerance
        visible = distance > max(blind[ray] * points[i, _LOW], rules.range_min + _SAME_PLACE)
        # Where the floor is out of view, a colour camera can only guess a range.
        if inner and visible and max(distance, metres[ray]) > blind[ray]:
            # The new return replaces the point. Close to the body, the nearer of the two stays.
            farthest = tolerance if gap > _CLOSE else _SPACING
            points[i, _MISSES] += beyond > farthest
            if -tolerance <= beyond <= farthest or points[i, _MISSES] >= rules.patience:
                continue
        for column in range(points.shape[1]):
            points[kept, column] = points[i, column]
        kept += 1
    return kept, confirmed


@compiled
def _add(
    points: Array,
    count: int,
    origin: Pose,
    metres: Array,
    low: Array,
    confirmed: Array,
    rules: _Rules,
) -> int:
    """Add the returns, and return the number of points."""
    old = count
    for ray, distance in enumerate(metres):
        if not distance < SIGHT:
            continue
        x, y = from_frame((origin[0], origin[1], origin[2] + ray * rules.step), distance, 0.0)
        i = _point_at(points, old, x, y) if distance < _KEPT_A_WHILE else -1
        if i < 0:
            i = count if count < len(points) else _farthest(points, origin[0], origin[1])
            points[i, _X], points[i, _Y], points[i, _LOW], count = x, y, 0, max(count, i + 1)
        # A point that was seen only once may be noise, so one scan can clear it, from any range.
        sure = confirmed[ray] or ray == 0 or ray == len(metres) - 1
        points[i, _TIME], points[i, _MISSES] = rules.now, 0 if sure else rules.patience - 1
        points[i, _LOW] = max(points[i, _LOW], low[ray] * sure)
        points[i, _HALF_WIDTH] = distance * abs(rules.step) / 2
    return count


@compiled
def _point_at(points: Array, count: int, x: float, y: float) -> int:
    for i in range(count):
        if (points[i, _X] - x) ** 2 + (points[i, _Y] - y) ** 2 < _SPACING**2:
            return i
    return -1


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
                distance = max(math.sqrt(x * x + y * y), _SPACING)
                middle = (math.atan2(y, x) / math.tau + 0.5) * RAYS
                half_width = max(points[robot, sensor, i, _HALF_WIDTH], _SPACING)
                half = max(half_width / distance / math.tau * RAYS, 0.5)
                for ray in range(math.ceil(middle - half), math.floor(middle + half) + 1):
                    metres[row, ray % RAYS] = min(metres[row, ray % RAYS], distance)
    return metres
