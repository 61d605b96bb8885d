"""Log-probabilities and entropies of actions. `acting.sampling` draws from the same laws."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from ros_ppo.spec import ActionSpec

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)
UNAVAILABLE_LOGIT = -1e9


def log_prob_and_entropy(
    spec: ActionSpec, parameters: Tensor, action: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Sum both over the action's dimensions. `parameters` is logits, or `[mean, log std]`."""
    if spec.discrete:
        return _categorical(spec.choices, parameters, action, mask)
    return _clipped_normal(parameters, action)


def _clipped_normal(parameters: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
    """Score a normal draw clipped to [-1, 1] (Fujita and Maeda 2018, arXiv:1802.07564).

    An action on a bound has the probability of the whole tail beyond it. The entropy is that of
    the draw before clipping.
    """
    mean, log_std = parameters.chunk(2, -1)
    score = (action - mean) * torch.exp(-log_std)
    density = -0.5 * score**2 - log_std - _LOG_SQRT_TAU
    tail = torch.special.log_ndtr(-action.sign() * score)
    log_prob = torch.where(action.abs() >= 1, tail, density)
    return log_prob.sum(-1), (log_std + (0.5 + _LOG_SQRT_TAU)).sum(-1)


def _categorical(
    choices: tuple[int, ...], logits: Tensor, action: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor]:
    if mask is not None:
        logits = logits.masked_fill(~mask, UNAVAILABLE_LOGIT)
    log_probs, entropies = [], []
    for dimension, part in enumerate(logits.split(list(choices), -1)):
        table = part.log_softmax(-1)
        log_probs.append(table.gather(-1, action[..., dimension, None]))
        entropies.append(-(table.exp() * table).sum(-1, keepdim=True))
    return torch.cat(log_probs, -1).sum(-1), torch.cat(entropies, -1).sum(-1)
