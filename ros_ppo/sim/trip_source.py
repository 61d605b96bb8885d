"""Draws trips through a building for both simulators, with boxes that its map does not show."""

from __future__ import annotations

import functools
import logging
from math import inf, pi
from typing import NamedTuple

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.places import Places
from ros_ppo.navigation.planner import lengths
from ros_ppo.navigation.poses.routes import PoseRoutes
from ros_ppo.navigation.routes import Routes, passing_radius
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.sim.readings import scan_geometry
from ros_ppo.spec import Array

_SHORTEST = 2.0  # Metres from a start to its goal, where the building has room for that.
_TIME_SHARE = 0.5  # At top speed a trip takes at most this share of the time limit.
_BOX_SIDES = (0.2, 0.7)
_BOX_OFFSET = 0.5  # Metres to each side of the route.
_CLEARANCE = 0.25  # Metres between a box and a robot at either end of its trip.
_SPARE = 0.05  # Boxes leave a path with this many metres free on each side of the robot.
_TRIES, _HEADINGS = 100, 12
_MOST_OF_THE_FLOOR = 0.95
_SQUARE = np.outer([1, 1j, -1, -1j], [1 - 1j, 1 - 0.5j, 1, 1 + 0.5j]).ravel()


class Trip(NamedTuple):
    start: Array
    """x, y and yaw."""
    goal: Array
    """x and y, and on a route of poses a yaw."""
    boxes: Array
    """`[boxes, 6]`: x, y, the cosine and sine of the yaw, half the length and half the width."""
    route: Array | None = None
    """The route on the map, which ignores the boxes."""


def draw_trip(
    rng: np.random.Generator, routes: Routes, settings: Settings, count: int, side: float = 0.0
) -> Trip:
    """Return a trip that can be driven well within the time limit, past up to `count` boxes.

    The boxes are of random sizes, unless a `side` is given.
    """
    places, planner = routes.places, routes.planner
    if settings.map:
        _log_reach(settings.map, places, 2 * planner.radius)
    seconds = _TIME_SHARE * settings.episode.max_steps * settings.period
    longest, arrived = settings.action.top_speed * seconds, settings.episode.goal_radius
    shortest = min(_SHORTEST + arrived, longest / 2)
    areas, narrowest = places.areas[places.regions], passing_radius(settings, guarded=False)
    needed, turning = narrowest + _SPARE, body_of(settings.robot).radius
    for attempt in range(_TRIES):
        region = places.regions[areas.cumsum().searchsorted(rng.uniform(0, areas.sum()))]
        points = places.draw(rng, region, 64)
        apart = np.hypot(*(points - points[0]).T)
        fitting = (apart > max(shortest * (1 - attempt / _TRIES), arrived)) & (apart < longest)
        start, goal = points[0], points[fitting.argmax()]
        route = planner.path(start, goal, limit=2 * longest) if fitting.any() else None
        if route is None or lengths(route)[-1] > longest:
            continue
        boxes = _boxes(rng, route, 3 * count, side, max(narrowest, turning))[:count]
        while len(boxes) and planner.shortest(start, goal, outlines(boxes), needed, longest) == inf:
            boxes = boxes[: len(boxes) * 3 // 4]
        if not isinstance(routes, PoseRoutes):
            return Trip(np.array([*start, rng.uniform(-pi, pi)]), goal, boxes, route)
        if trip := _with_headings(rng, routes, settings, Trip(start, goal, boxes)):
            return trip
    raise RosPpoError(
        f"the map has no trip longer than episode.goal_radius ({arrived} m) that a robot of radius "
        f"{planner.radius:.3g} m can drive in half of episode.max_steps ({longest:.3g} m)"
    )


def _with_headings(
    rng: np.random.Generator, routes: PoseRoutes, settings: Settings, trip: Trip
) -> Trip | None:
    """Give both ends a heading at which the body fits. Return None if it then has no way."""
    rays, geometry = settings.arena.scanner.rays, scan_geometry(settings.arena.scanner)
    routes.know_scanner(Scan(np.zeros(rays), geometry, settings.mounting("scan")))
    gap, ends = settings.guard.stop_gap + _SPARE, []
    for place in (trip.start, trip.goal):
        poses = (np.append(place, yaw) for yaw in rng.uniform(-pi, pi, _HEADINGS))
        if (pose := next((each for each in poses if routes.fits(each, gap)), None)) is None:
            return None
        ends.append(pose)
    start, goal = ends
    if (route := routes.first_path(start, goal)) is None:
        return None
    boxes = trip.boxes
    while len(boxes) and routes.first_path(start, goal, outlines(boxes)) is None:
        boxes = boxes[: len(boxes) // 2]
    return Trip(start, goal, boxes, route)


def _boxes(rng: np.random.Generator, route: Array, count: int, side: float, radius: float) -> Array:
    centres = route[rng.integers(len(route), size=count)]
    centres += rng.uniform(-_BOX_OFFSET, _BOX_OFFSET, centres.shape)
    halves = rng.uniform(*((side, side) if side else _BOX_SIDES), centres.shape) / 2
    turns = rng.uniform(0, pi, count)
    to_ends = np.hypot(*(centres[:, None] - route[[0, -1]]).T).min(0)
    boxes = np.column_stack([centres, np.cos(turns), np.sin(turns), halves])
    return boxes[to_ends > np.hypot(*halves.T) + radius + _CLEARANCE]


@functools.lru_cache(maxsize=1)  # Once, and not for each trip.
def _log_reach(name: str, places: Places, width: float) -> None:
    share, log = places.reachable_share, logging.getLogger(__name__)
    text = f"the robot can reach {share:.0%} of the {places.floor_area:,.0f} m² of floor in {name}"
    if share < _MOST_OF_THE_FLOOR:
        log.warning(f"{text}: no trip leads to the rest, past walls or gaps under {width:.2f} m")
    else:
        log.info(text)


def outlines(boxes: Array) -> Array:
    """Return `[points, 2]` round the boxes: four to a side, from each corner on."""
    x, y, cos, sin, half_length, half_width = boxes.T[..., None]
    points = (_SQUARE.real * half_length + 1j * _SQUARE.imag * half_width) * (cos + 1j * sin)
    return (points + x + 1j * y).reshape(-1, 1).view(float)
