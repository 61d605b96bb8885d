"""Finds a way across a floor for a round robot."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.navigation.floor import CELL, Field, to_cells
from ros_ppo.navigation.search import BLOCK, search, taut, tight
from ros_ppo.spec import Array

SPACING = 0.1  # Metres between the points of a path, at most.
MARGIN = 0.25  # Metres beyond its radius that a robot likes to keep from everything.
OPEN_SIDE = 80.0  # Metres across the square in which a robot with no map plans.
NOTHING = np.zeros((0, 2))


class Planner:
    """Plans on a field with cells of `CELL`, or with none on an open floor."""

    def __init__(self, field: Field | None, radius: float) -> None:
        self.radius, self._open = max(radius, CELL), field is None
        if field is None:
            side = round(OPEN_SIDE / CELL)
            field = Field(np.full((side, side), np.inf, np.float32), 0.0, 0.0, 1.0, 0.0, CELL)
        self._field, self._metres = field, field.metres.copy()
        # A block has the clearance of its best cell, so the coarse grid hides no door.
        rows, columns = (-(-side // BLOCK) for side in field.metres.shape)
        padded = np.zeros((rows * BLOCK, columns * BLOCK), np.float32)
        padded[: field.metres.shape[0], : field.metres.shape[1]] = field.metres
        self._blocks = padded.reshape(rows, BLOCK, columns, BLOCK).max(axis=(1, 3))
        self._scratch = (
            np.zeros(field.metres.size, np.float32),
            np.zeros(field.metres.size, np.int8),
            np.zeros(self._blocks.shape, bool),
        )

    def path(
        self,
        start: Array,
        goal: Array,
        obstacles: Array = NOTHING,
        *,
        tolerance: float = CELL,
        margin: float = MARGIN,
        spare: float = 0.0,
        limit: float = math.inf,
    ) -> Array | None:
        """Return `[points, 2]` from the start to the goal, or None where there is no way.

        It keeps `spare` metres clear of walls and `obstacles[points, 2]`, and `margin` more where
        it can: 0 gives the shortest way. The robot must fit within `tolerance` of the goal. Ways
        that cost over `limit` metres are not tried.
        """
        field = self._field
        if self._open:
            x, y = (np.round((start + goal) / 2 / CELL) * CELL - OPEN_SIDE / 2).tolist()
            field = field._replace(x=x, y=y)
        robot = float(self.radius + spare), float(margin), float(tolerance)
        ends, grids = np.array([start, goal], float), (self._metres, self._blocks)
        path = _plan(field, grids, self._scratch, ends, obstacles, robot, float(limit))
        return path if len(path) else None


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
def _plan(
    field: Field,
    grids: tuple[Array, Array],
    scratch: tuple[Array, Array, Array],
    ends: Array,
    obstacles: Array,
    robot: tuple[float, float, float],
    limit: float,
) -> Array:
    """Search the blocks, then the cells along that lane, then all if it is shut or tight."""
    (metres, blocks), (radius, margin, tolerance), lane = grids, robot, scratch[2]
    spots = np.empty((2, 2))
    for i in range(2):
        spots[i, 0], spots[i, 1] = to_cells(field, ends[i, 0], ends[i, 1])
    _stamp(field, metres, blocks, obstacles, radius + margin, False)
    loosely = radius, margin, tolerance + BLOCK * CELL
    rough = search(blocks, BLOCK * CELL, scratch, spots / BLOCK, loosely, limit, False)
    for i in range(len(rough)):
        u, v = int(rough[i, 0]), int(rough[i, 1])
        lane[max(v - 1, 0) : v + 2, max(u - 1, 0) : u + 2] = True
    cells = rough[:0]
    for confined in (True, False):
        if len(rough) and (not len(cells) or (margin and tight(metres, cells, radius))):
            found = search(metres, CELL, scratch, spots, robot, limit, confined)
            cells = found if len(found) else cells
    for i in range(len(rough)):
        u, v = int(rough[i, 0]), int(rough[i, 1])
        lane[max(v - 1, 0) : v + 2, max(u - 1, 0) : u + 2] = False
    if len(cells):
        cells = taut(metres, cells, radius, margin)
    _stamp(field, metres, blocks, obstacles, radius + margin, True)
    if not len(cells):
        return cells
    # The true ends take the place of the cells that they lie in.
    beyond = max(abs(cells[-1, 0] - spots[1, 0]), abs(cells[-1, 1] - spots[1, 1])) > 0.5
    points = np.empty((max(len(cells) + beyond, 2), 2))
    for i in range(len(cells)):
        u, v = cells[i, 0] * CELL, cells[i, 1] * CELL
        points[i, 0] = field.x + u * field.cos - v * field.sin
        points[i, 1] = field.y + u * field.sin + v * field.cos
    for axis in range(2):
        points[0, axis], points[-1, axis] = ends[0, axis], ends[1, axis]
    return evenly(points)


@compiled
def _stamp(
    field: Field, metres: Array, blocks: Array, points: Array, reach: float, undo: bool
) -> None:
    """Lower the clearances round some points, or put them back."""
    cells, touched = reach / CELL, [(0, 0) for _ in range(0)]
    for i in range(len(points)):
        u, v = to_cells(field, points[i, 0], points[i, 1])
        bottom, top = max(int(v - cells), 0), min(int(v + cells) + 1, metres.shape[0])
        left, right = max(int(u - cells), 0), min(int(u + cells) + 1, metres.shape[1])
        if left >= right:
            continue
        for row in range(bottom, top):
            line, mapped = metres[row, left:right], field.metres[row, left:right]
            for k in range(right - left):
                if undo:
                    line[k] = mapped[k]
                else:
                    away = CELL * math.sqrt((left + k + 0.5 - u) ** 2 + (row + 0.5 - v) ** 2)
                    line[k] = min(line[k], away)
        for row in range(bottom // BLOCK, (top + BLOCK - 1) // BLOCK):
            for column in range(left // BLOCK, (right + BLOCK - 1) // BLOCK):
                if blocks[row, column] != -math.inf:
                    blocks[row, column] = -math.inf
                    touched.append((row, column))
    for v, u in touched:
        for row in range(v * BLOCK, min((v + 1) * BLOCK, metres.shape[0])):
            for column in range(u * BLOCK, min((u + 1) * BLOCK, metres.shape[1])):
                blocks[v, u] = max(blocks[v, u], metres[row, column])
