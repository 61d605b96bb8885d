"""Plans a path of poses: first for a disc of the body's width, and then for the body."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.navigation.floor import CELL
from ros_ppo.navigation.planner import LEAST_GAP, MARGIN, Planner, find_path
from ros_ppo.navigation.poses.paths import motions_of, path_of
from ros_ppo.navigation.poses.search import QUICK, Query, search, shortcut
from ros_ppo.navigation.poses.vehicle import ALL_ROUND, Vehicle
from ros_ppo.spec import Array

_GUIDES = 4  # Tried one after another, when the body cannot follow the disc.
_BLOCKED_AHEAD = 3  # Points of a guide beyond the last one that the body reached.
_AT_AN_END = 10  # Points. Another guide would be no different there.
# Another planner's path may slip sideways by these radians, and turn in this share of our radius.
_SLIP, _TIGHTEST = 0.3, 0.7
_FLAWED, _ROUNDING = 0.05, 1e-3  # The share of its length that may do worse, and metres.


def plan_path(
    planner: Planner, vehicle: Vehicle, query: Query, obstacles: Array, limit: float = math.inf
) -> Array | None:
    """Return a path past `obstacles[points, 2]`, or None. `limit` is as in `find_path`."""
    if query.stuck and (path := _guided(planner, vehicle, query, obstacles, limit)) is not None:
        return path
    return _guided(planner, vehicle, query._replace(stuck=False), obstacles, limit)


def _guided(
    planner: Planner, vehicle: Vehicle, query: Query, obstacles: Array, limit: float
) -> Array | None:
    ends, closed = (np.array(query.start[:2]), np.array(query.goal[:2])), obstacles
    for _ in range(_GUIDES):
        guide = find_path(planner, ends, closed, planner.radius, MARGIN, float(limit))
        if not len(guide):
            return None
        path, stuck = path_along(planner, vehicle, query, obstacles, guide)
        if path is not None or not _AT_AN_END < stuck + _BLOCKED_AHEAD < len(guide) - _AT_AN_END:
            return path
        closed = np.vstack([closed, guide[stuck + _BLOCKED_AHEAD]])
    return None


def path_along(
    planner: Planner,
    vehicle: Vehicle,
    query: Query,
    obstacles: Array,
    guide: Array,
    *,
    keep_close: bool = False,
) -> tuple[Array | None, int]:
    """Return the path along a guide or, if there is none, how far along it the body came."""
    if math.isnan(query.goal[2]):  # Any heading will do, and the guide's own needs no turn.
        x, y = guide[-1] - guide[max(len(guide) - 4, 0)]
        goal = *query.goal[:2], math.atan2(y, x)
        query = query._replace(goal=goal, tolerance=(query.tolerance[0], math.inf))
    reach = vehicle.body.radius + LEAST_GAP + MARGIN + 2 * CELL
    with planner.among(obstacles, reach, guide[0], guide[-1]) as field:
        motions, stuck = search(vehicle, field, guide, query)
        if stuck >= 0:
            return None, stuck
        return path_of(
            vehicle.body, query.start, shortcut(vehicle, field, motions, query, keep_close)
        ), stuck


def why_not(planner: Planner, vehicle: Vehicle, query: Query) -> str:
    """Return the cause for which a query has no path."""
    seeing, query = vehicle._replace(scanner=ALL_ROUND), query._replace(patience=QUICK)
    if (
        vehicle.scanner != ALL_ROUND
        and plan_path(planner, seeing, query, np.zeros((0, 2))) is not None
    ):
        return (
            "every way leads over floor that the scanner has not just shown: drive the robot to "
            "open floor yourself, or raise guard.memory"
        )
    backing = "" if vehicle.paces[0, 1] < math.inf else " (action.low allows no reversing)"
    return f"no way has room for the robot's body and its turns{backing}"


def has_headings(vehicle: Vehicle, points: Array) -> bool:
    """Return whether the drive can follow a path's headings. NavFn leaves them all at zero."""
    if points.shape[1] < 3 or len(points) < 3 or not np.isfinite(points).all():
        return False
    motions = motions_of(points)
    forward, leftward, turn = np.abs(motions).T
    if not (turn[:-1].any() or points[0, 2]):
        return False
    tight = turn * vehicle.tightest * _TIGHTEST > forward + _ROUNDING
    slips = (leftward > _SLIP * forward + _ROUNDING) & (vehicle.paces[1].max() == math.inf)
    reverses = (motions[:, 0] < -_ROUNDING) & (vehicle.paces[0, 1] == math.inf)
    travel = forward + leftward + turn * vehicle.body.radius
    return bool(travel[tight | slips | reverses].sum() < _FLAWED * travel.sum())
