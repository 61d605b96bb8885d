"""Draws actions in NumPy. `models.distributions` scores the same laws in torch."""

import math

import numpy as np

from ros_ppo.spec import ActionSpec, Array

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)


def sample(spec: ActionSpec, parameters: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return `[stream, size]` actions and their `[stream]` log-probabilities."""
    if spec.discrete:
        return _categorical(spec.choices, parameters, rng)
    mean, log_std = parameters[:, : spec.size], parameters[:, spec.size :]
    std = np.exp(log_std)
    noise = rng.standard_normal(mean.shape, np.float32)
    action = np.minimum(np.maximum(mean + std * noise, -1), 1)
    log_prob = -0.5 * noise**2 - log_std - _LOG_SQRT_TAU
    for at in zip(*np.nonzero(np.abs(action) == 1), strict=True):
        beyond = (1 - action[at] * mean[at]) / std[at]
        log_prob[at] = math.log(0.5 * math.erfc(beyond / math.sqrt(2)))
    return action, log_prob.sum(-1)


def _categorical(
    choices: tuple[int, ...], logits: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    actions, log_prob = [], np.zeros(len(logits), np.float32)
    for part in np.split(logits, np.cumsum(choices)[:-1], -1):
        choice = (part + rng.gumbel(size=part.shape)).argmax(-1)
        actions.append(choice)
        log_prob += part[np.arange(len(part)), choice] - np.logaddexp.reduce(part, -1)
    return np.stack(actions, -1), log_prob
