"""How far a body can go before it touches something.

A pose is `(x, y, yaw)`. An obstacle is a disc with a velocity, `(x, y, vx, vy, radius)`. A path is
rows of `(forward, leftward, turning, seconds)`, each a twist that is held for so long.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.robot.body import Body
from ros_ppo.spec import Array

Pose = tuple[float, float, float]
_SHORTEST_STRIDE = 0.004  # Metres. It is the error of a sweep.


@lean
def accelerate(speeds: Array, wanted: Array, rates: Array, seconds: float, together: bool) -> None:
    """Change a twist towards the wanted one. If `together`, all axes wait for the slowest."""
    linear = math.hypot(wanted[0] - speeds[0], wanted[1] - speeds[1]) / rates[0]
    share = seconds / max(linear, abs(wanted[2] - speeds[2]) / rates[2], seconds) if together else 1
    for axis in range(3):
        most = rates[axis] * seconds
        speeds[axis] += min(max((wanted[axis] - speeds[axis]) * share, -most), most)


@compiled
def sweep(body: Body, obstacles: Array, path: Array, margin: float) -> float:
    """Return the seconds until the body, from the origin, comes within `margin` of an obstacle.

    Return infinity if it never does. An obstacle that is that near already counts only when the
    body comes nearer to it.
    """
    obstacles, room, fastest = obstacles.copy(), math.inf, 0.0
    for i in range(len(obstacles)):
        gap = distance(body, obstacles[i, 0], obstacles[i, 1])
        obstacles[i, 4] = min(obstacles[i, 4] + margin, gap - 1e-6)
        room = min(room, gap - obstacles[i, 4])
        fastest = max(fastest, math.hypot(obstacles[i, 2], obstacles[i, 3]))
    start, began = (0.0, 0.0, 0.0), 0.0
    for row in range(len(path)):
        speed, seconds, time = edge_speed(body, path[row]) + fastest, path[row, 3], 0.0
        # Nothing can be touched before the fastest part of the body has crossed the free room.
        while speed * (seconds - time) > max(room, _SHORTEST_STRIDE):
            safe = began + time + max(room, 0.0) / speed
            time += max(room, _SHORTEST_STRIDE) / speed
            room = gap_to(body, obstacles, moved(start, path[row], time), began + time)
            if room < 0:
                return safe
        room -= speed * (seconds - time)
        start, began = moved(start, path[row], seconds), began + seconds
        if room < 0:
            room = gap_to(body, obstacles, start, began)
        if room < 0:
            return began - seconds + time
    return math.inf


@compiled
def free_travel(body: Body, obstacles: Array, twists: Array, reach: float, margin: float) -> Array:
    """Return the metres that each robot can go along its twist, or infinity if beyond `reach`."""
    metres, path = np.full(len(twists), math.inf), np.empty((1, 4))
    for robot in range(len(twists)):
        speed = edge_speed(body, twists[robot])
        if speed:
            for axis in range(3):
                path[0, axis], path[0, 3] = twists[robot, axis], reach / speed
            metres[robot] = speed * sweep(body, obstacles[robot], path, margin)
    return metres


@lean
def distance(body: Body, x: float, y: float) -> float:
    """Return the metres from the body's edge to a point, negative for a point inside."""
    corners = body.corners
    if not len(corners):
        return math.sqrt(x * x + y * y) - body.radius
    nearest, inside = math.inf, True
    for i in range(len(corners)):
        side_x, side_y = corners[i, 0] - corners[i - 1, 0], corners[i, 1] - corners[i - 1, 1]
        dx, dy = x - corners[i - 1, 0], y - corners[i - 1, 1]
        share = min(max((dx * side_x + dy * side_y) / (side_x**2 + side_y**2), 0.0), 1.0)
        nearest = min(nearest, (dx - share * side_x) ** 2 + (dy - share * side_y) ** 2)
        inside &= side_x * dy >= side_y * dx
    return -math.sqrt(nearest) if inside else math.sqrt(nearest)


@lean
def edge_speed(body: Body, twist: Array) -> float:
    """Return a bound on the speed at which the body covers new floor. A disc turns in its place."""
    turning = abs(twist[2]) * body.radius if len(body.corners) else 0.0
    return math.hypot(twist[0], twist[1]) + turning


@lean
def moved(pose: Pose, twist: Array, seconds: float) -> Pose:
    """Return the pose after following a twist, along its arc."""
    half_turn = twist[2] * seconds / 2
    chord = seconds * (math.sin(half_turn) / half_turn if half_turn else 1.0)
    x, y = from_frame((pose[0], pose[1], pose[2] + half_turn), twist[0] * chord, twist[1] * chord)
    return x, y, pose[2] + 2 * half_turn


@compiled
def moved_all(poses: Array, twists: Array, seconds: float) -> Array:
    after = np.empty_like(poses)
    for i in range(len(poses)):
        after[i, 0], after[i, 1], after[i, 2] = moved(
            (poses[i, 0], poses[i, 1], poses[i, 2]), twists[i], seconds
        )
    return after


@compiled
def wrapped(angle: Any) -> Any:
    """Return an angle, or an array of them, between -π and π."""
    return (angle + math.pi) % math.tau - math.pi


@compiled
def from_frame(pose: Pose, x: float, y: float) -> tuple[float, float]:
    """Return where a point lies that is at `(x, y)` as seen from a pose."""
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    return pose[0] + x * cos - y * sin, pose[1] + x * sin + y * cos


@compiled
def into_frame(pose: Pose, x: float, y: float) -> tuple[float, float]:
    """Return a point as it is seen from a pose."""
    return from_frame((0.0, 0.0, -pose[2]), x - pose[0], y - pose[1])


@lean
def gap_to(body: Body, obstacles: Array, pose: Pose, time: float) -> float:
    """Return the metres from the body at a pose to the nearest obstacle at a time."""
    cos, sin, gap = math.cos(pose[2]), math.sin(pose[2]), math.inf
    for i in range(len(obstacles)):
        x = obstacles[i, 0] + obstacles[i, 2] * time - pose[0]
        y = obstacles[i, 1] + obstacles[i, 3] * time - pose[1]
        if x * x + y * y < (max(gap + obstacles[i, 4], 0.0) + body.radius) ** 2:
            u, v = x * cos + y * sin, y * cos - x * sin
            gap = min(gap, distance(body, u, v) - obstacles[i, 4])
    return gap
