"""Finds what moves, from scans and odometry alone, for one robot or a batch.

Each segment that is no wider than a person is followed by a constant-velocity Kalman filter.
Segments of walls seem to move too, as shadows pass over them. So a track counts as moving only
when it has entered floor that was seen to be free, or has left floor that is now seen to be free.
Poses are in a fixed frame, such as the odometry's.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.robot.sweep import Pose, from_frame, into_frame
from ros_ppo.sensors.scans import Scan
from ros_ppo.sensors.segments import centre, segments
from ros_ppo.spec import Array

PERSON_RADIUS = 0.25
"""Metres. Nothing that moves is taken to be smaller, since a low scanner sees only the legs."""
_REACH, _STILL_REACH, _SPACING = 7.0, 3.0, 0.06  # Metres: for tracks, and for the other returns.
_MOST_TRACKS, _MOST_POINTS, _DIRECTIONS = 160, 512, 180
_SHORTEST_GAP = 0.05  # Seconds between the scans that are used.
_VIEWS, _VIEW_SECONDS = 5, 0.15
_THROUGH = 0.12  # Metres by which a ray must pass a place to show that it is free.
_LEG = 0.14  # The greatest half width of a leg.
# Deviations: of an acceleration over one second, of a new track's speed, and of a centre.
_ACCELERATION, _FIRST_SPEED = 0.45, 1.0
_NOISE, _HIDDEN_NOISE, _LEGS_NOISE, _ONE_LEG_NOISE = 0.02, 0.022, 0.01, 0.12
_FASTEST, _SLOWEST, _SHORTEST_WAY = 3.0, 0.2, 0.12
_GATE, _STRIDE = 0.3, 0.2  # Metres from a track to its segment, and how much more for a leg.
_SAME_BODY = 0.15  # Metres between the centres that two parts of one body give.
# No time here is a whole number of usual scan periods, or rounding would decide.
_HIDDEN_SECONDS, _MISSED_SECONDS, _RESTING_SECONDS = 1.21, 0.25, 4.01

_TRACK = np.dtype(
    [
        *[(name, float) for name in ("x", "y", "vx", "vy")],
        *[(name, float) for name in ("place_variance", "covariance", "speed_variance")],
        ("radius", float),  # Of its segments: a body's, or a leg's.
        ("seen", float),  # Times.
        ("moved", float),
        *[(name, float) for name in ("start_x", "start_y")],  # Its first centre,
        *[(name, float) for name in ("face_x", "face_y")],  # and its first return.
        ("entered", bool),  # It has entered or left free floor.
        ("new", bool),
        ("segments", int),  # Of this scan, with the sums of their centres and their noise.
        *[(name, float) for name in ("sum_x", "sum_y", "noise")],
    ],
    align=True,
)


class Tracker(NamedTuple):
    """Each array has a row for each robot. Call `see` with each scan."""

    tracks: Array
    points: Array
    """`[robot, point, 2]`: the near returns of the last scan, but for those that move."""
    counts: Array
    """`[robot, (tracks, points)]` in use."""
    views: Array
    """`[robot, view, direction]`: metres of free floor round the scanner, in recent scans."""
    viewpoints: Array
    """`[robot, view, (x, y, time)]` of the scanner."""
    times: Array
    first_times: Array
    """Of the first scan, from which the views are counted."""

    @classmethod
    def empty(cls, robots: int = 1) -> Tracker:
        return cls(
            np.zeros((robots, _MOST_TRACKS), _TRACK),
            np.zeros((robots, _MOST_POINTS, 2)),
            np.zeros((robots, 2), np.int64),
            np.zeros((robots, _VIEWS, _DIRECTIONS)),
            np.full((robots, _VIEWS, 3), -math.inf),
            np.full(robots, -math.inf),
            np.zeros(robots),
        )

    def forget(self, robots: Array) -> None:
        self.counts[robots], self.viewpoints[robots], self.times[robots] = 0, -math.inf, -math.inf

    def see(self, robots: Array, scan: Scan, poses: Array, time: float, turn: float = 0.0) -> None:
        """Take those robots' `[robot, ray]` scan. They `turn` by so much from ray to ray."""
        first, second = np.append(scan.bearings, scan.bearings[0] + math.tau)[:2].tolist()
        reach = float(scan.geometry.range_max or math.inf)
        scanner = *map(float, scan.mounting[:2]), first, second - first + turn, reach
        metres = np.ascontiguousarray(scan.metres, float)
        _see(self, robots, metres, np.ascontiguousarray(poses), scanner, float(time))


@compiled
def moving(tracker: Tracker, robot: int, pose: Pose, now: float) -> Array:
    """Return what moves, as `[things, (x, y, vx, vy, radius)]` seen from a pose at a time."""
    found, count = np.empty((tracker.counts[robot, 0], 5)), 0
    ahead = now - tracker.times[robot]
    for track in tracker.tracks[robot, : len(found)]:
        if _moves(track, tracker.times[robot]):
            x, y = into_frame(pose, track.x + ahead * track.vx, track.y + ahead * track.vy)
            vx, vy = into_frame((0.0, 0.0, pose[2]), track.vx, track.vy)
            found[count], count = (x, y, vx, vy, max(track.radius, PERSON_RADIUS)), count + 1
    return found[:count]


