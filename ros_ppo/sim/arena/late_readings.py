"""Gives each robot observations that are some periods old, as a slow sensor or computer does."""

from __future__ import annotations

import numpy as np

from ros_ppo.spec import Array, Arrays


class LateReadings:
    def __init__(self, most: int, robots: int, rng: np.random.Generator) -> None:
        self._most, self._rng, self._ages = most, rng, np.zeros(robots, int)
        self._past: Arrays = {}
        """Each is `[age, robot, ...]`."""

    def begin(self, robots: Array, first: Arrays) -> None:
        """Draw those robots' delays for a new episode."""
        self._ages[robots] = np.rint(self._rng.uniform(0, self._most, len(robots)))
        for name, array in first.items() if self._most else ():
            shape = self._most + 1, len(self._ages), *array.shape[1:]
            self._past.setdefault(name, np.zeros(shape, array.dtype))[:, robots] = array

    def exchange(self, newest: Arrays) -> Arrays:
        """Take all robots' observations, and return those that reach them now."""
        if not self._most:
            return newest
        self._past = {k: np.concatenate([newest[k][None], a[:-1]]) for k, a in self._past.items()}
        return {k: a[self._ages, np.arange(len(self._ages))] for k, a in self._past.items()}
