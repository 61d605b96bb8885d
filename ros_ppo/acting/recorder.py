"""Fills segments of experience while it acts."""

from __future__ import annotations

import copy

import numpy as np

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.pilot import Pilot
from ros_ppo.acting.sampling import Sampler
from ros_ppo.buffers import RolloutBuffer
from ros_ppo.experience import TRUNCATIONS, Outcome
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.wire.messages import Segment


class Recorder(Pilot):
    """A pilot that explores, and appends to `segments` each time one is complete."""

    def __init__(self, spec: Spec, streams: int, settings: Settings, rng: np.random.Generator):
        sampler = Sampler(rng, settings.policy.noise_correlation)
        super().__init__(streams, spec.agents, settings.reward, sampler)
        self.segments: list[Segment] = []
        self.version = -1
        self.steps = 0
        self.spec, self._streams = spec, streams
        self._whole_episodes = settings.rollout.episodes > 0
        whole = settings.episode.max_steps
        self._length = whole if self._whole_episodes else settings.rollout.segment_steps
        self._buffer: RolloutBuffer | None = None

    @property
    def mid_segment(self) -> bool:
        return bool(self._buffer)

    def set_actor(self, actor: Actor, version: int) -> None:
        if self._buffer is None or actor.memory_size != self.actor.memory_size:
            self._buffer = RolloutBuffer(
                self.spec, self._length, self._streams, actor.memory_size, len(REWARD_TERMS)
            )
            self.memory = None
        self.actor, self.version = actor, version

    def act(self, observation: Arrays, action_mask: Array | None = None) -> Array:
        self._observation = observation
        self._columns: Arrays = {"version": np.full(self._streams, self.version)}
        if self.memory is not None:
            self._columns["actor_memory"] = self.memory
        if action_mask is not None:
            self._columns["action_mask"] = action_mask
        return super().act(observation, action_mask)

    def observe(self, outcome: Outcome) -> None:
        assert self._buffer is not None
        action = self._decision.action
        if outcome.takeover is not None and outcome.executed is not None:
            executed = self.spec.action.from_command(outcome.executed)
            action = np.where(outcome.takeover[:, None], executed, action)
            self._columns["takeover"] = outcome.takeover
        self._buffer.add(
            self._observation,
            outcome.observation,
            action=action,
            log_prob=self._decision.log_prob,
            reward=outcome.reward_terms @ self._weights,
            reward_terms=outcome.reward_terms,
            terminated=[each is not None and each not in TRUNCATIONS for each in outcome.endings],
            truncated=[each in TRUNCATIONS for each in outcome.endings],
            active=outcome.active,
            **self._columns,
        )
        self.steps += self._streams // self.spec.agents
        super().observe(outcome)
        self._cut_if_complete()

    def interrupt(self) -> None:
        super().interrupt()
        if self._buffer:
            self._buffer.truncate()
            self._cut_if_complete()

    def _cut_if_complete(self) -> None:
        assert self._buffer is not None
        if self._buffer.full or (self._whole_episodes and self.episodes):
            steps = len(self._buffer) * self._streams // self.spec.agents
            self.segments.append(
                Segment(
                    first_step=self.steps - steps,
                    steps=steps,
                    episodes=self.episodes,
                    reward_weights=self.reward_weights,
                    rollout=copy.deepcopy(self._buffer.rollout()),
                )
            )
            self.episodes = []
            self._buffer.clear()
