"""The robot's outline on the floor, in the base's frame: x is ahead, and y to the left."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from ros_ppo.settings.body import RobotSettings, corners_of
from ros_ppo.spec import Array

MARGIN = 0.02
"""Metres that the guard keeps between any part of the body and anything that it has seen."""


class Body(NamedTuple):
    """A convex polygon with anticlockwise `corners` or, with no corners, a disc."""

    corners: Array
    radius: float
    """Of the circle that contains the body, round the base's origin."""
    half_width: float
    front: float
    rear: float
    """The lowest x, which is negative."""

    def outline(self, spacing: float) -> Array:
        """Return `[points, 2]` round the edge, at most `spacing` apart, with every corner."""
        if not len(self.corners):
            count = 4 * math.ceil(math.pi / 2 * self.radius / spacing)
            angles = np.linspace(0, math.tau, count, endpoint=False)
            return self.radius * np.column_stack([np.cos(angles), np.sin(angles)])
        sides = zip(self.corners, np.roll(self.corners, -1, 0), strict=True)
        return np.concatenate(
            [np.linspace(a, b, math.ceil(math.dist(a, b) / spacing), False) for a, b in sides]
        )

    def edge_ranges(self, x: float, y: float, bearings: Array) -> Array:
        """Return the metres after which rays from a point leave the body; 0 if they miss it."""
        rays = np.column_stack([np.cos(bearings), np.sin(bearings)])
        if not len(self.corners):
            along = -rays @ (x, y)
            square = along**2 + self.radius**2 - x * x - y * y
            return np.where(square > 0, along + np.sqrt(square.clip(0)), 0).clip(0)
        normals = (np.roll(self.corners, -1, 0) - self.corners) @ [[0, -1], [1, 0]]
        rates, room = rays @ normals.T, ((self.corners - (x, y)) * normals).sum(1)
        crossings = room / np.where(abs(rates) < 1e-12, 1e-12, rates)
        leaves = np.where(rates > -1e-12, crossings, np.inf).min(1)
        enters = np.where(rates > -1e-12, 0, crossings).max(1)
        return np.where(leaves > enters, leaves, 0)


@functools.lru_cache(maxsize=16)
def body_of(robot: RobotSettings) -> Body:
    corners, radius = corners_of(robot.footprint), float(robot.radius)
    if not len(corners):
        return Body(corners, radius, radius, radius, -radius)
    x, y = corners.T
    sizes = np.hypot(x, y).max(), abs(y).max(), x.max(), x.min()
    return Body(corners, *map(float, sizes))
