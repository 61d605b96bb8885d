"""A* on a grid of clearances, and pulling its result taut. Lengths here are in cells."""

from __future__ import annotations

import heapq
import math

import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.spec import Array

BLOCK = 4  # Cells across a cell of the coarse grid.
_SQUEEZE = 3.0  # A metre with none of the margin left costs this many metres more.
_TIGHT, _GRAZE = 0.07, 40.0  # And up to this many, where less than so many metres are left.
_ESCAPE = 0.3  # Metres beyond its radius that a robot may be from where it fits.
_GREED = 1.05  # Overrating what is left spares the search the many ways that are equally long.


@inlined
def _toll(metres: float, radius: float, margin: float) -> float:
    if metres >= radius + margin or not margin:
        return 1.0
    spare = max(metres - radius, 0.0)
    return 1 + _SQUEEZE * (1 - spare / margin) ** 2 + _GRAZE * max(1 - spare / _TIGHT, 0.0)


@compiled
def search(
    metres: Array,
    cell_size: float,
    scratch: tuple[Array, Array, Array],
    ends: Array,
    robot: tuple[float, float, float],
    limit: float,
    confined: bool,
) -> Array:
    """Return the centres of the cells from `ends[0]` to `ends[1]`, or none where there is no way.

    `robot` is its radius, margin and tolerance at the goal. The way costs up to `limit` metres
    and, if `confined`, keeps to the blocks marked in the lane. The rest of the scratch is all 0
    before and after: each cell's cost, and from which side it was reached, negated once final.
    """
    (costs, steps, lane), (radius, margin, tolerance) = scratch, robot
    rows, columns = metres.shape
    for u, v in ((ends[0, 0], ends[0, 1]), (ends[1, 0], ends[1, 1])):
        if not (0 <= u < columns and 0 <= v < rows):
            return np.zeros((0, 2))
    u0, v0, u1, v1 = int(ends[0, 0]), int(ends[0, 1]), int(ends[1, 0]), int(ends[1, 1])
    # The way ends at the goal or, if the robot does not fit there, as near to it as it does.
    slack = max(radius - metres[v1, u1], 0.0)
    slack = min(slack * 1.5 + cell_size, tolerance) / cell_size if slack else 0.0
    escape = (radius + _ESCAPE) / cell_size
    first, last = v0 * columns + u0, -1
    steps[first] = 5
    heap, touched = [first], [first]
    while heap:
        entry = heapq.heappop(heap)
        cell = entry & 0xFFFFFFF
        if steps[cell] < 0:
            continue
        if (entry >> 28) * cell_size / 64 > limit:
            break
        steps[cell] = -steps[cell]
        v, u = divmod(cell, columns)
        here = metres[v, u]
        if (u - u1) ** 2 + (v - v1) ** 2 <= slack**2 and (here >= radius or cell == first):
            last = cell
            break
        # A robot that starts too near something may only move away from it.
        escaping = here < radius and (u - u0) ** 2 + (v - v0) ** 2 < escape**2
        for step in range(9):
            du, dv = step % 3 - 1, step // 3 - 1
            if not (0 <= u + du < columns and 0 <= v + dv < rows):
                continue
            other, there = cell + dv * columns + du, metres[v + dv, u + du]
            if steps[other] < 0 or (there < radius and not (escaping and there >= here)):
                continue
            if confined and not lane[(v + dv) // BLOCK, (u + du) // BLOCK]:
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
    return cells + 0.5


@compiled
def tight(metres: Array, cells: Array, radius: float) -> bool:
    """Return whether a way goes through a gap with little to spare. Its ends do not count."""
    for i in range(BLOCK, len(cells) - BLOCK):
        if metres[int(cells[i, 1]), int(cells[i, 0])] < radius + _TIGHT:
            return True
    return False


@compiled
def taut(metres: Array, cells: Array, radius: float, margin: float) -> Array:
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


@inlined
def _line_cost(metres: Array, cells: Array, a: int, b: int, radius: float, margin: float) -> float:
    du, dv = cells[b, 0] - cells[a, 0], cells[b, 1] - cells[a, 1]
    count, total = int(max(abs(du), abs(dv))), 0.0
    for i in range(1, count + 1):
        there = metres[int(cells[a, 1] + dv * i / count), int(cells[a, 0] + du * i / count)]
        if there < radius and b > a + 1:
            return math.inf
        total += _toll(there, radius, margin)
    return total * math.hypot(du, dv) / count
