"""Poses and speeds to odometry observations, of one robot or of many."""

from __future__ import annotations

import numpy as np

from ros_ppo.spec import Array


def odometry_observation(poses: Array, speeds: Array) -> Array:
    """Return float32 `[..., 7]`: x, y, the cosine and sine of the heading, and the speeds.

    `poses` are `[..., (x, y, yaw)]`, and `speeds` `[..., (forward, leftward, angular)]`.
    """
    yaw = poses[..., 2:]
    return np.concatenate([poses[..., :2], np.cos(yaw), np.sin(yaw), speeds], -1, dtype=np.float32)
