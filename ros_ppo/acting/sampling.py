"""Draws actions without torch. `models.distributions` scores the same distributions in torch."""

import math

import numpy as np

from ros_ppo.spec import ActionSpec, Array

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Sampler:
    """Draws the actions of successive steps.

    Each step's noise is standard normal, and has `correlation` with the previous step's noise. With
    independent noise, a robot may only shake in place. Log-probabilities ignore the correlation.
    """

    def __init__(self, rng: np.random.Generator, correlation: float = 0.0) -> None:
        self._rng, self.correlation = rng, correlation
        self._noise: Array | None = None

    def draw(self, spec: ActionSpec, parameters: Array) -> tuple[Array, Array]:
        """Return `[stream, size]` actions and their `[stream]` log-probabilities."""
        if spec.discrete:
            return _categorical(spec.choices, parameters, self._rng)
        mean, log_std = parameters[:, : spec.size], parameters[:, spec.size :]
        noise = self._rng.standard_normal(mean.shape)
        if self.correlation and self._noise is not None:
            noise = self.correlation * self._noise + math.sqrt(1 - self.correlation**2) * noise
        self._noise = noise
        return _clipped_normal(mean, log_std, noise)


def _clipped_normal(mean: Array, log_std: Array, noise: Array) -> tuple[Array, Array]:
    std = np.exp(log_std)
    action = np.minimum(np.maximum(mean + std * noise, -1), 1, dtype=np.float32)
    log_prob = -0.5 * noise * noise - log_std - _LOG_SQRT_TAU
    if np.count_nonzero(bound := np.abs(action) == 1):
        beyond = ((1 - action * mean) / std)[bound] / math.sqrt(2)
        log_prob[bound] = np.log(list(map(math.erfc, beyond.tolist()))) - math.log(2)
    return action, log_prob.sum(-1, dtype=np.float32)


def _categorical(
    choices: tuple[int, ...], logits: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    actions, log_prob = [], np.zeros(len(logits), np.float32)
    for part in np.split(logits, np.cumsum(choices)[:-1], -1):
        choice = (part + rng.gumbel(size=part.shape)).argmax(-1)
        actions.append(choice)
        log_prob += part[np.arange(len(part)), choice] - np.logaddexp.reduce(part, -1)
    return np.stack(actions, -1), log_prob
