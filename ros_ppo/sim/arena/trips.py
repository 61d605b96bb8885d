"""Draws trips through a building, with boxes in the way that its map does not show."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.floor import Places
from ros_ppo.navigation.planner import Planner, lengths
from ros_ppo.navigation.routes import passing_radius
from ros_ppo.robot.body import body_of
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_SHORTEST = 2.0  # Metres from a start to its goal, where the building has room for that.
_TIME_SHARE = 0.5  # At top speed a trip takes at most this share of the time limit.
_BOX_SIDES = (0.2, 0.7)
_BOX_OFFSET = 0.5  # Metres to each side of the route.
_BERTH = 0.25  # Metres between a box and a robot at either end of its trip.
_SPARE = 0.05  # Boxes leave a way with this many metres free on each side of the robot.
_TRIES = 100


class Trip(NamedTuple):
    start: Array
    """x, y and yaw."""
    goal: Array
    boxes: Array
    """As in `Walls.boxes`."""


def draw_trip(
    rng: np.random.Generator, places: Places, planner: Planner, settings: Settings
) -> Trip:
    """Return a trip that can be driven, boxes and all, well within the time limit."""
    seconds = _TIME_SHARE * settings.episode.max_steps * settings.period
    longest, arrived = settings.action.top_speed * seconds, settings.episode.goal_radius
    shortest = min(_SHORTEST + arrived, longest / 2)
    areas, narrowest = places.areas[places.regions], passing_radius(settings, guarded=False)
    spare, turning = narrowest + _SPARE - planner.radius, body_of(settings.robot).radius
    for attempt in range(_TRIES):
        region = places.regions[np.searchsorted(areas.cumsum(), rng.uniform(0, areas.sum()))]
        points = places.draw(rng, region, 64)
        apart = np.hypot(*(points - points[0]).T)
        fitting = (apart > max(shortest * (1 - attempt / _TRIES), arrived)) & (apart < longest)
        start, goal = points[0], points[fitting.argmax()]
        path = planner.path(start, goal, limit=2 * longest) if fitting.any() else None
        if path is None or lengths(path)[-1] > longest:
            continue
        boxes = _boxes(rng, path, settings.arena.obstacles, max(narrowest, turning))
        while len(boxes):
            way = planner.path(start, goal, outlines(boxes), margin=0, spare=spare, limit=longest)
            if way is not None:
                break
            boxes = boxes[: len(boxes) * 3 // 4]
        return Trip(np.append(start, rng.uniform(-math.pi, math.pi)), goal, boxes)
    raise RosPpoError(
        f"the map has no trip longer than episode.goal_radius ({arrived} m) that a robot of radius "
        f"{planner.radius:.3g} m can drive in half of episode.max_steps ({longest:.3g} m)"
    )


def _boxes(rng: np.random.Generator, path: Array, count: int, radius: float) -> Array:
    centres = path[rng.integers(len(path), size=3 * count)]
    centres += rng.uniform(-_BOX_OFFSET, _BOX_OFFSET, centres.shape)
    halves, turns = rng.uniform(*_BOX_SIDES, centres.shape) / 2, rng.uniform(0, math.pi, 3 * count)
    to_ends = np.hypot(*(centres[:, None] - path[[0, -1]]).T).min(0)
    boxes = np.column_stack([centres, np.cos(turns), np.sin(turns), halves])
    chosen: Array = boxes[to_ends > np.hypot(*halves.T) + radius + _BERTH][:count]
    return chosen


@compiled
def outlines(boxes: Array) -> Array:
    """Return `[points, 2]` round the boxes: four to a side, from each corner on."""
    points = np.empty((len(boxes), 16, 2))
    for i in range(len(boxes)):
        x, y, cos, sin, half_length, half_width = boxes[i]
        for k in range(16):
            u, v = 1.0, k % 4 / 2 - 1
            for _ in range(k // 4):
                u, v = -v, u
            u, v = u * half_length, v * half_width
            points[i, k, 0], points[i, k, 1] = x + u * cos - v * sin, y + u * sin + v * cos
    return points.reshape(-1, 2)
