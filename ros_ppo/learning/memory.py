"""Refuses settings that are each within their limits, and together too large for the host."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import psutil

from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

_NUMBERS_BYTES = 64  # A step's action, reward, flags and estimates.


def check_rollouts_fit(spec: Spec, settings: Settings, *, on_policy: bool, copies: int = 1) -> None:
    observations = spec.observations.values()
    each_step = sum(math.prod(each.shape) * np.dtype(each.dtype).itemsize for each in observations)
    steps = settings.rollout.segment_steps * spec.agents * copies
    if on_policy:
        steps = max(steps, settings.rollout.steps)
    needed, there = steps * (each_step + _NUMBERS_BYTES), psutil.virtual_memory().total
    if 2 * needed > there:  # An update copies them once.
        raise RosPpoError(
            f"an update on {steps} steps needs {2 * needed / 1e9:.0f} GB, and this host has "
            f"{there / 1e9:.0f}: lower rollout.steps, rollout.segment_steps, "
            f"{'pretrain.copies ' if copies > 1 else ''}or the images' size"
        )


@contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch has no class for it.
        words = ("can't allocate memory", "out of memory")
        if isinstance(error, RuntimeError) and not any(each in str(error) for each in words):
            raise
        raise RosPpoError(
            "the learner ran out of memory: use smaller networks, minibatches or images"
        ) from None
