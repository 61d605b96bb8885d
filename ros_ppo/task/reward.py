"""The reward for driving to a goal."""

from __future__ import annotations

import numpy as np

from ros_ppo.experience import Ending
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array

_LOCKSTEP_SECONDS = 1.0  # A lock-step robot's period is its own, so allow a long one.
_NOISE_METRES = 0.05


def reward_terms(**terms: float) -> Array:
    return np.array([terms.get(name, 0.0) for name in REWARD_TERMS], np.float32)


def navigation_verdict(
    settings: Settings,
    previous_distance: float | None,
    distance: float | None,
    collided: bool,
    seconds: float | None = None,
) -> tuple[Array, Ending | None]:
    """Return a step's unweighted terms and its ending. A collision at the goal is a collision.

    A change of distance far beyond what the robot can drive in `seconds` is a new goal or a
    localisation jump, and is no progress.
    """
    progress = 0.0
    if previous_distance is not None and distance is not None:
        reach = 3 * settings.action.top_speed * (seconds or _LOCKSTEP_SECONDS) + _NOISE_METRES
        if abs(previous_distance - distance) <= reach:
            progress = previous_distance - distance
    arrived = distance is not None and distance < settings.episode.goal_radius and not collided
    terms = reward_terms(progress=progress, success=arrived, collision=collided, step=1.0)
    return terms, "collision" if collided else "success" if arrived else None
