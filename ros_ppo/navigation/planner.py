"""Finds a path across a floor for a round robot."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.navigation.floor import CELL, Field, to_cells, to_world
from ros_ppo.spec import Array

SPACING = 0.1  # Metres between the points of a path, at most.
OPEN_SIDE = 80.0  # Metres across the square in which a robot with no map plans.
MARGIN = 0.25  # Metres beyond its radius that a robot prefers to keep from everything.
LEAST_GAP = 0.04  # Metres beside the body. With less, a policy stands before the gap.
TIGHT = 0.07  # A robot with fewer metres than this beside it may touch.
_MARGIN_COST, _TIGHT_COST = 3.0, 40.0  # Extra cost of a metre with none of each left.
_ESCAPE = 0.3  # Metres beyond its radius that a robot may start from where it fits.
_HEURISTIC_WEIGHT = 1.05  # Above 1, the search skips the many paths that are equally long.
_BLOCK = 4  # Cells across a block.
_OPEN = 0.31  # A block is open with these metres to spare at its centre: more than a jump's length.
_BUCKETS, _BUCKETS_A_CELL = 1024, 8


class Planner(NamedTuple):
    """A tuple, so that compiled code can take it. It serves one thread at a time."""

    field: Field
    mapped: bool
    radius: float
    tolerance: float
    """The robot must fit within this many metres of a goal."""
    metres: Array
    """The field's clearances, lowered round the obstacles during a search."""
    costs: Array

    @classmethod
    def on(cls, field: Field | None, radius: float, tolerance: float) -> Planner:
        """Plan on a field with cells of `CELL` or, with no field, on an open floor."""
        side = round(OPEN_SIDE / CELL)
        floor = field or Field(np.full((side, side), side, np.float32), 0.0, 0.0, 1.0, 0.0, CELL)
        memory = floor.metres.copy(), np.zeros(floor.metres.shape, np.float32)
        return cls(floor, bool(field), float(max(radius, CELL)), max(tolerance, CELL), *memory)

    def path(self, start: Array, goal: Array, limit: float = math.inf) -> Array | None:
        """Return `[points, 2]` across the map, or None if all paths cost over `limit` metres."""
        path = find_path(self, (start, goal), np.zeros((0, 2)), self.radius, MARGIN, float(limit))
        return path if len(path) else None

    def shortest(
        self, start: Array, goal: Array, obstacles: Array, radius: float, limit: float = math.inf
    ) -> float:
        """Return the least metres in which a disc gets past the obstacles, or infinity."""
        path = find_path(self, (start, goal), obstacles, float(radius), 0.0, float(limit))
        return float(lengths(path)[-1]) if len(path) else math.inf

    @contextlib.contextmanager
    def among(self, obstacles: Array, reach: float, start: Array, goal: Array) -> Iterator[Field]:
        """Yield the field of a trip with the obstacles in it, exact up to `reach` of them."""
        field = _field_of(self, start, goal)
        _inflate(field, self.metres, obstacles, reach, False)
        try:
            yield field._replace(metres=self.metres)
        finally:
            _inflate(field, self.metres, obstacles, reach, True)


@compiled
def lengths(points: Array) -> Array:
    """Return the metres along a path to each of its points."""
    along = np.zeros(len(points))
    for i in range(1, len(points)):
        step = math.hypot(points[i, 0] - points[i - 1, 0], points[i, 1] - points[i - 1, 1])
        along[i] = along[i - 1] + step
    return along


@compiled
def evenly(points: Array) -> Array:
    """Return the same path as two or more points, evenly spaced."""
    along = lengths(points)
    even, i = np.empty((max(math.ceil(along[-1] / SPACING), 1) + 1, 2)), 0
    for k in range(len(even)):
        mark = along[-1] * k / (len(even) - 1)
        while i < len(points) - 2 and along[i + 1] < mark:
            i += 1
        j = min(i + 1, len(points) - 1)
        share = (mark - along[i]) / max(along[j] - along[i], 1e-12)
        for axis in range(2):
            even[k, axis] = points[i, axis] + share * (points[j, axis] - points[i, axis])
    return even


