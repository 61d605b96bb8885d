"""Log-probabilities and entropies of actions. `acting.sampling` uses the same distributions."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ros_ppo.spec import ActionSpec

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)
UNAVAILABLE_LOGIT = -1e9


class Score(NamedTuple):
    """Each field is summed over the action's dimensions."""

    log_prob: Tensor
    entropy: Tensor


def score(
    spec: ActionSpec, parameters: Tensor, action: Tensor, mask: Tensor | None = None
) -> Score:
    """Score `[..., size]` actions. `parameters` is logits, or `[mean, log std]`."""
    if not spec.discrete:
        return _clipped_normal(parameters, action)
    logits = parameters if mask is None else parameters.masked_fill(~mask, UNAVAILABLE_LOGIT)
    parts = [part.log_softmax(-1) for part in logits.split(list(spec.choices), -1)]
    taken = [part.gather(-1, each) for part, each in zip(parts, action.split(1, -1), strict=True)]
    log_chance = torch.cat(parts, -1)
    return Score(torch.cat(taken, -1).sum(-1), -(log_chance.exp() * log_chance).sum(-1))


def _clipped_normal(parameters: Tensor, action: Tensor) -> Score:
    """Score a normal draw clipped to [-1, 1] (Fujita and Maeda 2018, arXiv:1802.07564).

    An action on a bound has the probability of the whole tail beyond it. The entropy is that of
    the draw before clipping.
    """
    mean, log_std = parameters.chunk(2, -1)
    z, bound = (mean - action) / log_std.exp(), action.trunc()
    density = -0.5 * z.square() - log_std - _LOG_SQRT_TAU
    log_prob = torch.where(bound == 0, density, torch.special.log_ndtr(bound * z))
    return Score(log_prob.sum(-1), log_std.sum(-1) + action.shape[-1] * (0.5 + _LOG_SQRT_TAU))
