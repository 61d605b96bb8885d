"""What each robot's scanner has shown of the floor round it: obstacles, and free floor.

Poses are in any fixed frame, such as the odometry's.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.robot.body import MARGIN, Body
from ros_ppo.robot.sweep import Pose, distance, from_frame, into_frame
from ros_ppo.sensors.rays import is_all_round, nearest_ray
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

FREE, HIDDEN, OUT_OF_VIEW, BLIND = range(4)
"""What is known of a place. A hidden one is behind a return, or beyond the scanner's range."""

_VIEW_SECONDS, _DIRECTIONS = 0.25, 180
_BACKING_SECONDS, _BACKING_METRES = 30.0, 4.0  # To drive into a dead end and out of it again.
_STANDING = 0.02  # Metres and radians.
_TIME, _RADIUS, _BEGAN = 3, 4, 5
_NOT_SWEPT = -1.0
_SPACING, _NOISE = 0.01, 0.05  # Metres: between the points that are kept, and of a range.
_BETWEEN_RAYS_SECONDS = 0.5  # A thin post may lie between two rays for so long.


class Memory(NamedTuple):
    """For how long floor that was free counts as free. Obstacles stay until they are seen to go."""

    standing: float
    """Seconds, once the robot has stood still for so long."""
    driving: float
    depth: float
    """Metres over which a robot may back out, on floor that it no longer sees."""

    @classmethod
    def of(cls, settings: Settings) -> Memory:
        seconds, reverses = float(settings.guard.memory), settings.action.low[0] < 0
        return cls(seconds, max(seconds, _BACKING_SECONDS * reverses), _BACKING_METRES * reverses)


class Surroundings(NamedTuple):
    """Each array has a row for each robot. Call `see` with each scan."""

    points: Array
    """`[robot, point, (x, y, time)]`, of which the first `counts` are in use."""
    counts: Array
    views: Array
    """`[robot, view, direction]`: metres of free floor from the scanner; NaN if it was blind."""
    viewpoints: Array
    """`[robot, view, (x, y, yaw, time)]` of the base; then the metres round it in which every
    obstacle is still known, which are negative for no view; and the time when it stopped there."""
    newest: Array
    scanner: Array
    """Its x and y on the base."""
    reach: float
    """Metres within which obstacles are noted."""
    memory: Memory

    @classmethod
    def empty(cls, robots: int, points: int, reach: float, memory: Memory) -> Surroundings:
        counts, newest = np.zeros((2, robots), np.int64)
        count = math.ceil(min(memory.driving, _BACKING_SECONDS) / _VIEW_SECONDS) + 1
        views = np.zeros((robots, count, _DIRECTIONS), np.float32)
        viewpoints = np.full((robots, count, 6), -math.inf)
        kept = np.zeros((robots, points, 3))
        return cls(kept, counts, views, viewpoints, newest, np.zeros(2), float(reach), memory)

    def forget(self, robots: Array) -> None:
        self.counts[robots], self.viewpoints[robots] = 0, -math.inf

    def seen_at(self) -> Array:
        """Return the time of each robot's newest scan."""
        return self.viewpoints[np.arange(len(self.newest)), self.newest, _TIME]

    def see(self, robots: Array, scan: Scan, edges: Array, poses: Array, time: float) -> None:
        """Take those robots' `[robot, ray]` scan. `edges` are from `Scan.edge_ranges`."""
        geometry, bearings, free = scan.geometry, scan.bearings, scan.filled
        free = np.where(np.isnan(free) & scan.own, _NOT_SWEPT, free)
        first = float(bearings[0])
        step = float(bearings[1] - first) if len(bearings) > 1 else _SPACING
        rays = _rays_by_direction(first, step, len(bearings))
        # A scanner that sees all round needs no old obstacles to back out by.
        kept = self.reach + self.memory.depth * (not is_all_round(step, len(bearings)))
        _add_viewpoints(self, robots, np.ascontiguousarray(poses, float), float(time), kept)
        swept, free = free >= 0, np.where(scan.in_view, free, _NOT_SWEPT)
        free = np.minimum(free[:, rays], geometry.range_max or math.inf)
        self.views[robots, self.newest[robots]] = np.where(rays < 0, _NOT_SWEPT, free)
        self.scanner[:] = scan.mounting[:2]
        # A thing that is too near to measure may be at the body's very edge.
        metres = np.maximum(scan.metres, edges, dtype=float, order="C")
        _keep_obstacles(self, robots, metres, swept, (first, step, float(geometry.range_min), kept))


@compiled
def obstacles_near(known: Surroundings, robot: int, pose: Pose, reach: float) -> Array:
    """Return the obstacles within `reach` of a pose, as a sweep from that pose takes them."""
    found, count = np.zeros((known.counts[robot], 5)), 0
    for point in known.points[robot, : known.counts[robot]]:
        if (point[0] - pose[0]) ** 2 + (point[1] - pose[1]) ** 2 <= reach**2:
            found[count, 0], found[count, 1] = into_frame(pose, point[0], point[1])
            count += 1
    return found[:count]


@lean
def in_sight(known: Surroundings, robot: int, view: int, x: float, y: float) -> int:
    """Return what one view shows of a place."""
    x, y = into_frame(_viewpoint(known, robot, view), x, y)
    x, y = x - known.scanner[0], y - known.scanner[1]
    right = math.floor(math.atan2(y, x) / math.tau * _DIRECTIONS) % _DIRECTIONS
    one = known.views[robot, view, right]
    other = known.views[robot, view, (right + 1) % _DIRECTIONS]
    needed = max(math.sqrt(x * x + y * y) - _NOISE, 0.0)
    if one >= needed or other >= needed:
        return FREE
    if math.isnan(one + other):
        return BLIND
    return OUT_OF_VIEW if max(one, other) == _NOT_SWEPT else HIDDEN


