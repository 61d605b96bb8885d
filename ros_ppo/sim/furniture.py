"""Generates furniture. Each piece is a few upright boxes, in its own frame, with its back at -x.

A box is x, y, yaw, half its length and width, its bottom and top, and a material.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Random = np.random.Generator
Box = tuple[float, ...]
MATERIALS = 64
FLOORS, CEILING, WALLS, PICTURES, PLAIN = (
    range(3),
    3,
    range(4, 8),
    range(8, 16),
    range(16, MATERIALS),
)
"""The materials of each kind of surface."""
RUG_TOP = 0.02
"""Metres up to which a robot drives over a thing."""


_STAIRS = 10


class Kind(NamedTuple):
    make: Callable[[Random], list[Box]]
    weight: float
    at_a_wall: float
    """The share of these that stand with their back to a wall."""


def _material(rng: Random) -> int:
    return int(rng.integers(PICTURES.start, MATERIALS))


def _box(
    x: float, y: float, deep: float, wide: float, z: tuple[float, float], material: int
) -> Box:
    return x, y, 0.0, deep / 2, wide / 2, *z, material


def _round(x: float, y: float, radius: float, z: tuple[float, float], material: int) -> list[Box]:
    """Three crossed boxes make a hexagon."""
    return [
        (x, y, turn * math.pi / 3, 0.87 * radius, radius / 2, *z, material) for turn in range(3)
    ]


def _legs(deep: float, wide: float, thick: float, top: float, material: int) -> list[Box]:
    corners = [(i * (deep - thick) / 2, j * (wide - thick) / 2) for i in (-1, 1) for j in (-1, 1)]
    return [_box(x, y, thick, thick, (0, top), material) for x, y in corners]


def _slanted(low: Box, high: Box, thick: float, material: int) -> list[Box]:
    """A brace or a splayed leg, as a stair of small boxes. Each end is x, y and z."""
    points = np.linspace(low, high, _STAIRS + 1)
    (dx, dy, _), rise = points[1] - points[0], (high[2] - low[2]) / _STAIRS
    size = math.atan2(dy, dx), (math.hypot(dx, dy) + thick) / 2, thick / 2
    return [(x, y, *size, z, z + rise, material) for x, y, z in points[:-1].tolist()]


def _placed(boxes: list[Box], x: float, y: float, yaw: float) -> list[Box]:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return [
        (x + u * cos - v * sin, y + u * sin + v * cos, turn + yaw, *rest)
        for u, v, turn, *rest in boxes
    ]


def _raised(rng: Random, deep: float, wide: float, top: float, material: int) -> list[Box]:
    """A body that stands on the floor, on a plinth, or on legs."""
    stand, lift = rng.integers(3), min(rng.uniform(0.04, 0.25), top - 0.1)
    body = [_box(0, 0, deep, wide, (lift if stand else 0, top), material)]
    if stand == 1:
        return [*body, _box(0, 0, deep - 0.08, wide - 0.08, (0, lift), _material(rng))]
    return body + _legs(deep - 0.04, wide - 0.04, 0.04, lift, _material(rng)) * bool(stand)


def _cabinet(rng: Random) -> list[Box]:
    deep, wide, top = rng.uniform((0.3, 0.4, 0.35), (0.7, 2.2, 1.3))
    boxes = _raised(rng, deep, wide, top, _material(rng))
    bottom, doors, material = boxes[0][5] + 0.02, int(rng.integers(4)), _material(rng)
    for door in range(doors):
        y, z = wide * ((door + 0.5) / doors - 0.5), (bottom, top - 0.03)
        boxes.append(_box(deep / 2, y, 0.02, wide / doors - 0.03, z, material))
    return boxes


def _sofa(rng: Random) -> list[Box]:
    """It may also be a bed, or an armchair."""
    deep, wide, seat, back = rng.uniform((0.6, 0.7, 0.28, 0.6), (1.9, 2.2, 0.5, 1.1))
    cover = _material(rng)
    boxes = _raised(rng, deep, wide, seat - 0.1, cover if rng.random() < 0.6 else _material(rng))
    boxes.append(_box(0.02, 0, deep, wide + rng.uniform(-0.04, 0.08), (seat - 0.1, seat), cover))
    boxes.append(_box(0.08 - deep / 2, 0, 0.16, wide, (seat, back), cover))
    for side in (-1, 1) if deep < 1.1 else ():
        boxes.append(_box(0, side * wide / 2, deep, 0.16, (boxes[0][5], seat + 0.2), cover))
    return boxes


def _chair(rng: Random) -> list[Box]:
    side, seat, thick = rng.uniform((0.34, 0.36, 0.018), (0.55, 0.55, 0.05))
    frame, cover = _material(rng), _material(rng)
    boxes = [_box(0, 0, side, side, (seat - 0.05, seat), cover)]
    boxes.append(_box(0.02 - side / 2, 0, 0.04, side, (seat + rng.uniform(0, 0.2), 0.9), cover))
    if rng.random() < 0.25:  # An office chair.
        feet = [(0, 0, turn * math.pi / 3, 0.3, 0.02, 0.03, 0.08, frame) for turn in range(3)]
        return [*boxes, *feet, _box(0, 0, 0.05, 0.05, (0, seat), frame)]
    if rng.random() < 0.15:
        for x, y in itertools.product((-side / 2, side / 2), repeat=2):
            boxes += _slanted((1.2 * x, 1.2 * y, 0), (0.6 * x, 0.6 * y, seat), thick, frame)
        return boxes
    rails = [_box(0, y * side / 2, side, 0.02, (0.14, 0.16), frame) for y in (-1, 1)]
    return boxes + _legs(side, side, thick, seat, frame) + rails * (rng.random() < 0.3)


def _table(rng: Random) -> list[Box]:
    deep, wide, thick, slab = rng.uniform((0.45, 0.5, 0.025, 0.02), (1.0, 1.8, 0.09, 0.08))
    top = rng.uniform(0.25, 0.5) if rng.random() < 0.45 else rng.uniform(0.65, 0.8)
    wood, stand = _material(rng), rng.random()
    frame = wood if rng.random() < 0.5 else _material(rng)
    boxes = [_box(0, 0, deep, wide, (top - slab, top), wood)]
    if stand < 0.2:
        boxes += [
            _box(0, 0, 0.1, 0.1, (0, top - slab), frame),
            *_round(0, 0, 0.25, (0, 0.05), frame),
        ]
    elif stand < 0.35:
        boxes += [_box(0, y * wide * 0.45, deep, 0.04, (0, top - slab), frame) for y in (-1, 1)]
    else:
        inset = rng.uniform(0, 0.2)
        boxes += _legs(deep - inset, wide - inset, thick, top - slab, frame)
    chair = _chair(rng)
    for side in (-1, 1) * int(rng.integers(3) * (top > 0.6)):
        x, y = side * (deep / 2 + rng.uniform(0, 0.3)), rng.uniform(-wide, wide) / 2
        boxes += _placed(chair, x, y, (side > 0) * math.pi + rng.normal(0, 0.2))
    return boxes


def _shelves(rng: Random) -> list[Box]:
    deep, wide, lowest, pitch = rng.uniform((0.3, 0.7, 0.03, 0.3), (1.0, 2.5, 0.8, 0.7))
    frame, board = _material(rng), _material(rng)
    boxes = _legs(deep, wide, rng.uniform(0.03, 0.08), 1.9, frame)
    for z in (lowest, lowest + pitch):
        boxes.append(_box(0, 0, deep, wide, (z, z + 0.04), board))
        for y in rng.uniform(-0.4, 0.4, rng.integers(4)) * wide:
            size = rng.uniform(0.1, 0.4)
            boxes.append(_box(0, y, deep * 0.8, size, (z, z + pitch * 0.7), _material(rng)))
    return boxes


def _rack(rng: Random) -> list[Box]:
    """An open frame with braces. A camera sees free floor behind them, where no robot can go."""
    deep, wide, shelf, thick = rng.uniform((0.6, 0.7, 0.42, 0.025), (1.2, 1.8, 1.0, 0.05))
    frame, corners = _material(rng), np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)])
    boxes = _legs(deep, wide, thick + rng.uniform(0, 0.03), 1.9, frame)
    feet = corners * (deep - thick, wide - thick) / 2
    for side in np.flatnonzero(rng.random(4) < (0.95, 0.5, 0.95, 0.5)):
        one, other = rng.permutation(feet[side : side + 2])
        low, high = rng.uniform((0.03, 0.4), (0.2, 0.85))
        boxes += _slanted((*one, low), (*other, high), thick, frame)
    board = frame if rng.random() < 0.5 else _material(rng)
    return [*boxes, _box(0, 0, deep, wide, (shelf, shelf + 0.06), board)]


def _pile(rng: Random) -> list[Box]:
    """Cartons, sometimes on a pallet."""
    boxes, bottom, material = [], 0.0, _material(rng)
    if rng.random() < 0.4:
        wood, bottom = _material(rng), 0.14
        boxes = [_box(0, y, 1.0, 0.1, (0, 0.11), wood) for y in (-0.35, 0, 0.35)]
        boxes.append(_box(0, 0, 1.0, 0.8, (0.11, bottom), wood))
    for _ in range(rng.integers(1, 4)):
        x, y, length, width, high = rng.uniform(
            (-0.3, -0.3, 0.1, 0.1, 0.15), (0.3, 0.3, 0.35, 0.3, 0.9)
        )
        boxes.append((x, y, rng.normal(0, 0.3), length, width, bottom, bottom + high, material))
    return boxes


def _low_thing(rng: Random) -> list[Box]:
    """A step, a shoe or a toy."""
    deep, wide = np.exp(rng.uniform(math.log(0.1), math.log(0.9), 2))
    return [_box(0, 0, deep, wide, (0, rng.uniform(0.06, 0.17)), _material(rng))]


def _round_thing(rng: Random) -> list[Box]:
    """A bin, a ball, or a lamp on a pole."""
    radius, material, shape = rng.uniform(0.1, 0.32), _material(rng), rng.integers(3)
    if shape == 0:
        return _round(0, 0, radius, (0, rng.uniform(0.2, 0.9)), material)
    if shape == 1:
        slices = (0.55, 0, 0.2), (0.85, 0.2, 0.55), (1, 0.55, 1.45), (0.75, 1.45, 1.9)
        parts = [_round(0, 0, r * radius, (a * radius, b * radius), material) for r, a, b in slices]
        return [box for part in parts for box in part]
    return [
        *_round(0, 0, 0.6 * radius, (0, 0.05), material),
        _box(0, 0, 0.03, 0.03, (0, 1.6), material),
    ]


def _overhang(rng: Random) -> list[Box]:
    deep, wide, bottom, high = rng.uniform((0.2, 0.5, 0.12, 0.05), (0.5, 1.6, 0.9, 0.6))
    return [_box(0, 0, deep, wide, (bottom, bottom + high), _material(rng))]


def _picture(rng: Random) -> list[Box]:
    wide, bottom, high = rng.uniform((0.2, 0.15, 0.2), (1.5, 1.3, 1.0))
    frame = _box(0, 0, 0.04, wide + 0.08, (bottom - 0.04, bottom + high + 0.04), _material(rng))
    return [frame, _box(0.01, 0, 0.04, wide, (bottom, bottom + high), int(rng.choice(PICTURES)))]


def _door(rng: Random) -> list[Box]:
    """It may also be a curtain, or a screen."""
    wide, frame = rng.uniform(0.7, 1.5), _material(rng)
    posts = [_box(0, y * wide / 2, 0.07, 0.07, (0, 2.1), frame) for y in (-1, 1)]
    return [_box(0, 0, 0.04, wide, (0.01, 2.05), _material(rng)), *posts]


def rug(rng: Random) -> list[Box]:
    """A rug, another kind of floor, or a painted line."""
    deep, wide, material = *rng.uniform(0.5, 3.0, 2), _material(rng)
    top, shape = rng.uniform(0.001, 0.008), rng.random()
    if shape < 0.25:
        return [_box(0, 0, 2 * deep, 2 * wide, (0, top / 8), int(rng.choice(FLOORS)))]
    if shape < 0.6:
        dashes, width = int(rng.choice([1, 1, 6])), rng.uniform(0.04, 0.2)
        length = 4 * deep if dashes == 1 else deep / 4
        return [_box(i * deep / 2, 0, length, width, (0, top), material) for i in range(dashes)]
    border = [_box(0, 0, deep + 0.2, wide + 0.2, (0, top / 2), _material(rng))]
    return [_box(0, 0, deep, wide, (0, top), material)] + border * (shape > 0.8)


KINDS = (
    Kind(_cabinet, 4, 0.85),
    Kind(_sofa, 2, 0.6),
    Kind(_chair, 2, 0.2),
    Kind(_table, 3, 0.3),
    Kind(_shelves, 1.5, 0.7),
    Kind(_rack, 2.5, 0.1),
    Kind(_pile, 1.5, 0.3),
    Kind(_low_thing, 2.5, 0.2),
    Kind(_round_thing, 2, 0.3),
    Kind(_overhang, 1, 1.0),
    Kind(_picture, 2, 1.0),
    Kind(_door, 2, 0.85),
)


def as_boxes(piece: list[Box], x: float, y: float, yaw: float) -> np.ndarray:
    """Return a piece at a pose, as rows of `Walls.boxes`."""
    rows = np.array(_placed(piece, x, y, yaw))
    return np.column_stack([rows[:, :2], np.cos(rows[:, 2]), np.sin(rows[:, 2]), rows[:, 3:]])
