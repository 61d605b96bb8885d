"""Errors for settings that need more RAM than the learner can use."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ros_ppo.buffers.ram import free_bytes
from ros_ppo.errors import RosPpoError
from ros_ppo.plugins import cause
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

_NUMBERS_BYTES = 64  # For a step's action, reward, flags and value estimates.


def check_rollouts_fit(spec: Spec, settings: Settings, *, on_policy: bool, copies: int = 1) -> None:
    observations = spec.observations.values()
    each_step = sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in observations)
    steps = settings.rollout.segment_steps * spec.agents * copies
    if on_policy:
        steps = max(steps, settings.rollout.steps)
    needed = 2 * steps * (each_step + _NUMBERS_BYTES)  # An update copies them once.
    if needed > (free := free_bytes()):
        raise RosPpoError(
            f"an update on {steps} steps needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
            "are free: lower rollout.steps, rollout.segment_steps, "
            f"{'pretrain.copies ' if copies > 1 else ''}or the images' size"
        )


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a plain RuntimeError.
        words = ("can't allocate memory", "out of memory")
        if isinstance(error, RuntimeError) and not any(each in str(error) for each in words):
            raise
        raise RosPpoError(
            f"the learner ran out of memory ({cause(error)}): use a smaller replay.capacity, "
            "networks, minibatches or images"
        ) from None
