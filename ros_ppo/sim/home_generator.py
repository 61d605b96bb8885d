"""Generates furnished homes: rooms with doors, and furniture in them."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from ros_ppo.navigation.floor import Field, clearance, distance_field
from ros_ppo.navigation.maps import Map
from ros_ppo.sim.building_generator import PLOT, generate_buildings
from ros_ppo.sim.furniture import KINDS, RUG_TOP, as_boxes, rug
from ros_ppo.sim.trip_source import outlines
from ros_ppo.spec import Array

_PIECES, _RUGS = (0.1, 0.55), (0.0, 0.2)  # For each square metre.
_WEIGHTS = np.array([kind.weight for kind in KINDS]) / sum(kind.weight for kind in KINDS)
_SHIFT = 4  # Bits of a cell's fraction, for OpenCV.


class Homes(NamedTuple):
    walls: Map
    solid: Map
    """The walls, and all furniture that the robot cannot pass over or under."""
    furniture: list[Array]
    """Each home's furniture, as rows of `Walls.boxes`."""

    def furniture_at(self, point: Array) -> Array:
        column, row = (point[:2] / self.walls.resolution // PLOT).astype(int)
        return self.furniture[row * (self.walls.free.shape[1] // PLOT) + column]


def generate_homes(rng: np.random.Generator, count: int, radius: float, height: float) -> Homes:
    """Return separate homes side by side, for a robot of that radius and height."""
    walls = generate_buildings(rng, count, radius, bare=True)
    field, free = distance_field(walls), walls.free.astype(np.uint8)
    taken, furniture = free.copy(), []
    for index in range(count):
        bottom, left = (PLOT * each for each in divmod(index, free.shape[1] // PLOT))
        cells = np.argwhere(free[bottom : bottom + PLOT, left : left + PLOT])[:, ::-1]
        places = walls.to_world(cells + (left + 0.5, bottom + 0.5))
        furniture.append(boxes := _furnish(rng, walls, field, places, taken))
        _fill(free, boxes[(boxes[:, 6] < height) & (boxes[:, 7] > RUG_TOP)], walls.resolution)
    return Homes(walls, Map.of_floor(free.astype(bool), walls.resolution), furniture)


def _furnish(
    rng: np.random.Generator, walls: Map, field: Field, places: Array, taken: Array
) -> Array:
    area, pieces = len(places) * walls.resolution**2, [np.zeros((0, 9))]
    for kind in rng.choice(len(KINDS), round(area * rng.uniform(*_PIECES)), p=_WEIGHTS):
        make, _, at_a_wall = KINDS[kind]
        piece, (x, y) = make(rng), places[rng.integers(len(places))]
        yaw = rng.integers(4) * math.pi / 2 if rng.random() < 0.6 else rng.uniform(0, math.tau)
        if rng.random() < at_a_wall:
            x, y, yaw = _against_a_wall(field, x, y, -min(box[0] - box[3] for box in piece))
        boxes = as_boxes(piece, x, y, yaw)
        columns, rows = (boxes[:, :2] / walls.resolution).astype(int).T
        if taken[rows.clip(0, len(taken) - 1), columns.clip(0, taken.shape[1] - 1)].all():
            _fill(taken, boxes, walls.resolution)
            pieces.append(boxes)
    for x, y in places[rng.integers(len(places), size=round(area * rng.uniform(*_RUGS)))]:
        pieces.append(as_boxes(rug(rng), x, y, rng.integers(2) * math.pi / 2))
    return np.concatenate(pieces)


def _against_a_wall(field: Field, x: float, y: float, back: float) -> tuple[float, float, float]:
    """Return the pose at the wall that is nearest to a place, for a piece that is `back` deep."""
    away = clearance(field, x, y)
    dx, dy = clearance(field, x + 0.02, y) - away, clearance(field, x, y + 0.02) - away
    yaw = round(math.atan2(dy, dx) / (math.pi / 2)) * math.pi / 2
    shift = back + 0.005 - away
    return x + shift * math.cos(yaw), y + shift * math.sin(yaw), yaw


def _fill(free: Array, boxes: Array, resolution: float) -> None:
    """Mark the cells under the boxes as not free."""
    corners = outlines(boxes[:, :6])[::4].reshape(-1, 4, 2)
    cells = corners / resolution - 0.5
    for polygon in np.rint(cells * 2**_SHIFT).astype(np.int32):
        cv2.fillConvexPoly(free, polygon, (0,), shift=_SHIFT)
