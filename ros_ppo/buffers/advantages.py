"""Generalised advantage estimation (Schulman et al. 2016, arXiv:1506.02438)."""

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array


def gae(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    truncated: Array,
    *,
    gamma: float,
    lam: float,
) -> tuple[Array, Array]:
    """Return `(advantages, returns)`. Every array is `[time, stream]`.

    `next_values[t]` is the value of the observation that step `t` led to, before any reset.
    A terminated step is not bootstrapped. A truncated step, and the last one, bootstrap from
    `next_values`. A step that is both counts as terminated.

    `lam=0` gives the one-step TD error, and `lam=1` the discounted return minus the value.
    """
    others = {
        "values": values,
        "next_values": next_values,
        "terminated": terminated,
        "truncated": truncated,
    }
    for name, array in others.items():
        if np.shape(array) != np.shape(rewards):
            raise RosPpoError(f"{name} is {np.shape(array)}, but rewards is {np.shape(rewards)}")
    if not (0 <= gamma <= 1 and 0 <= lam <= 1):
        raise RosPpoError(f"gamma ({gamma}) and lam ({lam}) must be between 0 and 1")

    # Multiplying by 0 would let a NaN after an episode's end into the result.
    future = np.where(terminated, 0.0, np.asarray(next_values, np.float64))
    advantages = rewards + gamma * future - values
    continues = ~np.logical_or(terminated, truncated)
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += np.where(continues[step], gamma * lam * advantages[step + 1], 0)
    dtype = np.result_type(np.asarray(rewards), np.asarray(values), np.float32)
    return advantages.astype(dtype), (advantages + values).astype(dtype)
