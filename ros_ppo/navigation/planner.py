"""Finds a way across a floor for a round robot: A*, then pulled taut."""

from __future__ import annotations

import heapq
import math

import numpy as np
from numba import njit

from ros_ppo.navigation.floor import CELL, Field, to_cells, to_world
from ros_ppo.spec import Array

SPACING = 0.1  # Metres between the points of a path, at most.
MARGIN = 0.35  # Metres beyond its radius that a robot likes to keep from everything.
OPEN_SIDE = 80.0  # Metres across the square in which a robot with no map plans.
NOTHING = np.zeros((0, 2))
_SQUEEZE = 4.0  # A metre that grazes a wall costs this many metres more.
_ESCAPE = 0.3  # How far beyond its radius a robot may be from where it fits.
_GREED = 1.05  # Overrating what is left spares the search the many ways that are equally long.


class Planner:
    """Plans on a field with cells of `CELL`, or with none on an open floor."""

    def __init__(self, field: Field | None, radius: float) -> None:
        self.radius, self._open = max(radius, CELL), field is None
        if field is None:
            side = round(OPEN_SIDE / CELL)
            field = Field(np.full((side, side), np.inf, np.float32), 0.0, 0.0, 1.0, 0.0, CELL)
        self._field, self._metres = field, field.metres.copy()
        self._costs = np.zeros(field.metres.size, np.float32)
        self._steps = np.zeros(field.metres.size, np.int8)

    def path(
        self,
        start: Array,
        goal: Array,
        obstacles: Array = NOTHING,
        *,
        tolerance: float = CELL,
        margin: float = MARGIN,
        limit: float = math.inf,
    ) -> Array | None:
        """Return `[points, 2]` from the start to the goal, or None where there is no way.

        It keeps clear of `obstacles[points, 2]`. The robot must fit within `tolerance` of the
        goal. A `margin` of 0 gives the shortest way. Ways that cost over `limit` are not tried.
        """
        field = self._field
        if self._open:
            x, y = (np.round((start + goal) / 2 / CELL) * CELL - OPEN_SIDE / 2).tolist()
            field = field._replace(x=x, y=y)
        reach = self.radius + margin
        _stamp(field, self._metres, obstacles, reach, False)
        ends = np.array([to_cells(field, *start), to_cells(field, *goal)])
        corners = _search(
            self._metres, self._costs, self._steps, ends, self.radius, margin, tolerance, limit
        )
        _stamp(field, self._metres, obstacles, reach, True)
        if not len(corners):
            return None
        return evenly(np.vstack([start, to_world(field, corners), goal]))


@njit(cache=True, nogil=True)
def lengths(points: Array) -> Array:
    """Return the metres along a path to each of its points."""
    along = np.zeros(len(points))
    for i in range(1, len(points)):
        step = math.hypot(points[i, 0] - points[i - 1, 0], points[i, 1] - points[i - 1, 1])
        along[i] = along[i - 1] + step
    return along


def evenly(points: Array) -> Array:
    """Return the same path as two or more points, evenly spaced."""
    along = lengths(points)
    marks = np.linspace(0, along[-1], max(math.ceil(along[-1] / SPACING), 1) + 1)
    return np.column_stack([np.interp(marks, along, axis) for axis in points.T])


@njit(cache=True, nogil=True)
def _stamp(field: Field, metres: Array, points: Array, reach: float, undo: bool) -> None:
    cells = reach / CELL + 1
    for i in range(len(points)):
        u, v = to_cells(field, points[i, 0], points[i, 1])
        for row in range(max(int(v - cells), 0), min(int(v + cells) + 1, metres.shape[0])):
            for column in range(max(int(u - cells), 0), min(int(u + cells) + 1, metres.shape[1])):
                if undo:
                    metres[row, column] = field.metres[row, column]
                else:
                    away = CELL * math.sqrt((column + 0.5 - u) ** 2 + (row + 0.5 - v) ** 2)
                    metres[row, column] = min(metres[row, column], away)


@njit(cache=True, nogil=True, inline="always")
def _toll(metres: float, radius: float, margin: float) -> float:
    if metres >= radius + margin:
        return 1.0
    if metres < radius:
        return 2 + _SQUEEZE
    return 1 + _SQUEEZE * (1 - (metres - radius) / margin) ** 2


