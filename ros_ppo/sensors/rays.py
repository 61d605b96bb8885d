"""Finds the ray of a scan that points in a direction, for compiled code."""

from __future__ import annotations

import math

from ros_ppo.compiled import compiled
from ros_ppo.sensors.scans import is_full_circle

is_all_round = compiled(is_full_circle)


@compiled
def nearest_ray(bearing: float, first: float, step: float, rays: int) -> tuple[int, float]:
    """Return the ray, or -1 outside the scanner's sweep, and the radians to it."""
    size = abs(step)
    turn = ((bearing - first) * math.copysign(1.0, step) + size / 2) % math.tau
    ray = int(turn / size)
    if ray == rays and is_all_round(step, rays):
        ray -= 1
    return (ray if ray < rays else -1), abs(turn - (ray + 0.5) * size)
