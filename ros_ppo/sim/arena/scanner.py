"""The arena's laser scanner."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.sim.arena.geometry import Walls, through_box, to_body, to_walls
from ros_ppo.spec import Array


@compiled
def cast(
    walls: Walls,
    bodies: Array,
    poses: Array,
    robots: Array,
    angles: Array,
    place: tuple[float, float],
    reach: float,
) -> Array:
    """Return `[robot, ray]` metres at angles to each heading. `place` is metres ahead and up."""
    ahead, height = place
    team, ranges = len(poses) // len(bodies), np.empty((len(robots), len(angles)), np.float32)
    forward, left, far = np.cos(angles), np.sin(angles), np.empty(len(angles))
    for row, robot in enumerate(robots):
        copy, own = divmod(robot, team)
        cos, sin = math.cos(poses[robot, 2]), math.sin(poses[robot, 2])
        x, y = poses[robot, 0] + ahead * cos, poses[robot, 1] + ahead * sin
        dx, dy = cos * forward - sin * left, sin * forward + cos * left
        to_walls(walls, x, y, dx, dy, reach, far)
        for index in range(walls.counts[copy]):
            box = walls.boxes[copy, index]
            if (
                box[6] <= height <= box[7]
                and math.hypot(box[0] - x, box[1] - y) < reach + box[4] + box[5]
            ):
                for ray in range(len(angles)):
                    enters, leaves, _, _ = through_box(box, x, y, dx[ray], dy[ray])
                    far[ray] = enters if enters < min(leaves, far[ray]) else far[ray]
        for index in range(bodies.shape[1]):
            body = bodies[copy, index]
            near = (body.x - x) ** 2 + (body.y - y) ** 2 < (reach + body.radius) ** 2
            if body.solid and near and index != own:
                for ray in range(len(angles)):
                    hit = to_body(body.x - x, body.y - y, body.radius, dx[ray], dy[ray])
                    far[ray] = min(far[ray], hit)
        for ray in range(len(angles)):
            ranges[row, ray] = far[ray]
    return ranges
