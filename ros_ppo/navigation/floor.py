"""A map as a distance field: how far each place is from the nearest wall."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.maps import Map
from ros_ppo.spec import Array

CELL = 0.05  # Metres. Routes are planned on cells of this size, whatever the map's resolution.
MAX_CELLS = 64_000_000


class Field(NamedTuple):
    """Metres from each cell's centre to the nearest wall's face, negative inside a wall."""

    metres: Array
    x: float
    y: float
    cos: float
    sin: float
    cell: float


NO_FIELD = Field(np.zeros((0, 0), np.float32), 0.0, 0.0, 1.0, 0.0, CELL)


def distances(mask: Array) -> Array:
    """Return the distance in cells from each cell to the nearest one that is False."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


@functools.lru_cache(maxsize=3)
def distance_field(building: Map) -> Field:
    """Return the field of the floor's bounding box, with a solid border, in cells up to `CELL`."""
    left, bottom, width, height = cv2.boundingRect(building.free.view(np.uint8))
    if width * height * (building.resolution / CELL) ** 2 > MAX_CELLS:
        raise RosPpoError(
            f"the map's floor spans {width * building.resolution:.0f} x "
            f"{height * building.resolution:.0f} m, and the limit is {MAX_CELLS * CELL**2:,.0f} m²"
        )
    split = max(1, round(building.resolution / CELL))
    cell = building.resolution / split
    free = building.free[bottom : bottom + height, left : left + width]
    free = np.pad(free.repeat(split, 0).repeat(split, 1), 2)
    metres = distances(free)
    metres -= 0.5
    metres *= cell
    x, y = building.to_world(np.array([left, bottom]) - 2 / split).tolist()
    return Field(
        metres, x, y, math.cos(building.origin[2]), math.sin(building.origin[2]), float(cell)
    )


@functools.lru_cache(maxsize=3)
def planning_field(building: Map) -> Field:
    """Return the field in cells of `CELL`, again with a solid border."""
    field = distance_field(building)
    scale = field.cell / CELL
    shape = np.ceil(np.multiply(field.metres.shape, scale)).astype(int) + 2
    shift = scale / 2 + 0.5
    metres = cv2.warpAffine(
        field.metres,
        np.array([[scale, 0, shift], [0, scale, shift]]),
        (int(shape[1]), int(shape[0])),
        borderMode=cv2.BORDER_REPLICATE,
    )
    x, y = field.x - CELL * (field.cos - field.sin), field.y - CELL * (field.sin + field.cos)
    return Field(metres, x, y, field.cos, field.sin, CELL)


@compiled
def to_world(field: Field, cells: Array) -> Array:
    points = np.empty(cells.shape)
    for i in range(len(cells)):
        u, v = cells[i, 0] * field.cell, cells[i, 1] * field.cell
        points[i, 0] = field.x + u * field.cos - v * field.sin
        points[i, 1] = field.y + u * field.sin + v * field.cos
    return points


@inlined
def to_cells(field: Field, x: float, y: float) -> tuple[float, float]:
    x, y = (x - field.x) / field.cell, (y - field.y) / field.cell
    return x * field.cos + y * field.sin, y * field.cos - x * field.sin


@inlined
def clearance(field: Field, x: float, y: float) -> float:
    """Return the metres from a point to the nearest wall. Beyond the map all is wall."""
    u, v = to_cells(field, x, y)
    u, v, metres = u - 0.5, v - 0.5, field.metres
    if not (0 <= u < metres.shape[1] - 1 and 0 <= v < metres.shape[0] - 1):
        return -field.cell
    column, row = int(u), int(v)
    u, v = u - column, v - row
    below = metres[row, column] * (1 - u) + metres[row, column + 1] * u
    above = metres[row + 1, column] * (1 - u) + metres[row + 1, column + 1] * u
    return below * (1 - v) + above * v