@lean
def was_free(known: Surroundings, robot: int, body: Body, x: float, y: float) -> bool:
    """Return whether a recent view showed a place free, or the body was on it."""
    count = known.viewpoints.shape[1]
    for age in range(count):
        view = (known.newest[robot] - age) % count
        row = known.viewpoints[robot, view]
        if math.sqrt((x - row[0]) ** 2 + (y - row[1]) ** 2) <= row[_RADIUS]:
            u, v = into_frame(_viewpoint(known, robot, view), x, y)
            if distance(body, u, v) <= 0 or in_sight(known, robot, view, x, y) == FREE:
                return True
    return False


@lean
def _add_viewpoints(
    known: Surroundings, robots: Array, poses: Array, time: float, kept: float
) -> None:
    """Choose each robot's newest view, and drop those that are too old or too far away."""
    for index, robot in enumerate(robots):
        rows, (x, y, yaw) = known.viewpoints[robot], poses[index]
        newest, before = rows[known.newest[robot]], rows[known.newest[robot] - 1]
        moved = not max(abs(x - before[0]), abs(y - before[1]), abs(yaw - before[2])) < _STANDING
        if moved and time - newest[_BEGAN] >= _VIEW_SECONDS:
            known.newest[robot] = (known.newest[robot] + 1) % len(rows)
            newest = rows[known.newest[robot]]
            newest[_BEGAN] = time
        newest[0], newest[1], newest[2], newest[_TIME], newest[_RADIUS] = (
            x,
            y,
            yaw,
            time,
            known.reach,
        )
        memory = known.memory
        oldest = memory.standing if time - newest[_BEGAN] > memory.standing else memory.driving
        for row in rows:
            away = math.sqrt((x - row[0]) ** 2 + (y - row[1]) ** 2)
            row[_RADIUS] = min(row[_RADIUS], kept - away) if time - row[_TIME] <= oldest else -1.0


@lean
def _viewpoint(known: Surroundings, robot: int, view: int) -> Pose:
    row = known.viewpoints[robot, view]
    return row[0], row[1], row[2]


@compiled
def _rays_by_direction(first: float, step: float, rays: int) -> Array:
    found = np.empty(_DIRECTIONS, np.int64)
    for direction in range(_DIRECTIONS):
        found[direction] = nearest_ray(direction * math.tau / _DIRECTIONS, first, step, rays)[0]
    return found


@compiled
def _keep_obstacles(
    known: Surroundings, robots: Array, metres: Array, swept: Array, geometry: tuple[float, ...]
) -> None:
    """Keep the new returns, and then each old point that this scan says nothing about."""
    (first, step, range_min, kept), rays, most = geometry, metres.shape[1], known.points.shape[1]
    all_round = is_all_round(step, rays)
    for row, robot in enumerate(robots):
        base = _viewpoint(known, robot, known.newest[robot])
        time = known.viewpoints[robot, known.newest[robot], _TIME]
        x, y = from_frame(base, known.scanner[0], known.scanner[1])
        points, count = known.points[robot], 0
        old = points[: known.counts[robot]].copy()
        for ray in range(rays):
            if metres[row, ray] < known.reach and count < most:
                u, v = from_frame((x, y, base[2] + first + ray * step), metres[row, ray], 0.0)
                if not _is_kept(points[max(count - 1, 0) : count], u, v):
                    points[count, 0], points[count, 1], points[count, 2] = u, v, time
                    count += 1
        new = recent = count
        for i in range(len(old)):
            u, v, since = old[i, 0], old[i, 1], old[i, 2]
            away = math.sqrt((u - x) ** 2 + (v - y) ** 2)
            ray, off = nearest_ray(math.atan2(v - y, u - x) - base[2], first, step, rays)
            reading = metres[row, ray] if ray >= 0 else math.nan
            if reading == math.inf and away < range_min + _NOISE:
                reading = math.nan  # Many drivers report a thing that is too near as clear.
            # At the edge of the view, only a ray that goes right through a point removes it.
            inner = all_round or 0 < ray < rays - 1
            inner &= swept[row, (ray - 1) % rays] and swept[row, (ray + 1) % rays]
            missed = away * off > _SPACING and time - since < _BETWEEN_RAYS_SECONDS
            missed |= not inner and away * off > _SPACING / 10
            replaced = inner and abs(reading - away) <= _NOISE and reading < known.reach
            gone = reading > away + _NOISE and not missed
            if away > kept or count == most:
                continue
            if (replaced or gone) and not _may_be_corner(metres[row], ray, away, abs(step)):
                continue
            # Points from earlier scans than the last are already apart from each other.
            if not _is_kept(points[new:recent], u, v):
                points[count, 0], points[count, 1], points[count, 2] = u, v, since
                count += 1
                recent = count if since == old[0, 2] else recent
        known.counts[robot] = count


@lean
def _may_be_corner(metres: Array, ray: int, away: float, step: float) -> bool:
    """Return whether a point is between a ray that meets a thing there, and one that goes past it.

    A corner can stick out as far as that second ray, which the margin covers only nearby.
    """
    meets = passes = False
    for each in range(ray - 1, ray + 2):
        beyond = metres[each % len(metres)] - away
        meets |= abs(beyond) <= _NOISE + away * step
        passes |= beyond > _NOISE + away * step
    return meets and passes and away * step > MARGIN


@lean
def _is_kept(points: Array, x: float, y: float) -> bool:
    for i in range(len(points)):  # noqa: SIM110 (numba has no `any` over a generator)
        if (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 < _SPACING**2:
            return True
    return False
