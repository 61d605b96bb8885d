"""The arena's laser scanner."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.sim.arena.geometry import Walls, to_body, to_walls
from ros_ppo.spec import Array


@compiled
def cast(
    walls: Walls,
    bodies: Array,
    poses: Array,
    robots: Array,
    angles: Array,
    ahead: float,
    reach: float,
) -> Array:
    """Return `[robot, ray]` metres from `ahead` of each robot, at angles to its heading."""
    team, ranges = len(poses) // len(bodies), np.empty((len(robots), len(angles)), np.float32)
    forward, left, far = np.cos(angles), np.sin(angles), np.empty(len(angles))
    for row, robot in enumerate(robots):
        copy, own = divmod(robot, team)
        cos, sin = math.cos(poses[robot, 2]), math.sin(poses[robot, 2])
        x, y = poses[robot, 0] + ahead * cos, poses[robot, 1] + ahead * sin
        dx, dy = cos * forward - sin * left, sin * forward + cos * left
        to_walls(walls, copy, x, y, dx, dy, reach, far)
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
