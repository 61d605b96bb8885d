"""The reward for driving to a goal."""

from __future__ import annotations

from typing import Any

import numpy as np

from ros_ppo.experience import Ending
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array

_LOCKSTEP_SECONDS = 1.0  # A lock-step robot's period is its own, so allow a long one.
_NOISE_METRES = 0.05
_SUCCESS = REWARD_TERMS.index("success")
NO_GOAL = 1e30  # The distance where there is none: it never changes, and is never reached.


def reward_terms(**terms: Any) -> Array:
    """Return `[term]` from numbers, or `[robot, term]` from arrays."""
    absent = 0 * next(iter(terms.values()), 0.0)
    return np.array([terms.get(name, absent) for name in REWARD_TERMS], np.float32).T


def navigation_terms(
    settings: Settings, before: Any, distance: Any, collided: Any, seconds: float | None = None
) -> Array:
    """Return the unweighted terms of a step, of one robot or of arrays of them.

    A collision at the goal is a collision. A change of distance far beyond what the robot can
    drive in `seconds` is a new goal or a localisation jump, and is no progress.
    """
    reach = 3 * settings.action.top_speed * (seconds or _LOCKSTEP_SECONDS) + _NOISE_METRES
    gained = before - distance
    return reward_terms(
        progress=gained * (abs(gained) <= reach),
        success=(distance < settings.episode.goal_radius) * (1 - collided),
        collision=collided,
        step=1 + 0 * collided,
    )


def navigation_verdict(
    settings: Settings,
    previous_distance: float | None,
    distance: float | None,
    collided: bool,
    seconds: float | None = None,
) -> tuple[Array, Ending | None]:
    """Return one robot's terms, and its ending."""
    distance = NO_GOAL if distance is None else distance
    before = distance if previous_distance is None else previous_distance
    terms = navigation_terms(settings, before, distance, collided, seconds)
    return terms, "collision" if collided else "success" if terms[_SUCCESS] else None
