"""The base class of off-policy algorithms, which manages the replay buffer."""

from __future__ import annotations

import logging
import math
from abc import abstractmethod
from collections.abc import Iterable

import numpy as np

from ros_ppo.algorithms.base import Algorithm, Statistics
from ros_ppo.buffers import ReplayBuffer, Rollout
from ros_ppo.experience import weight_vector
from ros_ppo.models.encoders import Encoders
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.wire.messages import Sourced

_log = logging.getLogger(__name__)


class OffPolicy(Algorithm):
    """Stores every step, and takes `updates_per_step` gradient steps for each through `update`.

    Replay samples whose index is below `recorded` come from demonstrations.
    """

    on_policy = False
    random_steps = 1000
    updates_per_step = 1.0
    recorded = 0
    _pending_steps = 0.0

    @abstractmethod
    def update(self, replay: ReplayBuffer, gradient_steps: int) -> Statistics:
        """Take that many gradient steps."""

    def start(
        self, demonstrations: list[Sourced], earlier: Iterable[Sourced] = (), *, resumed: bool
    ) -> None:
        settings = self.settings
        self._pretrained = bool(settings.init_from)
        self.replay = ReplayBuffer(
            self.encoders.stored_spec if self.encoders else self.spec,
            settings.replay.capacity,
            reward_terms=len(REWARD_TERMS),
            prioritized=settings.replay.prioritized,
            alpha=settings.replay.alpha,
            min_priority=settings.replay.min_priority,
            normalize_actions=False,
            seed=settings.seed,
        )
        self.replay.reward_weights = weight_vector(settings.reward)
        _log.info("the replay buffer will take %.2f GB when full", self.replay.nbytes / 1e9)
        self._store(demonstrations)
        self.recorded = self.replay.written
        self._store(earlier)
        if demonstrations and not resumed:
            self._fit_normalizers(demonstrations)
            self.update(self.replay, settings.demonstrations.gradient_steps)

    def learn(self, segments: list[Sourced], step: int) -> Statistics:
        return self.catch_up() if self.take(segments) else {}

    def take(self, segments: list[Sourced]) -> bool:
        """Store the segments, and return whether the random steps are over."""
        self._store(segments)
        self.replay.reward_weights = weight_vector(segments[-1][1].reward_weights)
        # The normalisers stay fixed once learning starts, or the target networks would be wrong.
        if not (self._pretrained or any(optimizer.state for optimizer in self.optimizers)):
            self._fit_normalizers(segments)
        if len(self.replay) < max(min(self.random_steps, self.replay.capacity // 2), 1):
            return False
        steps = [segment.steps for _, segment in segments]
        # In real time a backlog is stored, but adds no extra gradient steps.
        counted = sum(steps) if self.settings.lockstep else min(sum(steps), 2 * max(steps))
        self._pending_steps += counted * self.updates_per_step
        return True

    def catch_up(self) -> Statistics:
        """Take the pending gradient steps."""
        steps = math.floor(self._pending_steps)
        self._pending_steps -= steps
        with self.undone_unless_finite() as statistics:
            if steps:
                statistics |= {k: float(v) for k, v in self.update(self.replay, steps).items()}
        return {**statistics, "gradient_steps": steps, "replay_size": len(self.replay)}

    def _fit_normalizers(self, segments: list[Sourced]) -> None:
        for encoders in self.model.modules():
            if isinstance(encoders, Encoders):
                for _, segment in segments:
                    encoders.update_statistics(segment.rollout.observations, segment.rollout.active)

    def _store(self, segments: Iterable[Sourced]) -> None:
        for source, segment in segments:
            self._store_rollout(source, self.through_trunks(segment.rollout))

    def _store_rollout(self, source: str, rollout: Rollout) -> None:
        finals = {tuple(at): end for end, at in enumerate(rollout.final_index.tolist())}
        columns, observations = rollout.columns, rollout.observations
        for stream, row in np.argwhere(rollout.active.T).tolist():
            at = (row, stream)
            if at in finals:
                following = {key: a[finals[at]] for key, a in rollout.final_observations.items()}
            else:
                following = {key: a[row + 1, stream] for key, a in observations.items()}
            self.replay.add(
                {key: array[at] for key, array in observations.items()},
                columns["action"][at],
                columns["reward_terms"][at],
                following,
                terminated=columns["terminated"][at],
                truncated=columns["truncated"][at],
                stream=(source, stream),
            )
