"""The arena's laser scanner."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.sim.arena.crowd import HIP, LEG_RADIUS
from ros_ppo.sim.arena.geometry import Walls, through_box, to_body, to_walls
from ros_ppo.spec import Array


@compiled
def cast(
    walls: Walls,
    bodies: Array,
    gaits: Array,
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
        rays = dx, dy, poses[robot, 2] + angles[0], angles[min(1, len(angles) - 1)] - angles[0]
        for index, body in enumerate(bodies[copy]):
            u, v, person = body.x - x, body.y - y, index - bodies.shape[1] + gaits.shape[1]
            if not body.solid or index == own or u * u + v * v > (reach + body.radius) ** 2:
                continue
            if person >= 0 and height < HIP and gaits[copy, person].shows_legs:
                gait = gaits[copy, person]
                _hit(far, rays, u + gait.leg_x, v + gait.leg_y, LEG_RADIUS)
                _hit(far, rays, u - gait.leg_x, v - gait.leg_y, LEG_RADIUS)
            else:
                _hit(far, rays, u, v, body.radius)
        for ray in range(len(angles)):
            ranges[row, ray] = far[ray]
    return ranges


@lean
def _hit(far: Array, rays: tuple, x: float, y: float, radius: float) -> None:
    """Shorten the rays that meet a circle. Only those that point near it are tried."""
    (dx, dy, first, step), count = rays, len(far)
    half = math.asin(min(radius / math.hypot(x, y), 1.0))
    middle = (math.atan2(y, x) - first) * math.copysign(1.0, step) % math.tau
    size = max(abs(step), 1e-9)
    for turn in (middle - math.tau, middle, middle + math.tau):
        low, high = math.floor((turn - half) / size), math.ceil((turn + half) / size)
        for ray in range(max(low, 0), min(high + 1, count)):
            far[ray] = min(far[ray], to_body(x, y, radius, dx[ray], dy[ray]))
