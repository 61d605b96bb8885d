"""What stands in each copy of the arena, and where a ray or a robot meets it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled, inlined, lean
from ros_ppo.navigation.floor import NO_FIELD, Field, clearance, to_cells
from ros_ppo.robot.body import Body
from ros_ppo.robot.sweep import Pose, distance, from_frame, into_frame
from ros_ppo.sim.furniture import RUG_TOP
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
    boxes: Array = np.zeros((0, 0, 9))
    """`[copy, box]` of x, y, cosine, sine, half length, half width, bottom, top and material."""
    counts: Array = np.zeros(0, np.int64)
    """The boxes that each copy has."""
    headroom: float = math.inf
    """The robot's height. It passes under boxes that are higher."""


@compiled
def to_walls(
    walls: Walls, x: float, y: float, dx: Array, dy: Array, reach: float, far: Array
) -> None:
    """Fill in how many times each `(dx, dy)` it is to a wall. The search may end beyond `reach`."""
    if not walls.half_side:
        _trace(walls.field, x, y, dx, dy, reach, far)
        return
    for ray in range(len(far)):
        to_x = (walls.half_side - math.copysign(1, dx[ray]) * x) / abs(dx[ray])
        to_y = (walls.half_side - math.copysign(1, dy[ray]) * y) / abs(dy[ray])
        far[ray] = min(to_x, to_y)


@inlined
def through_box(box: Array, x: float, y: float, dx: float, dy: float) -> tuple:
    """Return where a ray enters and leaves a box's outline, and the way into the face it enters."""
    cos, sin = box[2], box[3]
    u, v = (x - box[0]) * cos + (y - box[1]) * sin, (y - box[1]) * cos - (x - box[0]) * sin
    per_u, per_v = 1 / (dx * cos + dy * sin + 1e-12), 1 / (dy * cos - dx * sin + 1e-12)
    deep_u, deep_v = box[4] * abs(per_u), box[5] * abs(per_v)
    by_u, by_v = -u * per_u - deep_u, -v * per_v - deep_v
    sign = math.copysign(1, per_u if by_u > by_v else per_v)
    into_x, into_y = (cos, sin) if by_u > by_v else (-sin, cos)
    leaves = min(-u * per_u + deep_u, -v * per_v + deep_v)
    return max(by_u, by_v, 0.0), leaves, sign * into_x, sign * into_y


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
    for i in range(walls.counts[copy]):
        if boxes[copy, i, 6] < walls.headroom and boxes[copy, i, 7] > RUG_TOP:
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


@lean
def touches(
    walls: Walls, things: Array, copy: int, own: int, body: Body, outline: Array, pose: Pose
) -> bool:
    """Return whether a robot overlaps a wall, or any of a copy's solid things but number `own`."""
    if to_nearest_wall(walls, copy, pose[0], pose[1]) < body.radius:
        if not len(body.corners):
            return True
        for point in outline:
            x, y = from_frame(pose, point[0], point[1])
            if to_nearest_wall(walls, copy, x, y) <= 0:
                return True
    for index, other in enumerate(things):
        reach = other.radius + body.radius
        near = (pose[0] - other.x) ** 2 + (pose[1] - other.y) ** 2 < reach**2
        if other.solid and index != own and near:
            x, y = into_frame(pose, other.x, other.y)
            if distance(body, x, y) < other.radius:
                return True
    return False


@compiled
def into_wall(far: Array, dx: Array, dy: Array, column: int) -> tuple[float, float]:
    """Return the unit vector into the wall, which runs to the nearer point of the next columns."""
    shortest, into = math.inf, (1.0, 0.0)
    for left in range(max(column - 1, 0), min(column + 1, len(far) - 1)):
        x = far[left + 1] * dx[left + 1] - far[left] * dx[left]
        y = far[left + 1] * dy[left + 1] - far[left] * dy[left]
        length = math.sqrt(x * x + y * y)
        if 0 < length < shortest:
            shortest, into = length, (-y / length, x / length)
    return into


@inlined
def wave(angle: float) -> float:
    """Nearly the sine, at a tenth of its cost."""
    turns = angle * (1 / math.tau)
    half_turns = 2 * (turns - np.rint(turns))
    return 4 * half_turns * (1 - abs(half_turns))