@compiled
def still(tracker: Tracker, robot: int, pose: Pose) -> Array:
    """Return the near returns that do not move, in the same form."""
    found = np.zeros((tracker.counts[robot, 1], 5))
    for i, point in enumerate(tracker.points[robot, : len(found)]):
        found[i, 0], found[i, 1] = into_frame(pose, point[0], point[1])
    return found


@lean
def _moves(track: Any, time: float) -> bool:
    return time - track.moved < _RESTING_SECONDS


@compiled
def _see(
    tracker: Tracker, robots: Array, scans: Array, poses: Array, scanner: tuple, time: float
) -> None:
    ahead, left, first, step, reach = scanner
    for row, robot in enumerate(robots):
        seconds = time - tracker.times[robot]
        if seconds < _SHORTEST_GAP:
            continue
        if seconds == math.inf:
            tracker.first_times[robot] = time
        x, y = from_frame((poses[row, 0], poses[row, 1], poses[row, 2]), ahead, left)
        metres, rays, tracks = scans[row], (poses[row, 2] + first, step), tracker.tracks[robot]
        count = tracker.counts[robot, 0] if seconds < _HIDDEN_SECONDS else 0
        for track in tracks[:count]:
            _predict(track, seconds)
        tracker.times[robot], owners = time, np.full(len(metres), -1)
        view = _add_view(tracker, robot, metres, rays, (x, y, reach))
        found = segments(metres, step, _REACH)
        # The near ones are first, since they hide parts of the others.
        for nearest in np.argsort(found["metres"]):
            segment = found[nearest]
            index = _assign(tracks, count, metres, rays, segment, (x, y))
            if index >= 0:
                count = max(count, index + 1)
                for ray in range(segment.first, segment.last + 1):
                    owners[ray % len(metres)] = index
                _look_for_motion(tracker, robot, view, tracks[index], metres, rays, segment)
        for track in tracks[:count]:
            if track.segments:
                _correct(track, time)
        _keep_still_points(tracker, robot, metres, rays, (x, y), owners)
        kept = 0
        for index in range(count):
            track = tracks[index]
            hidden = _moves(track, time) and not _is_free(tracker, robot, view, track.x, track.y)
            if time - track.seen < (_HIDDEN_SECONDS if hidden else _MISSED_SECONDS):
                tracks[kept], kept = track, kept + 1
        tracker.counts[robot, 0] = kept


@lean
def _predict(track: Any, seconds: float) -> None:
    noise = _ACCELERATION**2 * seconds
    track.x, track.y = track.x + track.vx * seconds, track.y + track.vy * seconds
    track.place_variance += seconds * (2 * track.covariance + seconds * track.speed_variance)
    track.place_variance += noise * seconds**2 / 3
    track.covariance += seconds * (track.speed_variance + noise / 2)
    track.speed_variance += noise
    track.segments, track.sum_x, track.sum_y, track.noise, track.new = 0, 0.0, 0.0, 0.0, False


@lean
def _assign(
    tracks: Array, count: int, metres: Array, rays: tuple, segment: Any, scanner: tuple
) -> int:
    """Add a segment to the nearest track, or begin one. Return that track, or -1 for none."""
    hidden_edges = 2 - int(segment.first_free) - int(segment.last_free)
    whole, (x, y) = not hidden_edges, centre(metres, rays, segment, 0.0)
    x, y, best, least = x + scanner[0], y + scanner[1], -1, 1.0
    for index in range(count):
        track = tracks[index]
        if (track.x - x) ** 2 + (track.y - y) ** 2 > 1:
            continue
        legs = max(segment.half_width, track.radius) < _LEG
        u, v = centre(metres, rays, segment, track.radius)
        u, v, gate = u + scanner[0], v + scanner[1], _GATE + _STRIDE * legs
        away = (track.x - u) ** 2 + (track.y - v) ** 2
        if not track.segments:
            gate += min(2 * math.sqrt(track.place_variance), _GATE)
        elif not legs:  # A second segment must be a part of the same body.
            away = (track.sum_x / track.segments - u) ** 2 + (track.sum_y / track.segments - v) ** 2
            gate = _SAME_BODY
        if away / gate**2 < least:
            best, least = index, away / gate**2
    if best < 0:
        edge = hidden_edges == 1 and segment.last > segment.first
        if count == len(tracks) or not (whole or edge):
            return -1
        best, track = count, tracks[count]
        track.x, track.y, track.vx, track.vy = x, y, 0.0, 0.0
        track.radius = max(segment.half_width, 0.0 if whole else _usual_radius(tracks, count))
        track.moved, track.entered, track.new = -math.inf, False, True
        track.segments, track.sum_x, track.sum_y, track.noise = 0, 0.0, 0.0, 0.0
    track = tracks[best]
    if whole or segment.half_width > track.radius:
        track.radius += 0.3 * (segment.half_width - track.radius)
    x, y = centre(metres, rays, segment, track.radius)
    track.sum_x, track.sum_y = track.sum_x + x + scanner[0], track.sum_y + y + scanner[1]
    track.segments += 1
    # A hidden edge blurs the centre. So does great width, which may be two people.
    blur = _HIDDEN_NOISE * hidden_edges**2 + max(segment.half_width - PERSON_RADIUS, 0.0) / 4
    track.noise = max(track.noise, _NOISE + blur)
    return best


