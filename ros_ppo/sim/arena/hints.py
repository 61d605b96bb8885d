"""True values from the arena. PPO learns to predict them from the camera, and never sees them."""

from __future__ import annotations

import numpy as np

from ros_ppo.sim.arena.scanner import cast
from ros_ppo.sim.arena.world import Arena
from ros_ppo.spec import HINT_SIZE, Array

_SECTORS, _RAYS_A_SECTOR = HINT_SIZE - 2, 3
# Wider than the camera's view, so that the memory keeps what the robot is passing.
_ANGLES = np.linspace(-1.4, 1.4, _SECTORS * _RAYS_A_SECTOR)
_LEAST_REACH = 0.4


def hints_of(arena: Arena) -> Array:
    """Return `[robot, HINT_SIZE]`: the goal's sine and cosine, and how near each sector's edge is.

    Nearness, from right to left, is 1 on contact, and falls by e for each second of driving.
    """
    settings, scene = arena.settings, arena.scene
    reach = max(settings.action.top_speed, _LEAST_REACH)
    ranges = cast(scene.walls, scene.bodies, arena.poses, arena.robots, _ANGLES, 0.0, 8 * reach)
    ranges -= arena.body.edge_ranges(0.0, 0.0, _ANGLES)
    gaps = ranges.reshape(-1, _SECTORS, _RAYS_A_SECTOR).min(-1)
    bearing = arena.guidance["goal_bearing"][:, None] * bool(settings.distance.topic)
    parts = np.sin(bearing), np.cos(bearing), np.exp(-gaps / reach)
    return np.concatenate(parts, 1, dtype=np.float32)
