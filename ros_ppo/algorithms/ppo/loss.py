"""PPO's losses. Each is a mean over the valid steps of a minibatch."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from ros_ppo.algorithms.ppo.networks import Evaluation
from ros_ppo.buffers import Minibatch
from ros_ppo.models.distributions import score
from ros_ppo.settings.learning import PpoSettings
from ros_ppo.spec import ActionSpec

# Bounds the variance that one badly out-of-date step can add.
_MAX_LOG_LAG = math.log(3.0)
# Without this bound, the ratio of a very unlikely action would overflow.
_MAX_LOG_RATIO = 20.0


def clipped_loss(
    spec: ActionSpec, ppo: PpoSettings, seen: Evaluation, batch: Minibatch, value_target: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the loss on a minibatch of an annotated rollout, and its terms.

    It is the decoupled objective (Hilton et al. 2021, arXiv:2110.00641): clipped against the
    *proximal* policy, the learner's own at the start of the update, and weighted by the importance
    ratio of the proximal policy to the policy that acted.
    """
    steps = batch.columns
    log_prob, entropy = score(spec, seen.distribution, steps["action"], steps.get("action_mask"))
    log_ratio = (log_prob - steps["proximal_log_prob"]).clamp(max=_MAX_LOG_RATIO)
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - ppo.clip_range, 1 + ppo.clip_range)
    lag_weight = (steps["proximal_log_prob"] - steps["log_prob"]).clamp(max=_MAX_LOG_LAG).exp()
    cost = -steps["advantage"] * lag_weight

    terms = {
        "policy_loss": torch.maximum(ratio * cost, clipped * cost),
        "value_loss": (seen.value - value_target).square(),
        "entropy": entropy,
    }
    loss = terms["policy_loss"] + ppo.value_weight * terms["value_loss"]
    loss = loss - ppo.entropy_bonus * entropy
    if not spec.discrete:
        beyond = torch.nn.functional.softshrink(seen.distribution[..., : spec.size], 1.0)
        terms["saturation_loss"] = beyond.square().sum(-1)
        loss = loss + ppo.saturation_weight * terms["saturation_loss"]
    if seen.hints is not None and "hints" in steps:
        terms["hint_loss"] = (seen.hints - steps["hints"]).square().sum(-1)
        loss = loss + ppo.hint_weight * terms["hint_loss"]

    share = batch.valid / batch.valid.sum()
    with torch.no_grad():
        terms |= {"kl": lag_weight * (ratio - 1 - log_ratio), "clip_fraction": ratio != clipped}
        figures = (torch.stack(list(terms.values())) * share).sum((1, 2))
    return (loss * share).sum(), dict(zip(terms, figures, strict=True))


def cloning_loss(spec: ActionSpec, distribution: Tensor, batch: Minibatch) -> Tensor:
    """Make the recorded actions likelier. Exploration noise stays as it is."""
    if not spec.discrete:
        mean, log_std = distribution.chunk(2, -1)
        distribution = torch.cat([mean, log_std.detach()], -1)
    scored = score(spec, distribution, batch.columns["action"], batch.columns.get("action_mask"))
    return -(scored.log_prob * batch.valid).sum() / batch.valid.sum()
