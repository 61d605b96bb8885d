"""What stands in each copy of the arena, and where a ray or a robot meets it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numba
import numpy as np

from ros_ppo.spec import Array

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")

# An upright cylinder. One of radius 0 is absent, and one that is not `solid` is only seen.
BODY = np.dtype(
    [
        ("x", "f8"),
        ("y", "f8"),
        ("radius", "f8"),
        ("height", "f8"),
        ("surface", "i8"),
        ("owner", "i8"),  # Of a covered goal: the robot on it.
        ("solid", "?"),
    ],
    align=True,
)


class Walls(NamedTuple):
    """A square room around the origin."""

    half_side: float


@compiled
def to_wall(
    walls: Walls, copy: int, x: float, y: float, dx: float, dy: float
) -> tuple[float, float, float]:
    """Return how many times `(dx, dy)` it is to a wall, and the unit vector into that wall."""
    to_x = (walls.half_side - math.copysign(1, dx) * x) / abs(dx)
    to_y = (walls.half_side - math.copysign(1, dy) * y) / abs(dy)
    if to_x < to_y:
        return to_x, math.copysign(1, dx), 0.0
    return to_y, 0.0, math.copysign(1, dy)


@compiled
def to_body(x: float, y: float, radius: float, dx: float, dy: float) -> float:
    """Return how many times `(dx, dy)` it is from the origin to a circle, or infinity."""
    length_squared, along = dx * dx + dy * dy, x * dx + y * dy
    inside = along * along - length_squared * (x * x + y * y - radius * radius)
    if inside <= 0 or along <= 0:
        return math.inf
    return (along - math.sqrt(inside)) / length_squared


@compiled
def touches(
    walls: Walls, bodies: Array, copy: int, own: int, x: float, y: float, radius: float
) -> bool:
    """Return whether a disc overlaps a wall, or any solid body but number `own`."""
    if max(abs(x), abs(y)) > walls.half_side - radius:
        return True
    for index in range(bodies.shape[1]):
        body = bodies[copy, index]
        apart = (x - body.x) ** 2 + (y - body.y) ** 2
        if body.solid and index != own and apart < (body.radius + radius) ** 2:
            return True
    return False