@lean
def _usual_radius(tracks: Array, count: int) -> float:
    """A person who is partly hidden is likely to look like the others: a body, or legs."""
    total, people = 0.0, 0
    for index in range(count):
        if tracks[index].moved > -math.inf:
            total, people = total + tracks[index].radius, people + 1
    return total / max(people, 1)


@lean
def _look_for_motion(
    tracker: Tracker, robot: int, view: int, track: Any, metres: Array, rays: tuple, segment: Any
) -> None:
    ray = (segment.first + segment.last) // 2
    origin = tracker.viewpoints[robot, view]
    x, y = from_frame((origin[0], origin[1], rays[0] + ray * rays[1]), metres[ray % len(metres)], 0)
    if track.new:
        track.face_x, track.face_y = x, y
    track.entered |= _is_free(tracker, robot, view, track.face_x, track.face_y)
    for earlier in range(_VIEWS):
        track.entered = track.entered or _is_free(tracker, robot, earlier, x, y)


@lean
def _correct(track: Any, time: float) -> None:
    x, y, noise = track.sum_x / track.segments, track.sum_y / track.segments, track.noise
    if track.radius < _LEG:  # Two legs swing about the body's centre, and one alone does not.
        noise += _LEGS_NOISE if track.segments > 1 else _ONE_LEG_NOISE
    track.seen = time
    if track.new:
        track.x, track.y, track.start_x, track.start_y = x, y, x, y
        track.place_variance, track.covariance = noise**2, 0.0
        track.speed_variance = _FIRST_SPEED**2
        return
    total = track.place_variance + noise**2
    to_place, to_speed = track.place_variance / total, track.covariance / total
    dx, dy = x - track.x, y - track.y
    track.x, track.y = track.x + to_place * dx, track.y + to_place * dy
    vx, vy = track.vx + to_speed * dx, track.vy + to_speed * dy
    speed = math.hypot(vx, vy)
    track.vx, track.vy = vx / max(speed / _FASTEST, 1.0), vy / max(speed / _FASTEST, 1.0)
    track.speed_variance -= to_speed * track.covariance
    track.covariance *= 1 - to_place
    track.place_variance *= 1 - to_place
    way = math.hypot(track.x - track.start_x, track.y - track.start_y)
    if track.entered and speed > _SLOWEST and way > _SHORTEST_WAY:
        track.moved = time


@lean
def _add_view(tracker: Tracker, robot: int, metres: Array, rays: tuple, scanner: tuple) -> int:
    """Keep the nearest return in each direction of the fixed frame. Return the view's number."""
    (first, step), time, sector = rays, tracker.times[robot], math.tau / _DIRECTIONS
    view = int((time - tracker.first_times[robot]) / _VIEW_SECONDS + 0.01) % _VIEWS
    free = tracker.views[robot, view]
    free[:], tracker.viewpoints[robot, view] = math.nan, (scanner[0], scanner[1], time)
    for ray in range(len(metres)):
        right = (first + ray * step - abs(step) / 2) / sector
        for direction in range(math.floor(right), math.ceil(right + abs(step) / sector)):
            if not (math.isnan(metres[ray]) or free[direction % _DIRECTIONS] < metres[ray]):
                free[direction % _DIRECTIONS] = min(metres[ray], scanner[2])
    return view


@lean
def _is_free(tracker: Tracker, robot: int, view: int, x: float, y: float) -> bool:
    """Return whether the rays on both sides of a place went past it, in a recent view."""
    origin, free = tracker.viewpoints[robot, view], tracker.views[robot, view]
    x, y = x - origin[0], y - origin[1]
    if not (tracker.times[robot] - origin[2] < _HIDDEN_SECONDS and math.isfinite(x + y)):
        return False
    right = math.floor(math.atan2(y, x) / math.tau * _DIRECTIONS - 0.5)
    needed = math.sqrt(x * x + y * y) + _THROUGH
    return free[right % _DIRECTIONS] > needed and free[(right + 1) % _DIRECTIONS] > needed


@lean
def _keep_still_points(
    tracker: Tracker, robot: int, metres: Array, rays: tuple, scanner: tuple, owners: Array
) -> None:
    points, count, time = tracker.points[robot], 0, tracker.times[robot]
    for ray in range(len(metres)):
        moves = owners[ray] >= 0 and _moves(tracker.tracks[robot, owners[ray]], time)
        if metres[ray] < _STILL_REACH and not moves and count < len(points):
            x, y = from_frame((scanner[0], scanner[1], rays[0] + ray * rays[1]), metres[ray], 0.0)
            last = points[max(count - 1, 0)]
            if not count or (x - last[0]) ** 2 + (y - last[1]) ** 2 > _SPACING**2:
                points[count], count = (x, y), count + 1
    tracker.counts[robot, 1] = count
