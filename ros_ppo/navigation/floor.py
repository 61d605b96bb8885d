"""A map as a distance field: how far each place is from the nearest wall."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import cv2
import numpy as np

from ros_ppo.compiled import inlined
from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.maps import Map
from ros_ppo.spec import Array

CELL = 0.05  # Metres. Routes are planned on cells of this size, whatever the map's.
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
    metres: Array = cv2.distanceTransform(free.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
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


def to_world(field: Field, cells: Array) -> Array:
    axes = np.array([[field.cos, field.sin], [-field.sin, field.cos]])
    return cells * field.cell @ axes + (field.x, field.y)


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


class Places:
    """Where in a building a robot can stand, grouped by the regions that it can drive between."""

    def __init__(self, field: Field, radius: float, berth: float) -> None:
        """A robot needs `radius` to pass. Places have `berth` metres more, where any have."""
        self._field, self._radius = field, radius
        count, self._labels, stats, _ = cv2.connectedComponentsWithStats(
            (field.metres >= radius).view(np.uint8)
        )
        if count < 2:
            raise RosPpoError(
                f"a robot of radius {radius:.3g} m fits nowhere in the map: check its resolution"
            )
        self._boxes, self._cells = stats, dict[int, Array]()
        self._roomy = field.metres >= radius + berth
        areas = stats[:, cv2.CC_STAT_AREA].astype(float)
        areas[0] = 0
        self._drop_outdoors(areas, radius)
        self.regions = np.flatnonzero(areas >= 0.1 * areas.max())
        """Those that are more than a closet, or the hollow inside of a shelf."""
        self.areas = areas * field.cell**2

    def _drop_outdoors(self, areas: Array, radius: float) -> None:
        """A drawn plan is white outside too. That region has the image's corners, and a hole."""
        inset = min(math.ceil(radius / self._field.cell) + 4, min(self._labels.shape) - 1)
        corners = self._labels[np.ix_([inset, -1 - inset], [inset, -1 - inset])]
        around = corners[0, 0]
        if (corners == around).all():
            others = np.delete(areas, around)
            if others.max() >= 0.1 * areas[around]:
                areas[around] = 0

    def region(self, point: Array) -> int:
        """Return the region at a point or, if it is beside a wall, the nearest. 0 is none."""
        u, v = to_cells(self._field, *point[:2])
        rows, columns = self._labels.shape
        if not (0 <= u < columns and 0 <= v < rows):
            return 0
        if here := self._labels[int(v), int(u)]:
            return int(here)
        reach = round(1.0 / self._field.cell)
        low = max(int(v) - reach, 0), max(int(u) - reach, 0)
        near = np.argwhere(self._labels[low[0] : int(v) + reach, low[1] : int(u) + reach]) + low
        if not len(near):
            return 0
        return int(self._labels[tuple(near[np.hypot(*(near + 0.5 - (v, u)).T).argmin()])])

    def outline(self, region: int) -> list[Array]:
        """Return the edges of the floor in and around a region, as polygons of `[points, 2]`."""
        left, bottom, width, height = self._boxes[region, :4]
        pad = math.ceil(self._radius / self._field.cell) + 3
        low = max(left - pad, 0), max(bottom - pad, 0)
        box = self._field.metres[low[1] : bottom + height + pad, low[0] : left + width + pad]
        floor = (box > 0).view(np.uint8)
        edges, _ = cv2.findContours(floor, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        corners = (cv2.approxPolyDP(edge, 0.8, True)[:, 0] for edge in edges)
        return [to_world(self._field, each + low + 0.5) for each in corners]

    def draw(self, rng: np.random.Generator, region: int, count: int) -> Array:
        """Return `[count, 2]` places, spread evenly over a region."""
        if region not in self._cells:
            left, bottom, width, height = self._boxes[region, :4]
            box = np.s_[bottom : bottom + height, left : left + width]
            inside = self._labels[box] == region
            roomy = inside & self._roomy[box]
            found = np.argwhere(roomy if roomy.any() else inside)[:, ::-1] + (left, bottom)
            self._cells[region] = found.astype(np.int32)
        cells = self._cells[region]
        return to_world(self._field, cells[rng.integers(len(cells), size=count)] + 0.5)
