"""What a step and an episode come to. The task makes these, and the rest passes them on."""

from __future__ import annotations

from dataclasses import dataclass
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

    An agent whose episode is over is not `active` until its team's is too. Where an operator took
    over, `executed` is the command that the robot really got.
    """

    observation: Arrays
    reward_terms: Array
    endings: list[Ending | None]
    active: Array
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


def weight_vector(weights: RewardSettings) -> Array:
    return np.array([getattr(weights, term) for term in REWARD_TERMS], np.float32)
