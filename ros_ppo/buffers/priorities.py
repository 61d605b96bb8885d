"""Sampling in proportion to priority, with a sum tree."""

import numpy as np

from ros_ppo.spec import Array

# A wide tree has few levels, so it needs few NumPy calls, which are the main cost.
_FAN_OUT = 16
_RUNNING_SUM = np.triu(np.ones((_FAN_OUT, _FAN_OUT + 1)), 1)
_ONES = np.ones(_FAN_OUT)
_MAX_ROOTS = 4096


class SumTree:
    """Non-negative weights, each 0 at first. Parents are recomputed, so rounding does not drift."""

    def __init__(self, capacity: int) -> None:
        self._levels = []
        while True:
            capacity = -(-capacity // _FAN_OUT)
            self._levels.append(np.zeros(capacity * _FAN_OUT))
            if capacity * _FAN_OUT <= _MAX_ROOTS:
                break

    @property
    def weights(self) -> Array:
        return self._levels[0]

    def set(self, indices: Array, weights: Array | float) -> None:
        self._levels[0][indices] = weights
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            indices = indices // _FAN_OUT
            parents[indices] = children.reshape(-1, _FAN_OUT).take(indices, 0) @ _ONES

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw indices with replacement. One of weight 0 is never drawn."""
        draws = rng.random((len(self._levels), count))
        sums = self._levels[-1].cumsum()
        indices = sums.searchsorted(draws[0] * sums[-1], side="right")
        # A new draw on each level keeps rounding from ever pointing past the last child.
        for children, draw in zip(self._levels[-2::-1], draws[1:], strict=True):
            sums = children.reshape(-1, _FAN_OUT).take(indices, 0) @ _RUNNING_SUM
            beyond = sums > (draw * sums[:, -1])[:, None]
            indices = indices * _FAN_OUT + beyond.argmax(1) - 1
        return indices
