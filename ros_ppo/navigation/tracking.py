"""Where each robot is along its route, and replanning round what it sees, compiled for batches."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.navigation.obstacle_layer import ObstacleLayer, add_scan, settled_points
from ros_ppo.navigation.planner import MARGIN, SPACING, TIGHT, Planner, evenly, find_path, lengths
from ros_ppo.robot.sweep import wrapped
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.spec import Array

LOOKAHEAD = (0.3, 1.0)  # Metres along the route to the points whose bearings are given.
STATE = np.dtype(
    [
        ("size", int),  # Points in the route.
        ("spacing", float),
        ("at", float),  # The robot's place along the route, in points.
        ("passed", int),  # The robot's place is never again before this point.
        ("planned", float),  # The time of the last replan.
        ("added", float),  # Metres added by the last replan,
        ("detour", float),  # and by all of them.
        ("adopted", bool),  # The route is another planner's path.
        ("due", bool),  # An obstacle may be on the route.
        ("reopened", bool),  # An obstacle has gone, so a detour may be needless.
        ("strayed", bool),
        ("blocked", bool),
    ],
    align=True,
)
_SMOOTHING = 0.2  # Metres over which a robot's place along its route is averaged.
_STRAY = 0.6  # Metres off its route at which a robot gets a new one.
_PAUSE, _RETRY = 0.45, 1.45  # Seconds between replans, and between tries for a better route.
_FORGET = 20.0  # With no path left, obstacles that were not seen for these seconds are dropped.
_DETOUR = 1.0  # Metres added, beyond which the route is replanned when an obstacle goes away.
# Numbers of points along a route:
_CHECKED = round(2 * SIGHT / SPACING)  # Those that are checked for obstacles.
_CLEAR = round(1.5 / SPACING)  # This many free ones show that an obstacle has ended.
_REJOIN = round(3.0 / SPACING)  # From the end of an obstacle to the end of a detour.


class Batch(NamedTuple):
    """All that `Routes` keeps, and the robots of one call, with their poses and times."""

    planner: Planner
    layer: ObstacleLayer
    paths: Array
    states: Array
    robots: Array
    poses: Array
    times: Array


@compiled
def store(paths: Array, states: Array, robot: int, path: Array) -> Array:
    """Give a robot a route. Return `paths`, or a larger copy if the route does not fit."""
    while len(path) > paths.shape[1]:
        paths = np.concatenate((paths, paths), axis=1)
    for i in range(len(path)):
        for column in range(path.shape[1]):
            paths[robot, i, column] = path[i, column]
    state = states[robot]
    state.size, state.spacing = len(path), max(lengths(path)[-1] / (len(path) - 1), 1e-6)
    state.at = state.passed = 0
    return paths


@compiled
def see(batch: Batch, ranges: Array, scanner: tuple[float, ...], near: float) -> None:
    """`scanner` is its x and y on the base, and then as `add_scan` has it.

    An obstacle within `near` metres of a route makes a check of that route due.
    """
    _, layer, paths, states, robots, poses, times = batch
    ahead, left, first, step, reach = scanner
    for row, robot in enumerate(robots):
        state, yaw, now = states[robot], poses[row, 2], times[row]
        x = poses[row, 0] + ahead * math.cos(yaw) - left * math.sin(yaw)
        y = poses[row, 1] + ahead * math.sin(yaw) + left * math.cos(yaw)
        if step and math.isfinite(x + y):
            placed = x, y, yaw, first, step, reach
            appeared, gone = add_scan(layer, robot, placed, ranges[row], now)
            state.reopened |= gone and state.detour > _DETOUR and not state.adopted
            if len(appeared) and not state.due:
                route = paths[robot, int(state.at) : state.size]
                state.due = _obstructed(route, appeared, near, _CHECKED)[1] > 0


@compiled
def follow(batch: Batch) -> tuple[Array, Array]:
    """Return each robot's distance and bearings, and `paths` as `store` does."""
    planner, layer, paths, states, robots, poses, times = batch
    values = np.full((len(robots), 1 + len(LOOKAHEAD)), np.nan)
    for row, robot in enumerate(robots):
        state, pose, now = states[robot], poses[row], times[row]
        state.added, state.strayed = 0, _locate(paths[robot], state, pose, values[row]) > _STRAY
        if math.isnan(values[row, 0]) or not is_check_due(state, now):
            continue
        obstacles = known_obstacles(layer, robot, state.blocked, now)
        old = paths[robot, int(state.at) : state.size]
        path = _replan(planner, state, old, pose[:2], obstacles)
        state.planned, state.due, state.reopened = now, False, False
        if len(path):
            paths, before = store(paths, states, robot, path), values[row, 0]
            _locate(paths[robot], state, pose, values[row])
            note_detour(states, robot, values[row, 0] - before)
    return values, paths


@compiled
def is_check_due(state: Any, now: float) -> bool:
    """Return whether a route must now be checked, and perhaps planned again."""
    # An adopted path may come back to an obstacle that is already known.
    urgent = (state.due or state.strayed or state.adopted) and not state.blocked
    pause = _PAUSE if urgent else _RETRY if state.blocked or state.reopened else math.inf
    return bool(pause < math.inf and abs(now - state.planned) >= pause)


@compiled
def known_obstacles(layer: ObstacleLayer, robot: int, blocked: bool, now: float) -> Array:
    points: Array = settled_points(layer, robot, now - _FORGET if blocked else -math.inf)
    return points


@compiled
def note_detour(states: Array, robot: int, added: float) -> None:
    state = states[robot]
    state.added, state.detour = added, max(state.detour + added, 0)


