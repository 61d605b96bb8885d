"""Draws actions without torch. `models.distributions` scores the same laws in torch."""

import math

import numpy as np

from ros_ppo.spec import ActionSpec, Array

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)
_DRAWN_AT_ONCE = 256


class Sampler:
    """Draws the actions of successive steps.

    Each step's normal noise is standard, and has `correlation` with the last step's: a robot that
    is jerked to and fro explores nothing. Log-probabilities are those of one step on its own.
    """

    def __init__(self, rng: np.random.Generator, correlation: float = 0.0) -> None:
        self._rng, self._correlation = rng, correlation
        self._drawn: list[float] = []
        self._noise: list[float] = []

    def draw(self, spec: ActionSpec, parameters: Array) -> tuple[Array, Array]:
        """Return `[stream, size]` actions and their `[stream]` log-probabilities."""
        if spec.discrete:
            return _categorical(spec.choices, parameters, self._rng)
        rows, size = parameters.tolist(), spec.size
        noise = iter(self._next_noise(len(rows) * size))
        actions, log_probs = [], []
        for row in rows:
            action, log_prob = zip(*map(_clipped_normal, row, row[size:], noise), strict=True)
            actions.append(action)
            log_probs.append(sum(log_prob))
        return np.array(actions, np.float32), np.array(log_probs, np.float32)

    def _next_noise(self, count: int) -> list[float]:
        if len(self._drawn) < count:
            self._drawn = self._rng.standard_normal(max(count, _DRAWN_AT_ONCE)).tolist()
        fresh, self._drawn[-count:] = self._drawn[-count:], []
        if self._correlation and self._noise:
            kept, share = self._correlation, math.sqrt(1 - self._correlation**2)
            fresh = [kept * old + share * new for old, new in zip(self._noise, fresh, strict=True)]
        self._noise = fresh
        return fresh


def _clipped_normal(mean: float, log_std: float, noise: float) -> tuple[float, float]:
    """On plain floats: for a robot's few numbers, each NumPy call costs more than all of this."""
    std = math.exp(log_std)
    action = mean + std * noise
    if abs(action) < 1:
        return action, -0.5 * noise**2 - log_std - _LOG_SQRT_TAU
    bound = math.copysign(1, action)
    return bound, math.log(0.5 * math.erfc((1 - bound * mean) / std / math.sqrt(2)))


def _categorical(
    choices: tuple[int, ...], logits: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    actions, log_prob = [], np.zeros(len(logits), np.float32)
    for part in np.split(logits, np.cumsum(choices)[:-1], -1):
        choice = (part + rng.gumbel(size=part.shape)).argmax(-1)
        actions.append(choice)
        log_prob += part[np.arange(len(part)), choice] - np.logaddexp.reduce(part, -1)
    return np.stack(actions, -1), log_prob
