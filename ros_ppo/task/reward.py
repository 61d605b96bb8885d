"""The reward for driving to a goal."""

from __future__ import annotations

import numpy as np

from ros_ppo.experience import Ending
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array

_LOCKSTEP_SECONDS = 1.0  # A lock-step robot's period is its own, so allow a long one.
_NOISE_METRES = 0.05
_PROGRESS, _SUCCESS, _COLLISION, _STEP = map(
    REWARD_TERMS.index, ("progress", "success", "collision", "step")
)


def reward_terms(**terms: float) -> Array:
    return np.array([terms.get(name, 0.0) for name in REWARD_TERMS], np.float32)


def navigation_terms(
    settings: Settings,
    before: Array,
    distance: Array,
    collided: Array,
    seconds: float | None = None,
) -> Array:
    """Return the unweighted `[robot, term]` of a step. A distance is NaN where there is none.

    A collision at the goal is a collision. A change of distance far beyond what the robot can
    drive in `seconds` is a new goal or a localisation jump, and is no progress.
    """
    reach = 3 * settings.action.top_speed * (seconds or _LOCKSTEP_SECONDS) + _NOISE_METRES
    terms, gained = np.zeros((len(distance), len(REWARD_TERMS)), np.float32), before - distance
    terms[:, _PROGRESS] = np.where(np.abs(gained) <= reach, gained, 0)
    terms[:, _SUCCESS] = (distance < settings.episode.goal_radius) & ~collided
    terms[:, _COLLISION], terms[:, _STEP] = collided, 1
    return terms


def navigation_verdict(
    settings: Settings,
    previous_distance: float | None,
    distance: float | None,
    collided: bool,
    seconds: float | None = None,
) -> tuple[Array, Ending | None]:
    """Return one robot's terms, and its ending."""
    before, after = np.array([[previous_distance], [distance]], float)
    (terms,) = navigation_terms(settings, before, after, np.array([collided]), seconds)
    return terms, "collision" if collided else "success" if terms[_SUCCESS] else None
