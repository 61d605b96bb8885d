"""Finds what obstructs a path of poses, and a way round it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ros_ppo.navigation.planner import LEAST_GAP, TIGHT, Planner
from ros_ppo.navigation.poses.paths import ALONG, obstructed, path_through, pose_in
from ros_ppo.navigation.poses.planner import plan_path
from ros_ppo.navigation.poses.search import QUICK, Query
from ros_ppo.navigation.poses.vehicle import Vehicle
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.spec import Array

_REJOIN = 1.8  # Metres from the end of an obstacle to the end of a detour, beside two arcs.
_EXACT = 0.02, 0.04  # Metres and radians by which a detour may miss its route.
# Metres that are checked. A detour leaves out what lies before its obstacle, and that must not be
# a loop of another planner's path.
_CHECKED, _CHECKED_ADOPTED = 2 * SIGHT, 3.0


def last_obstruction(vehicle: Vehicle, state: Any, path: Array, obstacles: Array) -> float | None:
    """Return the metres along a path to the end of the obstacles on it, if there are any."""
    along = path[:, ALONG] - path[0, ALONG]
    checked = path[along < (_CHECKED_ADOPTED if state["adopted"] else _CHECKED)]
    # A routine check must not replace a detour for being narrow, again and again.
    gap = LEAST_GAP + (TIGHT / 2 if state["due"] else -TIGHT / 2)
    past = obstructed(vehicle.body, checked, obstacles, gap)[1]
    return float(along[past - 1]) if past else None


def detour(
    planner: Planner,
    vehicle: Vehicle,
    query: Query,
    obstacles: Array,
    old: Array,
    metres: float,
    adopted: bool,
) -> Array | None:
    """Return a path that joins the `old` one beyond so many metres, or else a whole new one."""
    metres += _REJOIN + 2 * vehicle.radii[0]
    rest = old[old[:, ALONG] - old[0, ALONG] > metres]
    if len(rest) > 1:
        joining = query._replace(goal=pose_in(rest, 0), tolerance=_EXACT, patience=QUICK)
        limit = math.inf if adopted else 3 * metres + 5
        if (path := plan_path(planner, vehicle, joining, obstacles, limit)) is not None:
            return path_through(vehicle.body, np.vstack([path[:-1], rest]))
        if adopted:
            return None
    query = query._replace(patience=QUICK) if adopted else query
    return plan_path(planner, vehicle, query, obstacles)
