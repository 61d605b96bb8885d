"""The poses from which a scanner has lately looked. The guard lets the robot onto that floor."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.safety.surroundings import Memory
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_KEPT, _APART = 24, 0.2  # Poses, and the metres or radians between them.
_FRESH = 0.6  # The share of the guard's memory that is used. The rest is the time to drive there.


class Viewpoints:
    def __init__(self, settings: Settings, robots: int) -> None:
        self._memory = Memory.of(settings)
        self._poses = np.full((robots, _KEPT, 4), -math.inf)
        """`[robot, pose, (x, y, yaw, time)]`, the oldest first."""
        self._times = np.zeros(robots)

    def forget(self, robot: int) -> None:
        self._poses[robot] = -math.inf

    def add(self, robots: Array, poses: Array, times: Array) -> None:
        self._times[robots], newest = times, self._poses[robots, -1]
        moved = np.abs(poses - newest[:, :3]).max(1) > _APART
        self._poses[robots[times - newest[:, 3] > self._memory.standing], :-1] = -math.inf
        self._poses[robots[moved], :-1] = self._poses[robots[moved], 1:]
        self._poses[robots[moved], -1] = np.column_stack([poses, times])[moved]

    def of(self, robot: int) -> Array:
        poses = self._poses[robot]
        return poses[self._times[robot] - poses[:, 3] < _FRESH * self._memory.driving, :3].copy()
