"""Where in a building a robot can stand, and which of those places it can drive between."""

from __future__ import annotations

import functools
import math

import cv2
import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.floor import Field, distances, planning_field, to_cells, to_world
from ros_ppo.navigation.maps import FREE, Map
from ros_ppo.spec import Array

_WIDEST_ENTRANCE = 2.5  # Metres.
_SMALLEST_BUILDING = 10.0  # Square metres.


@functools.lru_cache(maxsize=3)
def places_in(building: Map, radius: float, clearance: float, indoors: bool) -> Places:
    return Places(planning_field(_indoors(building) if indoors else building), radius, clearance)


def _indoors(building: Map) -> Map:
    """Return the map without the free margin that a drawn plan has round its building."""
    left, bottom, width, height = cv2.boundingRect(building.free.view(np.uint8))
    box = np.s_[bottom : bottom + height, left : left + width]
    free, walls = building.free[box], np.pad(building.occupancy > FREE, 1)[bottom:, left:]
    walls = walls[: height + 2, : width + 2]
    open_edges = [np.rot90(free, k)[0] & ~np.rot90(walls, k)[0, 1:-1] for k in range(4)]
    if np.concatenate(open_edges).mean() < 0.5:
        return building
    # The outdoors is all that a disc too wide for any entrance can cover, coming from outside.
    reach = math.ceil(_WIDEST_ENTRANCE / 2 / building.resolution)
    fits = distances(np.pad(free, reach + 1, constant_values=True)) > reach
    labels = cv2.connectedComponents(fits.view(np.uint8))[1]
    inside = distances(labels != labels[0, 0]) > reach + 1
    floor = np.zeros_like(building.free)
    floor[box] = free & inside[reach + 1 :, reach + 1 :][:height, :width]
    areas = cv2.connectedComponentsWithStats(floor.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    if areas.max(initial=0) * building.resolution**2 < _SMALLEST_BUILDING:
        return building
    return Map.of_floor(floor, building.resolution, building.origin)


class Places:
    """A region is a set of places that the robot can drive between."""

    def __init__(self, field: Field, radius: float, clearance: float) -> None:
        """A robot needs `radius` to pass. Places have `clearance` metres more, where any have."""
        self._field, self._radius, self._clearance = field, radius, clearance
        count, self._labels, self._boxes, _ = cv2.connectedComponentsWithStats(
            (field.metres >= radius).view(np.uint8)
        )
        if count < 2:
            raise RosPpoError(
                f"a robot of radius {radius:.3g} m fits nowhere in the map: check its resolution"
            )
        self._cells = dict[int, Array]()
        self.areas = np.append(0, self._boxes[1:, cv2.CC_STAT_AREA]) * field.cell**2
        self.regions = np.flatnonzero(self.areas >= 0.1 * self.areas.max())
        """The regions that are larger than a closet, or than the hollow inside of a shelf."""
        self.floor_area = np.count_nonzero(field.metres > 0) * field.cell**2

    @functools.cached_property
    def reachable_share(self) -> float:
        """The share of the floor that the robot can reach from the largest region."""
        cut_off = self._unreachable(int(self.areas.argmax()), np.s_[:, :])
        return float(1 - np.count_nonzero(cut_off) * self._field.cell**2 / self.floor_area)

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

    def outline(self, region: int, *, whole: bool) -> dict[str, list]:
        """Return the floor round a region, or the `whole` floor, as polygons in JSON."""
        left, bottom, width, height = self._boxes[region, :4]
        pad = max(self._labels.shape) if whole else math.ceil(self._radius / self._field.cell) + 3
        low = max(left - pad, 0), max(bottom - pad, 0)
        box = np.s_[low[1] : bottom + height + pad, low[0] : left + width + pad]

        def polygons(mask: Array) -> list:
            edges = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            corners = (cv2.approxPolyDP(edge, 0.8, True)[:, 0] for edge in edges)
            return [to_world(self._field, each + low + 0.5).round(2).tolist() for each in corners]

        floor, cut_off = self._field.metres[box] > 0, self._unreachable(region, box)
        return {"floor": polygons(floor), "unreachable": polygons(cut_off)}

    def draw(self, rng: np.random.Generator, region: int, count: int) -> Array:
        """Return `[count, 2]` places, spread evenly over a region."""
        if region not in self._cells:
            left, bottom, width, height = self._boxes[region, :4]
            box = np.s_[bottom : bottom + height, left : left + width]
            inside = self._labels[box] == region
            roomy = inside & (self._field.metres[box] >= self._radius + self._clearance)
            found = np.argwhere(roomy if roomy.any() else inside)[:, ::-1] + (left, bottom)
            self._cells[region] = found.astype(np.int32)
        cells = self._cells[region]
        return to_world(self._field, cells[rng.integers(len(cells), size=count)] + 0.5)

    def _unreachable(self, region: int, box: tuple[slice, slice]) -> Array:
        reach = self._radius / self._field.cell + 1.75  # Up to the walls, but not through them.
        return (self._field.metres[box] > 0) & (distances(self._labels[box] != region) > reach)
