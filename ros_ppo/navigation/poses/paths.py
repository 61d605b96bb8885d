"""A path of poses, as rows of `(x, y, yaw, along, end)`.

`along` is the metres from its start, where a radian counts as `LEVER` metres. The robot stops at
each cusp, and `end` is the row of the next cusp, or the last row.
"""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.navigation.poses.curves import motion_between
from ros_ppo.navigation.poses.vehicle import STEP, is_cusp
from ros_ppo.robot.body import Body
from ros_ppo.robot.sweep import Pose, distance, edge_speed, into_frame, moved, wrapped
from ros_ppo.spec import Array

LEVER = 0.35
YAW, ALONG, END, COLUMNS = 2, 3, 4, 5
_SAME_POSE = 1e-3  # Metres.


@compiled
def path_of(body: Body, start: Pose, motions: Array) -> Array:
    """Return the path of some motions. It has two rows or more."""
    rows, before = [(start[0], start[1], start[2], 0.0, 0.0)], np.zeros(3)
    cusps = [0]
    for motion in motions:
        length = math.hypot(math.hypot(motion[0], motion[1]), LEVER * motion[2])
        if length > _SAME_POSE:
            if is_cusp(before, motion):
                cusps.append(len(rows) - 1)
            steps, along = math.ceil(max(edge_speed(body, motion), length) / STEP), rows[-1][ALONG]
            for step in range(1, steps + 1):
                x, y, yaw = moved(start, motion, step / steps)
                rows.append((x, y, yaw, along + length * step / steps, 0.0))
            before = motion
        start = moved(start, motion, 1.0)
    if len(rows) < 2:
        rows.append((start[0], start[1], start[2], _SAME_POSE, 0.0))
    path = np.array(rows)
    cusps.append(len(rows) - 1)
    for leg in range(len(cusps) - 1):
        path[cusps[leg] :, END] = cusps[leg + 1]
    return path


def path_through(body: Body, poses: Array) -> Array:
    """Return the path through `[poses, 3 or more]`."""
    path: Array = path_of(body, pose_in(poses, 0), motions_of(poses))
    return path


@compiled
def motions_of(poses: Array) -> Array:
    """Return the motions from each of `[poses, 3 or more]` to the next."""
    motions = np.empty((len(poses) - 1, 3))
    for i in range(len(motions)):
        motions[i] = motion_between(pose_in(poses, i), pose_in(poses, i + 1))
    return motions


@lean
def pose_in(path: Array, row: int) -> Pose:
    return path[row, 0], path[row, 1], path[row, YAW]


@lean
def pose_along(path: Array, row: int, along: float) -> Pose:
    """Return the pose at `along`, from a row on, or the next cusp if that comes first."""
    end = int(path[row, END])
    while row < end - 1 and path[row + 1, ALONG] < along:
        row += 1
    a, b = path[row], path[row + 1]
    share = min((along - a[ALONG]) / (b[ALONG] - a[ALONG]), 1.0)
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


@lean
def project(path: Array, first: int, end: int, pose: Pose) -> tuple[int, float, float]:
    """Return the row and the `along` of the nearest pose between two rows, and the metres to it."""
    found = first, path[first, ALONG], math.inf
    for row in range(first, end):
        a, b = path[row], path[row + 1]
        x, y, turn = pose[0] - a[0], pose[1] - a[1], LEVER * wrapped(pose[2] - a[YAW])
        u, v, w = b[0] - a[0], b[1] - a[1], LEVER * (b[YAW] - a[YAW])
        share = min(max((x * u + y * v + turn * w) / (u * u + v * v + w * w + 1e-12), 0.0), 1.0)
        off = math.sqrt((x - share * u) ** 2 + (y - share * v) ** 2 + (turn - share * w) ** 2)
        if off < found[2]:
            found = row, a[ALONG] + share * (b[ALONG] - a[ALONG]), off
    return found


@lean
def side_gaps(body: Body, pose: Pose, points: Array, wide: float) -> tuple[float, float]:
    """Return the metres, up to `wide`, from the body to `[points, 2]` on its left and right."""
    left = right = wide
    for point in points:
        if (point[0] - pose[0]) ** 2 + (point[1] - pose[1]) ** 2 < (body.radius + wide) ** 2:
            x, y = into_frame(pose, point[0], point[1])
            gap = distance(body, x, y)
            left, right = (min(left, gap), right) if y > 0 else (left, min(right, gap))
    return left, right


@lean
def obstructed(body: Body, path: Array, points: Array, gap: float) -> tuple[int, int]:
    """Return the range of rows at which the body is within `gap` of any of the points."""
    first = past = 0
    for row in range(len(path)):
        if min(side_gaps(body, pose_in(path, row), points, gap)) < gap:
            first, past = first if past else row, row + 1
    return first, past
