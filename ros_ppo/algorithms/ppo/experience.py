"""Joins an update's new and reused segments into one rollout."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ros_ppo.buffers import Rollout, RolloutBuffer
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.settings.robot import RewardSettings
from ros_ppo.spec import Array, Spec
from ros_ppo.wire.messages import Sourced


class CriticMemory(NamedTuple):
    """The critic's memory before each stream. Collectors run only the actor, and lack it.

    `links` are `(earlier, later)` streams, in order, where each later one continues an earlier one.
    """

    first: Array
    links: list[tuple[Array, Array]]


@dataclass
class _Piece:
    """A segment, and the critic's `[stream, size]` memory before it."""

    rollout: Rollout
    reward_weights: RewardSettings
    memory: Array


class Experience:
    """Call `gather` for each update, and `keep` if the update succeeded."""

    def __init__(self, spec: Spec, memory_size: int = 0, critic_size: int = 0) -> None:
        self._critic_size = critic_size
        self._buffer, self._memory_size = RolloutBuffer(spec, 1), memory_size
        self._carried: dict[tuple[str, int], Array] = {}
        self._ends: dict[str, tuple[int, Array]] = {}
        self._earlier: list[list[_Piece]] = []
        self._used: list[list[_Piece]] = []

    def gather(self, segments: list[Sourced]) -> tuple[Rollout, CriticMemory]:
        new, links, streams = [], [], np.arange(0)
        self._ends = {}
        for source, segment in segments:
            rollout = segment.rollout
            streams = np.arange(len(rollout.lengths)) + streams.max(initial=-1) + 1
            memory = np.zeros((len(streams), self._critic_size), np.float32)
            if self._memory_size:
                # A blank actor memory marks a new episode, also after an interruption.
                continues = rollout.columns["actor_memory"][0].any(-1)
                step, earlier = self._ends.get(source, (-1, streams))
                if step == segment.first_step:
                    links.append((earlier[continues], streams[continues]))
                memory = (
                    self._carried.get((source, segment.first_step), memory) * continues[:, None]
                )
                self._ends[source] = (segment.first_step + segment.steps, streams)
            new.append(_Piece(rollout, segment.reward_weights, memory))

        weights = new[-1].reward_weights
        reused = [
            each for group in self._earlier for each in group if each.reward_weights == weights
        ]
        # Only `keep` restores these, so a rollout with NaN affects just one update.
        self._used, self._earlier = [new, *self._earlier], []
        first = np.concatenate([each.memory for each in new + reused])
        rollout = self.concatenate([each.rollout for each in new + reused])
        return rollout, CriticMemory(first, links)

    def keep(self, annotated: Rollout, reused_rollouts: int) -> None:
        self._earlier, new = self._used[:reused_rollouts], self._used[0]
        if not self._memory_size:
            return
        before = annotated.columns["critic_memory"][0].copy()
        bounds = np.cumsum([len(each.memory) for each in new])
        for piece, memory in zip(new, np.split(before, bounds), strict=False):
            piece.memory = memory
        self._carried = {key: a for key, a in self._carried.items() if key[0] not in self._ends}
        for source, (step, streams) in self._ends.items():
            last = annotated.lengths[streams] - 1
            self._carried[source, step] = annotated.columns["next_critic_memory"][last, streams]

    def concatenate(self, rollouts: list[Rollout]) -> Rollout:
        """Join rollouts along the stream axis. The next call overwrites the result."""
        if len(rollouts) == 1:
            return rollouts[0]
        buffer = self._buffer
        steps = max(buffer.steps, *(len(each.stored) for each in rollouts))
        streams = max(buffer.streams, sum(len(each.lengths) for each in rollouts))
        if (steps, streams) != (buffer.steps, buffer.streams):
            hints = rollouts[0].columns.get("hints", np.zeros(0)).shape[-1]
            sizes = steps, streams, self._memory_size, len(REWARD_TERMS), hints
            buffer = RolloutBuffer(buffer.spec, *sizes)
        buffer.clear()
        for rollout in rollouts:
            buffer.extend(rollout)
        self._buffer = buffer
        return buffer.rollout()
