"""Several arenas of one task, stepped as one, each in a thread."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ros_ppo.experience import Outcome
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.spec import Array, Arrays


class SideBySide:
    """A `Simulator` whose streams are those of its parts, in order."""

    action_mask: Array | None = None

    def __init__(self, parts: Sequence[ArenaTask], threads: int = 1) -> None:
        self._parts, self._threads = parts, ThreadPoolExecutor(threads)
        self.spec, self.defines_success = parts[0].spec, parts[0].defines_success
        *self._splits, self.streams = np.cumsum([each.streams for each in parts]).tolist()
        self.observation = _joined([each.observation for each in parts])

    def step(self, commands: Array) -> Outcome:
        shares = np.split(commands, self._splits)
        outcomes = list(self._threads.map(ArenaTask.step, self._parts, shares))
        self.observation = _joined([each.observation for each in self._parts])
        return Outcome(
            _joined([each.observation for each in outcomes]),
            np.concatenate([each.reward_terms for each in outcomes]),
            [ending for each in outcomes for ending in each.endings],
            np.concatenate([each.active for each in outcomes]),
            _joined([each.costs for each in outcomes]),
        )

    def close(self) -> None:
        self._threads.shutdown()


def _joined(observations: Sequence[Arrays]) -> Arrays:
    return {key: np.concatenate([each[key] for each in observations]) for key in observations[0]}
