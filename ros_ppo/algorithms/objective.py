"""PPO's loss and its derivative. On so few numbers NumPy is several times as fast as autograd."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ros_ppo.algorithms.state import Statistics
from ros_ppo.models.distributions import score
from ros_ppo.settings.learning import PpoSettings
from ros_ppo.spec import ActionSpec, Array, Arrays, between

# Bounds the variance that one badly out-of-date step can add.
_MAX_LAG_WEIGHT = 3.0
# The ratio of an action that the policy has all but ruled out would overflow.
_MAX_LOG_RATIO = 20.0


class Objective(NamedTuple):
    """The means of a loss's terms, and its derivative by each of the networks' outputs."""

    statistics: Statistics
    d_distribution: Array
    d_value: Array


def clipped_objective(
    spec: ActionSpec,
    ppo: PpoSettings,
    value_scale: tuple[float, float],
    distribution: Array,
    value: Array,
    steps: Arrays,
) -> Objective:
    """Judge `[step, ...]` outputs by the columns of an annotated rollout.

    `value_scale` is the mean and the deviation by which the critic normalises returns.

    The loss is `policy_loss + value_weight * value_loss - entropy_bonus * entropy
    + saturation_weight * saturation_loss`. It is the decoupled one (Hilton et al. 2021,
    arXiv:2110.00641): clipped against the *proximal* policy, the learner's own at the start of the
    update, and weighted by how much likelier that finds an action than the policy that took it.
    """
    scored = score(spec, distribution, steps["action"], steps.get("action_mask"))
    lag_weight = np.minimum(np.exp(steps["proximal_log_prob"] - steps["log_prob"]), _MAX_LAG_WEIGHT)
    log_ratio = np.minimum(scored.log_prob - steps["proximal_log_prob"], _MAX_LOG_RATIO)
    ratio = np.exp(log_ratio)
    clipped = between(ratio, 1 - ppo.clip_range, 1 + ppo.clip_range)
    cost = -steps["advantage"] * lag_weight
    free, held = ratio * cost, clipped * cost
    error = value - (steps["return"] - value_scale[0]) / value_scale[1]

    terms = {
        "policy_loss": np.maximum(free, held),
        "value_loss": error * error,
        "entropy": scored.entropy,
        "kl": lag_weight * (ratio - 1 - log_ratio),
        "clip_fraction": ratio != clipped,
    }
    # A ratio is its own derivative by the log-probability. A clipped one has none.
    d_distribution = np.where(held > free, 0.0, free)[:, None] * scored.d_log_prob
    d_distribution -= ppo.entropy_bonus * scored.d_entropy
    if not spec.discrete:
        mean = distribution[:, : spec.size]
        beyond = mean - between(mean, -1, 1)
        terms["saturation_loss"] = (beyond * beyond).sum(-1)
        d_distribution[:, : spec.size] += 2 * ppo.saturation_weight * beyond
    count = len(value)
    means = np.array(list(terms.values())).sum(1) / count
    return Objective(
        dict(zip(terms, means.tolist(), strict=True)),
        d_distribution / count,
        2 * ppo.value_weight / count * error,
    )


def cloning_objective(
    spec: ActionSpec, distribution: Array, value: Array, steps: Arrays
) -> Objective:
    """Make the recorded actions likelier. Exploration noise and the critic stay as they are."""
    scored = score(spec, distribution, steps["action"], steps.get("action_mask"))
    d_distribution = -scored.d_log_prob / len(value)
    if not spec.discrete:
        d_distribution[:, spec.size :] = 0
    loss = -float(scored.log_prob.mean())
    return Objective({"cloning_loss": loss}, d_distribution, np.zeros_like(value))