@compiled
def find_path(
    planner: Planner, trip: tuple, obstacles: Array, radius: float, margin: float, limit: float
) -> Array:
    """Return `[points, 2]` from the trip's start to its goal, or no points.

    The path keeps `radius` from walls and `obstacles[points, 2]`, and `margin` more where it can.
    """
    (start, goal), metres = trip, planner.metres
    field = _field_of(planner, start, goal)
    ends = np.array((to_cells(field, start[0], start[1]), to_cells(field, goal[0], goal[1])))
    _inflate(field, metres, obstacles, radius + _OPEN, False)
    robot = radius, margin, planner.tolerance
    nearby = min(3 * math.hypot(goal[0] - start[0], goal[1] - start[1]) + 30, limit)
    cells, cut_short = _search(metres, planner.costs, ends, robot, nearby)
    # Before searching a whole map, check from the goal's side that the goal is not shut in.
    if cut_short and planner.mapped and nearby < limit:
        back, cut_short = _search(metres, planner.costs, ends[::-1].copy(), robot, nearby)
        if cut_short or len(back):
            cells, _ = _search(metres, planner.costs, ends, robot, limit)
    cells = _shortcut(metres, cells, radius, margin)
    _inflate(field, metres, obstacles, radius + _OPEN, True)
    if not len(cells):
        return cells
    # The true ends replace the cells that they lie in.
    beyond = len(cells) < 2 or np.abs(cells[-1] - ends[1]).max() > 0.5
    points = to_world(field, np.concatenate((cells, ends[1:])) if beyond else cells)
    for axis in range(2):
        points[0, axis], points[-1, axis] = start[axis], goal[axis]
    return evenly(points)


@compiled
def _field_of(planner: Planner, start: Array, goal: Array) -> Field:
    """With no map, the open floor is centred on the trip."""
    if planner.mapped:
        return planner.field
    x = np.rint((start[0] + goal[0]) / 2 / CELL) * CELL - OPEN_SIDE / 2
    y = np.rint((start[1] + goal[1]) / 2 / CELL) * CELL - OPEN_SIDE / 2
    return Field(planner.field.metres, x, y, 1.0, 0.0, CELL)


@compiled
def _inflate(field: Field, metres: Array, points: Array, reach: float, undo: bool) -> None:
    """Lower the clearances within `reach` of some points, or restore them."""
    cells, mapped = reach / CELL, field.metres
    for i in range(len(points)):
        u, v = to_cells(field, points[i, 0], points[i, 1])
        left, right = max(int(u - cells), 0), min(int(u + cells) + 1, metres.shape[1])
        for row in range(max(int(v - cells), 0), min(int(v + cells) + 1, metres.shape[0])):
            across, up = np.float32(left + 0.5 - u), np.float32(row + 0.5 - v)
            for k in range(right - left):
                column = np.uint64(left + k)  # With an unsigned index, the loop is vectorised.
                if undo:
                    metres[row, column] = mapped[row, column]
                else:
                    away = np.float32(CELL) * np.sqrt((across + np.float32(k)) ** 2 + up * up)
                    metres[row, column] = min(metres[row, column], away)


@inlined
def cost_near(metres: float, radius: float, margin: float) -> float:
    """Return the cost of a unit of length, at a place that is `metres` from the nearest wall."""
    if metres >= radius + margin or not margin:
        return 1.0
    spare = max(metres - radius, 0.0)
    return 1 + _MARGIN_COST * (1 - spare / margin) ** 2 + _TIGHT_COST * max(1 - spare / TIGHT, 0.0)


@inlined
def _octile(du: int, dv: int) -> float:
    return max(abs(du), abs(dv)) + 0.41421 * min(abs(du), abs(dv))