@compiled
def _replan(planner: Planner, state: Any, old: Array, position: Array, obstacles: Array) -> Array:
    """Return a new route, or no points to keep the old one. Set `state.blocked`."""
    reach, last = planner.radius + TIGHT, len(old) - 1
    # A routine check must not replace a detour for being narrow, again and again.
    routine = state.adopted and not (state.due or state.blocked)
    first, past = _obstructed(old, obstacles, reach - 2 * TIGHT * routine, _CHECKED)
    path, rejoin, state.blocked = old[:0], min(past + _REJOIN, last), False
    if not (past or state.strayed or state.reopened):
        return path
    if state.adopted:
        leave, rejoin = _stretch(old, obstacles, reach, 0 if state.strayed else first)
        start = old[leave] if leave else position
        path = _rejoin(planner, start, old[rejoin:], obstacles, math.inf)
        path = evenly(np.concatenate((old[:leave], path))) if len(path) else path
    elif planner.mapped and rejoin < last and not state.reopened:
        # Replanning the next few metres is much cheaper than a whole route, and mostly as good.
        path = _rejoin(planner, position, old[rejoin:], obstacles, 1.5 * rejoin * SPACING + 1)
    if not (len(path) or state.adopted):
        path = _rejoin(planner, position, old[last:], obstacles, math.inf)
    state.blocked = not len(path)
    if state.blocked and state.strayed:
        path = _rejoin(planner, position, old[rejoin:], obstacles[:0], math.inf)
    return path


@compiled
def _rejoin(planner: Planner, start: Array, rest: Array, obstacles: Array, limit: float) -> Array:
    """Return a new path that leads into the `rest` of a route and along it, or no points."""
    if _obstructed(rest[:1], obstacles, max(planner.radius - planner.tolerance, 0), _CHECKED)[1]:
        return rest[:0]
    path = find_path(planner, (start, rest[0]), obstacles, planner.radius, MARGIN, limit)
    return evenly(np.concatenate((path, rest[1:]))) if len(path) else path


@compiled
def _stretch(path: Array, obstacles: Array, reach: float, first: int) -> tuple[int, int]:
    """Return where to leave and rejoin a path, to pass one obstacle and skip no loop or turn."""
    turn = _farthest(path, first, len(path) - 1)
    past = first + _obstructed(path[first : turn + 1], obstacles, reach, 0)[1]
    rejoin = min(past + _CLEAR, turn)
    while rejoin < len(path) - 1 and _obstructed(path[rejoin:][:1], obstacles, reach, 0)[1]:
        rejoin += 1
    return _farthest(path, first, max(first - _CLEAR, 0)), rejoin


@compiled
def _farthest(path: Array, start: int, end: int) -> int:
    """Go along a path from `start` to `end`. Return the last point before it turns back."""
    step, most = 1 if end > start else -1, 0.0
    for i in range(start, end + step, step):
        away = (path[i, 0] - path[start, 0]) ** 2 + (path[i, 1] - path[start, 1]) ** 2
        if away < most:
            return i - step
        most = away
    return end


@compiled
def _obstructed(path: Array, obstacles: Array, reach: float, checked: int) -> tuple[int, int]:
    """Return the range of the first `checked` points that obstacles are within `reach` of."""
    first = past = 0
    for i in range(len(path)):
        if i > max(checked, past + _CLEAR):
            break
        x, y, hits = path[i, 0], path[i, 1], 0
        for k in range(len(obstacles)):
            hits += (x - obstacles[k, 0]) ** 2 + (y - obstacles[k, 1]) ** 2 < reach**2
        if hits:
            first, past = first if past else i, i + 1
    return first, past


@compiled
def _locate(path: Array, state: Any, pose: Array, values: Array) -> float:
    """Update a robot's place and fill in its `values`. Return its metres off the path."""
    x, y, yaw, last = pose[0], pose[1], pose[2], state.size - 1
    if last < 1 or not math.isfinite(x * x + y * y + yaw):
        return 0.0
    # Look only nearby, or the place would jump to where the path comes back.
    first, end = max(int(state.at) - 8, state.passed), min(int(state.at) + 12, last)
    turn = _farthest(path, int(state.at), end) if state.adopted else end
    nearest, weights, total = math.inf, 0.0, 0.0
    for i in range(first, turn + 1):
        nearest = min(nearest, (path[i, 0] - x) ** 2 + (path[i, 1] - y) ** 2)
    # Take a weighted mean, since the nearest point jumps when a robot cuts a corner.
    for i in range(first, turn + 1):
        weight = math.exp((nearest - (path[i, 0] - x) ** 2 - (path[i, 1] - y) ** 2) / _SMOOTHING**2)
        weights, total = weights + weight, total + (i - first) * weight
    state.at = first + total / weights
    if turn < end and (turn - state.at) * state.spacing < LOOKAHEAD[0]:
        state.at = state.passed = turn + 1
    for column, metres in enumerate(LOOKAHEAD):
        ahead = min(state.at + metres / state.spacing, last)
        i = min(int(ahead), last - 1)
        dx = path[i, 0] + (ahead - i) * (path[i + 1, 0] - path[i, 0]) - x
        dy = path[i, 1] + (ahead - i) * (path[i + 1, 1] - path[i, 1]) - y
        values[1 + column] = wrapped(math.atan2(dy, dx) - yaw)
        if column == 0:
            values[0] = math.hypot(dx, dy) + (last - ahead) * state.spacing
    return math.sqrt(nearest)
