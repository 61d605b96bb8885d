"""Log-probabilities and entropies of actions. `acting.sampling` draws from the same laws."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch

from ros_ppo.spec import ActionSpec, Array

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)
UNAVAILABLE_LOGIT = -1e9


class Score(NamedTuple):
    """Sums over the action's dimensions, and their derivatives by the distribution's parameters."""

    log_prob: Array
    entropy: Array
    d_log_prob: Array
    d_entropy: Array


def score(spec: ActionSpec, parameters: Array, action: Array, mask: Array | None = None) -> Score:
    """Score `[..., size]` actions. `parameters` is logits, or `[mean, log std]`."""
    parameters = parameters.astype(np.float64)
    if spec.discrete:
        return _categorical(spec.choices, parameters, action, mask)
    return _clipped_normal(parameters, action.astype(np.float64))


def _clipped_normal(parameters: Array, action: Array) -> Score:
    """Score a normal draw clipped to [-1, 1] (Fujita and Maeda 2018, arXiv:1802.07564).

    An action on a bound has the probability of the whole tail beyond it. The entropy is that of
    the draw before clipping.
    """
    size = action.shape[-1]
    mean, log_std = parameters[..., :size], parameters[..., size:]
    std, side, inside = np.exp(log_std), np.sign(action), np.abs(action) < 1
    z = (action - mean) / std
    density = -0.5 * z * z - _LOG_SQRT_TAU
    tail = torch.special.log_ndtr(torch.from_numpy(-side * z)).numpy()
    log_prob = np.where(inside, density - log_std, tail)
    pull = np.where(inside, z, side * np.exp(density - tail))  # Minus the derivative by z.
    d_entropy = np.zeros_like(parameters)
    d_entropy[..., size:] = 1
    return Score(
        log_prob.sum(-1),
        log_std.sum(-1) + size * (0.5 + _LOG_SQRT_TAU),
        np.concatenate([pull / std, pull * z - inside], -1),
        d_entropy,
    )


def _categorical(
    choices: tuple[int, ...], logits: Array, action: Array, mask: Array | None
) -> Score:
    if mask is not None:
        logits = np.where(mask, logits, UNAVAILABLE_LOGIT)
    firsts = np.cumsum([0, *choices[:-1]])

    def over_each_dimension(reduction: np.ufunc, values: Array) -> Array:
        return reduction.reduceat(values, firsts, -1).repeat(choices, -1)

    logits = logits - over_each_dimension(np.maximum, logits)
    log_chance = logits - np.log(over_each_dimension(np.add, np.exp(logits)))
    chance, taken = np.exp(log_chance), np.zeros_like(logits)
    np.put_along_axis(taken, action + firsts, 1, -1)
    surprise = -chance * log_chance
    return Score(
        (taken * log_chance).sum(-1),
        surprise.sum(-1),
        taken - chance,
        surprise - chance * over_each_dimension(np.add, surprise),
    )
