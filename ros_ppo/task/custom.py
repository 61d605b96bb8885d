"""A reward and an ending from the user's own function."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ros_ppo.errors import RosPpoError
from ros_ppo.plugins import load_named
from ros_ppo.spec import Array, Arrays


@dataclass(frozen=True)
class Transition:
    """One robot's step. Observations are keyed by name, and `command` is in the robot's units."""

    observation: Arrays
    command: Array
    next_observation: Arrays
    step: int


@dataclass(frozen=True)
class Verdict:
    """`success` ends the episode as a success, and `done` as anything else."""

    reward: float = 0.0
    done: bool = False
    success: bool = False


def load_function(name: str) -> Callable[[Transition], Verdict]:
    """Load `module:function` or `file.py:function`. It may return a plain number too."""
    function = load_named("task.function", name)

    def checked(transition: Transition) -> Verdict:
        try:
            result = function(transition)
            verdict = result if isinstance(result, Verdict) else Verdict(float(result))
        except Exception as error:  # The user needs their own traceback.
            raise RuntimeError(f"task.function {name} failed") from error
        if not math.isfinite(verdict.reward):
            raise RosPpoError(f"task.function {name} gave the reward {verdict.reward}")
        return verdict

    return checked