@compiled
def _search(
    metres: Array, costs: Array, ends: Array, robot: tuple[float, float, float], limit: float
) -> tuple[Array, bool]:
    """A*. Return the cells between the `ends` or none, and whether `limit` metres cut it short.

    `robot` is its radius, margin and tolerance at the goal. A block of open floor is one node, at
    its centre, so only cells near walls are searched one by one. `costs` is working memory, all 0
    before and after: it holds each node's cost, negated when that is final.
    """
    (radius, margin, tolerance), (rows, columns) = robot, metres.shape
    for end in ends:
        if not (0 <= end[0] < columns and 0 <= end[1] < rows):
            return np.zeros((0, 2)), False
    u0, v0, u1, v1 = int(ends[0, 0]), int(ends[0, 1]), int(ends[1, 0]), int(ends[1, 1])
    # The path ends at the goal or, if the robot does not fit there, as near to it as it fits.
    slack = max(radius - metres[v1, u1], 0.0)
    slack = min(slack * 1.5 + CELL, tolerance) / CELL if slack else 0.0
    # The open list is a ring of buckets. An entry is a node, its parent entry and the next entry.
    entries = [(np.int32(u0), np.int32(v0), np.int32(-1), np.int32(-1))]
    heads, waiting, last = np.full(_BUCKETS, -1, np.int32), 1, -1
    bucket = int(_HEURISTIC_WEIGHT * _octile(u1 - u0, v1 - v0) * _BUCKETS_A_CELL)
    heads[bucket % _BUCKETS], costs[v0, u0] = 0, 1
    while waiting and bucket * CELL <= limit * _BUCKETS_A_CELL:
        entry = heads[bucket % _BUCKETS]
        if entry < 0:
            bucket += 1
            continue
        u, v, _, heads[bucket % _BUCKETS] = entries[entry]
        waiting, spent = waiting - 1, costs[v, u]
        if spent < 0:
            continue
        costs[v, u], here = -spent, metres[v, u]
        if (u - u1) ** 2 + (v - v1) ** 2 <= slack**2 and (here >= radius or entry == 0):
            last = entry
            break
        # A robot that starts too near something may only move away from it.
        escaping = here < radius and math.hypot(u - u0, v - v0) * CELL < radius + _ESCAPE
        jumps = here >= radius + _OPEN and u % _BLOCK == v % _BLOCK == _BLOCK // 2
        stride = _BLOCK if jumps and max(abs(u - u1), abs(v - v1)) >= _BLOCK else 1
        for du, dv in ((1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (0, 1), (-1, 0), (0, -1)):
            x, y = u + du * stride, v + dv * stride
            if not (0 <= x < columns and 0 <= y < rows) or costs[y, x] < 0:
                continue
            there = metres[y, x]
            if there < radius and not (escaping and there >= here):
                continue
            if there > radius + TIGHT and max(abs(x - u1), abs(y - v1)) >= _BLOCK:
                centre_x = min(x - x % _BLOCK + _BLOCK // 2, columns - 1)
                centre_y = min(y - y % _BLOCK + _BLOCK // 2, rows - 1)
                if metres[centre_y, centre_x] >= radius + _OPEN:
                    x, y, there = centre_x, centre_y, metres[centre_y, centre_x]
            cost = spent + cost_near(there, radius, margin) * _octile(x - u, y - v)
            if costs[y, x] and cost >= costs[y, x] - 1e-3:
                continue
            costs[y, x] = cost
            rank = int((cost - 1 + _HEURISTIC_WEIGHT * _octile(x - u1, y - v1)) * _BUCKETS_A_CELL)
            slot = min(max(rank, bucket), bucket + _BUCKETS - 1) % _BUCKETS
            entries.append((np.int32(x), np.int32(y), np.int32(entry), heads[slot]))
            heads[slot], waiting = len(entries) - 1, waiting + 1
    cells, count = np.empty((len(entries), 2)), len(entries)
    while last >= 0:
        count -= 1
        u, v, parent, _ = entries[last]
        cells[count, 0], cells[count, 1], last = u + 0.5, v + 0.5, int(parent)
    for u, v, _, _ in entries:
        costs[v, u] = 0
    return cells[count:], waiting > 0 and count == len(entries)


@compiled
def _shortcut(metres: Array, cells: Array, radius: float, margin: float) -> Array:
    """Replace each run of cells by a straight line, where that costs no more."""
    spent = np.zeros(len(cells))
    for i in range(1, len(cells)):
        spent[i] = spent[i - 1] + _line_cost(metres, cells, i - 1, i, radius, margin)
    corners, count, at = cells.copy(), 1, 0
    while at < len(cells) - 1:
        best = to = at + 1
        while to < len(cells) - 1 and to - best < 20 + (best - at) // 2:
            to = min(to + 1 + (to - at) // 8, len(cells) - 1)
            if _line_cost(metres, cells, at, to, radius, margin) <= spent[to] - spent[at] + 0.1:
                best = to
        corners[count, 0], corners[count, 1] = cells[best, 0], cells[best, 1]
        count, at = count + 1, best
    return corners[:count]


@inlined
def _line_cost(metres: Array, cells: Array, a: int, b: int, radius: float, margin: float) -> float:
    du, dv = cells[b, 0] - cells[a, 0], cells[b, 1] - cells[a, 1]
    count, total = int(max(abs(du), abs(dv))), 0.0
    du, dv = du / count, dv / count
    for i in range(1, count + 1):
        there = metres[int(cells[a, 1] + dv * i), int(cells[a, 0] + du * i)]
        if there < radius and b > a + 1:
            return math.inf
        total += cost_near(there, radius, margin)
    return total * math.sqrt(du * du + dv * dv)
