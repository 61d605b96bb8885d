"""The outcome of a step, and the summary of an episode."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.settings.robot import RewardSettings
from ros_ppo.spec import Array, Arrays

Ending = Literal[
    "success", "collision", "guard_stop", "done", "timeout", "interrupted", "success_at_limit"
]
TRUNCATIONS = ("timeout", "interrupted", "success_at_limit")


@dataclass
class Outcome:
    """What a step led to. Arrays are `[stream, ...]`, and `endings` has an entry for each stream.

    An agent that has finished is not `active` until its team's next episode. Where an operator took
    over, `executed` is the command that the robot really got. `costs` are the named parts of the
    `custom` term that come from `shaping`.
    """

    observation: Arrays
    reward_terms: Array
    endings: list[Ending | None]
    active: Array
    costs: Arrays = field(default_factory=dict)
    takeover: Array | None = None
    executed: Array | None = None


class Episode(BaseModel):
    """A finished episode. For a team, `terms` is the mean over its agents."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    ending: Ending
    length: int
    terms: dict[str, float]

    @property
    def total(self) -> float:
        return sum(self.terms.values())


def stack_frames(stack: Array, frame: Array) -> Array:
    """Return a stack of frames along the last axis, with the oldest dropped and `frame` added."""
    size = frame.shape[-1]
    return frame if stack.shape[-1] == size else np.concatenate([stack[..., size:], frame], -1)


def weight_vector(weights: RewardSettings) -> Array:
    return np.array([getattr(weights, term) for term in REWARD_TERMS], np.float32)