@njit(cache=True, nogil=True)
def _search(
    metres: Array,
    costs: Array,
    steps: Array,
    ends: Array,
    radius: float,
    margin: float,
    tolerance: float,
    limit: float,
) -> Array:
    """Return the corners of the way, in cells. `costs` and `steps` are all 0 before and after.

    `steps` holds from which neighbour a cell was reached, negated once that is final.
    """
    rows, columns = metres.shape
    for u, v in ((ends[0, 0], ends[0, 1]), (ends[1, 0], ends[1, 1])):
        if not (1 <= u < columns - 1 and 1 <= v < rows - 1):
            return np.zeros((0, 2))
    u0, v0, u1, v1 = int(ends[0, 0]), int(ends[0, 1]), int(ends[1, 0]), int(ends[1, 1])
    # The way ends at the goal or, if the robot does not fit there, as near to it as it does.
    slack = max(radius - metres[v1, u1], 0.0)
    slack = min(slack * 1.5 + CELL, tolerance) / CELL if slack else 0.0
    escape = (radius + _ESCAPE) / CELL
    first, last = v0 * columns + u0, -1
    steps[first] = 5
    heap, touched = [first], [first]
    while heap:
        entry = heapq.heappop(heap)
        cell = entry & 0xFFFFFFF
        if steps[cell] < 0:
            continue
        if (entry >> 28) * CELL / 64 > limit:
            break
        steps[cell] = -steps[cell]
        v, u = divmod(cell, columns)
        here = metres[v, u]
        if (u - u1) ** 2 + (v - v1) ** 2 <= slack**2 and (here >= radius or cell == first):
            last = cell
            break
        if not (0 < u < columns - 1 and 0 < v < rows - 1):
            continue
        # A robot that starts too near something may only move away from it.
        escaping = here < radius and (u - u0) ** 2 + (v - v0) ** 2 < escape**2
        for step in range(9):
            du, dv = step % 3 - 1, step // 3 - 1
            other, there = cell + dv * columns + du, metres[v + dv, u + du]
            if steps[other] < 0 or (there < radius and not (escaping and there >= here)):
                continue
            cost = costs[cell] + _toll(there, radius, margin) * (1.41421 if du and dv else 1.0)
            if steps[other] == 0:
                touched.append(other)
            elif cost >= costs[other] - 1e-3:
                continue
            costs[other], steps[other] = cost, step + 1
            across, up = abs(u + du - u1), abs(v + dv - v1)
            left = max(across, up) + 0.41421 * min(across, up)
            heapq.heappush(heap, int((cost + _GREED * left) * 64) << 28 | other)
    way = [last]
    while last >= 0 and way[-1] != first:
        step = -steps[way[-1]] - 1
        way.append(way[-1] - (step // 3 - 1) * columns - (step % 3 - 1))
    cells = np.empty((len(way) if last >= 0 else 0, 2))
    for i in range(len(cells)):
        cells[i, 1], cells[i, 0] = divmod(way[len(way) - 1 - i], columns)
    for cell in touched:
        costs[cell], steps[cell] = 0, 0
    if last < 0:
        return cells
    return _taut(metres, cells + 0.5, radius, margin)


@njit(cache=True, nogil=True)
def _taut(metres: Array, cells: Array, radius: float, margin: float) -> Array:
    """Replace each run of cells by a straight line, where that costs no more."""
    spent = np.zeros(len(cells))
    for i in range(1, len(cells)):
        spent[i] = spent[i - 1] + _line_cost(metres, cells, i - 1, i, radius, margin)
    corners, count, at = np.empty_like(cells), 0, 0
    while True:
        corners[count, 0], corners[count, 1] = cells[at, 0], cells[at, 1]
        count += 1
        if at == len(cells) - 1:
            return corners[:count]
        best, to = at + 1, at + 1
        while to < len(cells) - 1 and to - best < 20 + (best - at) // 2:
            to = min(to + 1 + (to - at) // 8, len(cells) - 1)
            if _line_cost(metres, cells, at, to, radius, margin) <= spent[to] - spent[at] + 0.1:
                best = to
        at = best


@njit(cache=True, nogil=True)
def _line_cost(metres: Array, cells: Array, a: int, b: int, radius: float, margin: float) -> float:
    du, dv = cells[b, 0] - cells[a, 0], cells[b, 1] - cells[a, 1]
    count, total = int(max(abs(du), abs(dv))), 0.0
    for i in range(1, count + 1):
        there = metres[int(cells[a, 1] + dv * i / count), int(cells[a, 0] + du * i / count)]
        if there < radius and b > a + 1:
            return math.inf
        total += _toll(there, radius, margin)
    return total * math.hypot(du, dv) / count
