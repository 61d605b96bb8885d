"""Generates buildings: offices, warehouses, mazes, halls and tight clutter."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ros_ppo.navigation.floor import CELL
from ros_ppo.navigation.maps import Map
from ros_ppo.spec import Array

PLOT = 280
"""Cells across the plot of one building."""
_USUAL_RADIUS = 0.3  # Metres. For a larger robot everything is larger.
_FLOOR, _WALL = 1, 0

Random = np.random.Generator


def generate_buildings(rng: Random, count: int, radius: float, *, bare: bool = False) -> Map:
    """Return one map of separate buildings side by side, with doors that fit a round robot.

    `bare` ones have only rooms, and a few are halls.
    """
    resolution = CELL * max(1.0, radius / _USUAL_RADIUS)
    columns = math.ceil(math.sqrt(count))
    site = np.zeros((math.ceil(count / columns) * PLOT, columns * PLOT), bool)
    full = [_office, _clutter, _warehouse, _office, _maze, _clutter, _hall, _clutter]
    kinds = [_divide, _divide, _divide, _open] if bare else full
    for index in range(count):
        height, width = rng.integers(PLOT // 2, PLOT - 8, 2)
        plan = np.full((height, width), _FLOOR, np.uint8)
        kinds[index % len(kinds)](rng, plan, 2 * radius / resolution)
        if not bare and rng.random() < 0.4:  # Ragged, as SLAM draws a wall.
            beside = cv2.erode(plan, np.ones((3, 3), np.uint8)) != plan
            plan[beside & (rng.random(plan.shape) < 0.3)] = _WALL
        bottom, left = (PLOT * each + 4 for each in divmod(index, columns))
        site[bottom : bottom + height, left : left + width] = plan
    return Map.of_floor(site, resolution)


# Sizes below are in cells, and `robot` is its diameter.


def _open(rng: Random, plan: Array, robot: float) -> None:
    """One large room."""


def _office(rng: Random, plan: Array, robot: float) -> None:
    _divide(rng, plan, robot)
    _furnish(rng, plan, plan.size // int(rng.integers(2000, 5000)))


def _divide(rng: Random, room: Array, robot: float) -> None:
    """Split a room by a wall with doors, or by a corridor, and then split the parts."""
    if room.shape[0] < room.shape[1]:
        room = room.T
    length, width = room.shape
    if length < rng.integers(90, 150):
        return
    corridor = int(robot + rng.integers(10, 26)) if length > 170 and rng.random() < 0.6 else 0
    at, thick = int(rng.integers(40, length - 40 - corridor)), int(rng.integers(1, 5))
    _divide(rng, room[:at], robot)
    _divide(rng, room[at + corridor + thick :], robot)
    for wall in {at, at + corridor}:
        room[wall : wall + thick] = _WALL
        for _ in range(1 + width // 90):
            door = int(robot + rng.integers(6, 18))
            start = rng.integers(max(width - door, 1))
            room[max(wall - door, 0) : wall + thick + door, start : start + door] = _FLOOR


def _furnish(rng: Random, plan: Array, pieces: int) -> None:
    for _ in range(pieces):
        centre = rng.uniform(0, plan.shape[::-1])
        size = rng.uniform((6, 6), (36, 18))
        angle = rng.choice([0.0, 90.0, rng.uniform(0, 180)])
        corners = cv2.boxPoints((tuple(centre), tuple(size), angle)).astype(np.int32)
        kind = rng.random()
        if kind < 0.5:
            cv2.fillConvexPoly(plan, corners, (_WALL,))
        elif kind < 0.75:
            cv2.circle(plan, (int(centre[0]), int(centre[1])), int(size[1] / 2), (_WALL,), -1)
        else:  # A table, of which a scanner sees the legs.
            for x, y in corners.tolist():
                cv2.circle(plan, (x, y), int(rng.integers(2)), (_WALL,), -1)


def _warehouse(rng: Random, plan: Array, robot: float) -> None:
    plan = plan.T if rng.random() < 0.5 else plan
    row = int(robot + rng.integers(8, 30))
    while row < len(plan) - robot - 20:
        depth, column = int(rng.integers(8, 24)), int(rng.integers(40))
        while column < plan.shape[1]:
            length = int(rng.integers(25, 120))
            plan[row : row + depth, column : column + length] = _WALL
            column += length + int(robot + rng.integers(6, 30))
        row += depth + int(robot + rng.integers(8, 36))


def _maze(rng: Random, plan: Array, robot: float) -> None:
    """Carve a random tree of passages, with a few loops."""
    passage = int(robot + rng.integers(8, 26))
    pitch = passage + int(rng.integers(2, 14))
    rows, columns = plan.shape[0] // pitch, plan.shape[1] // pitch
    plan[:] = _WALL
    visited, trail = {(0, 0)}, [(0, 0)]
    while trail:
        row, column = trail[-1]
        beside = [(row + 1, column), (row - 1, column), (row, column + 1), (row, column - 1)]
        beside = [(r, c) for r, c in beside if 0 <= r < rows and 0 <= c < columns]
        beside = [each for each in beside if each not in visited or rng.random() < 0.05]
        if not beside:
            trail.pop()
            continue
        to = beside[rng.integers(len(beside))]
        low, high = np.minimum(trail[-1], to) * pitch, np.maximum(trail[-1], to) * pitch + passage
        plan[low[0] : high[0], low[1] : high[1]] = _FLOOR
        if to not in visited:
            visited.add(to)
            trail.append(to)


def _hall(rng: Random, plan: Array, robot: float) -> None:
    """An open floor with slanting walls."""
    turns = (np.arange(7) + rng.uniform(-0.3, 0.3, 7)) * math.tau / 7
    outline = (np.column_stack([np.cos(turns), np.sin(turns)]) * 0.6 + 0.5) * plan.shape[::-1]
    plan[:] = _WALL
    cv2.fillPoly(plan, [outline.astype(np.int32)], (_FLOOR,))
    _furnish(rng, plan, plan.size // int(rng.integers(1500, 6000)))


def _clutter(rng: Random, plan: Array, robot: float) -> None:
    """Clumps of posts, with gaps down to the robot's own width."""
    pitch = (robot + 8) * rng.uniform(1.15, 1.7)
    for centre in rng.uniform(0, plan.shape[::-1], (int(plan.size / pitch**2), 2)):
        for _ in range(rng.geometric(0.35)):
            cv2.circle(
                plan, (int(centre[0]), int(centre[1])), int(rng.integers(1, 3)), (_WALL,), -1
            )
            centre += rng.integers(-1, 2, 2) * 3
