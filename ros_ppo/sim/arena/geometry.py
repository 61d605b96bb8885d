"""What stands in each copy of the arena, and where a ray or a robot meets it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.navigation.floor import NO_FIELD, Field, clearance, to_cells
from ros_ppo.robot.body import Body
from ros_ppo.robot.sweep import Pose, distance, from_frame, into_frame
from ros_ppo.spec import Array

_f32 = np.float32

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
    """A square room around the origin or, where `half_side` is 0, a building."""

    half_side: float
    field: Field = NO_FIELD
    boxes: Array = np.zeros((0, 0, 6))
    """`[copy, box]` of x, y, cosine, sine, half length and half width. Absent ones are 0."""


@compiled
def to_walls(
    walls: Walls, copy: int, x: float, y: float, dx: Array, dy: Array, reach: float, far: Array
) -> None:
    """Fill in how many times each `(dx, dy)` it is to a wall. The search may end beyond `reach`."""
    if walls.half_side:
        for ray in range(len(far)):
            to_x = (walls.half_side - math.copysign(1, dx[ray]) * x) / abs(dx[ray])
            to_y = (walls.half_side - math.copysign(1, dy[ray]) * y) / abs(dy[ray])
            far[ray] = min(to_x, to_y)
        return
    _trace(walls.field, x, y, dx, dy, reach, far)
    for index in range(walls.boxes.shape[1]):
        box_x, box_y, cos, sin, half_length, half_width = walls.boxes[copy, index]
        u, v = (x - box_x) * cos + (y - box_y) * sin, (y - box_y) * cos - (x - box_x) * sin
        if not half_length or math.hypot(u, v) - half_length - half_width > reach:
            continue
        for ray in range(len(far)):
            per_u = 1 / (dx[ray] * cos + dy[ray] * sin + 1e-12)
            per_v = 1 / (dy[ray] * cos - dx[ray] * sin + 1e-12)
            deep_u, deep_v = half_length * abs(per_u), half_width * abs(per_v)
            enters = max(-u * per_u - deep_u, -v * per_v - deep_v, 0.0)
            leaves = min(-u * per_u + deep_u, -v * per_v + deep_v)
            far[ray] = enters if enters < min(leaves, far[ray]) else far[ray]


@compiled
def _trace(
    field: Field, x: float, y: float, dx: Array, dy: Array, reach: float, far: Array
) -> None:
    """Advance each ray by its distance to the nearest wall, or near a wall by one cell.

    The rays advance in turn, so that the processor has other work during each memory read.
    """
    (start_u, start_v), (rows, columns) = to_cells(field, x, y), field.metres.shape
    far[:] = 0
    if not (0 <= start_u < columns and 0 <= start_v < rows):
        return
    origin, metres = np.int32(int(start_v) * columns + int(start_u)), field.metres.ravel()
    u0, v0, per_metre = _f32(start_u % 1), _f32(start_v % 1), _f32(1 / field.cell)
    count, end = len(far), _f32(reach / field.cell)
    du, dv, gone = np.empty(count, _f32), np.empty(count, _f32), np.zeros(count, _f32)
    rays, cells, edges = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty_like(du)
    sizes = np.sqrt(dx * dx + dy * dy)
    for i in range(count):
        du[i] = (dx[i] * field.cos + dy[i] * field.sin) / sizes[i]
        dv[i], rays[i] = (dy[i] * field.cos - dx[i] * field.sin) / sizes[i], i
    while count:
        for i in range(count):
            u, v = u0 + gone[i] * du[i], v0 + gone[i] * dv[i]
            column, row = np.floor(u), np.floor(v)
            cells[i] = origin + np.int32(row) * np.int32(columns) + np.int32(column)
            to_u = abs((column + _f32(du[i] >= 0) - u) / du[i])
            to_v = abs((row + _f32(dv[i] >= 0) - v) / dv[i])
            edges[i] = min(to_u, to_v) + _f32(1e-3) + gone[i] * _f32(1e-6)
        kept = np.uint64(0)
        for i in range(count):
            free, so_far, ray = metres[cells[i]] * per_metre, gone[i], rays[i]
            far[ray] = so_far
            # The field is from a cell's centre to a wall's face, and both have corners.
            gone[kept] = so_far + max(free - _f32(0.92), edges[i])
            du[kept], dv[kept], rays[kept] = du[i], dv[i], ray
            kept += np.uint64((free > 0) & (so_far <= end))
        count = int(np.int64(kept))
    for ray in range(len(far)):
        far[ray] = far[ray] * field.cell / sizes[ray] if far[ray] <= end else math.inf


@inlined
def to_nearest_wall(walls: Walls, copy: int, x: float, y: float) -> float:
    if walls.half_side:
        return walls.half_side - max(abs(x), abs(y))
    nearest, boxes = clearance(walls.field, x, y), walls.boxes
    for i in range(boxes.shape[1]):
        if boxes[copy, i, 4]:
            dx, dy = x - boxes[copy, i, 0], y - boxes[copy, i, 1]
            cos, sin = boxes[copy, i, 2], boxes[copy, i, 3]
            u = max(abs(dx * cos + dy * sin) - boxes[copy, i, 4], 0.0)
            v = max(abs(dy * cos - dx * sin) - boxes[copy, i, 5], 0.0)
            nearest = min(nearest, math.sqrt(u * u + v * v))
    return nearest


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
    walls: Walls, bodies: Array, copy: int, own: int, body: Body, outline: Array, pose: Pose
) -> bool:
    """Return whether a robot overlaps a wall, or any solid body but number `own`."""
    if to_nearest_wall(walls, copy, pose[0], pose[1]) < body.radius:
        if not len(body.corners):
            return True
        for point in outline:
            x, y = from_frame(pose, point[0], point[1])
            if to_nearest_wall(walls, copy, x, y) <= 0:
                return True
    for index in range(bodies.shape[1]):
        other = bodies[copy, index]
        reach = other.radius + body.radius
        near = (pose[0] - other.x) ** 2 + (pose[1] - other.y) ** 2 < reach**2
        if other.solid and index != own and near:
            x, y = into_frame(pose, other.x, other.y)
            if distance(body, x, y) < other.radius:
                return True
    return False
