"""Fills segments of experience while it acts."""

from __future__ import annotations

import copy

import numpy as np

from ros_ppo.acting.actor import Actor, Decision
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.acting.sampling import Sampler
from ros_ppo.buffers import RolloutBuffer
from ros_ppo.experience import TRUNCATIONS, Outcome
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.wire.messages import Segment


class Recorder(PolicyRunner):
    """A runner that explores, and appends to `segments` each time one is complete."""

    def __init__(
        self, spec: Spec, streams: int, settings: Settings, rng: np.random.Generator
    ) -> None:
        self._noise, self._correlation = Sampler(rng), settings.policy.noise_correlation
        super().__init__(streams, spec.agents, settings.reward, self._noise)
        self.segments: list[Segment] = []
        self.version = -1
        self.steps = self.steps_cut = self.segments_cut = 0
        self.spec, self._streams = spec, streams
        self._whole_episodes = settings.rollout.episodes > 0
        whole = settings.episode.max_steps
        self._length = whole if self._whole_episodes else settings.rollout.segment_steps
        self._buffer: RolloutBuffer | None = None
        self._unstored: list[tuple] = []

    @property
    def mid_segment(self) -> bool:
        return self.steps > self.steps_cut

    def set_actor(self, actor: Actor, version: int, *, on_policy: bool = True) -> None:
        # An on-policy ratio assumes that each step's noise is independent.
        self._noise.correlation = 0.0 if on_policy else self._correlation
        if self._buffer is None or actor.memory_size != self.actor.memory_size:
            sizes = self._length, self._streams, actor.memory_size, len(REWARD_TERMS)
            self._buffer = RolloutBuffer(self.spec, *sizes)
            self.memory, self.steps_cut, self._unstored = None, self.steps, []
        self.actor, self.version = actor, version

    def act(self, observation: Arrays, action_mask: Array | None = None) -> Array:
        # Newer weights may come before the outcome does.
        self._acted_on = observation, action_mask, self.version
        return super().act(observation, action_mask)

    def observe(self, outcome: Outcome) -> None:
        """Keep the step for `store`. Until then, its arrays must not be changed."""
        chosen = self._decision, self.memory, self._weights
        self._unstored.append((*self._acted_on, *chosen, outcome))
        self.steps += self._streams // self.spec.agents
        super().observe(outcome)
        self._cut_if_complete()

    def interrupt(self) -> None:
        super().interrupt()
        self.store()
        if self._buffer:
            self._buffer.truncate()
            self._cut_if_complete()

    def store(self) -> None:
        """Copy the steps so far into the segment. Call it just after a command is sent."""
        while self._unstored:
            self._store(*self._unstored.pop(0))

    def _store(
        self,
        observation: Arrays,
        action_mask: Array | None,
        version: int,
        decision: Decision,
        memory: Array | None,
        weights: Array,
        outcome: Outcome,
    ) -> None:
        assert self._buffer is not None
        action, optional = decision.action, {"actor_memory": memory, "action_mask": action_mask}
        if outcome.takeover is not None and outcome.executed is not None:
            executed = self.spec.action.from_command(outcome.executed)
            action = np.where(outcome.takeover[:, None], executed, action)
            optional["takeover"] = outcome.takeover
        ended = np.array([ending is not None for ending in outcome.endings])
        truncated = np.array([ending in TRUNCATIONS for ending in outcome.endings])
        self._buffer.add(
            observation,
            outcome.observation,
            action=action,
            log_prob=decision.log_prob,
            version=np.full(self._streams, version),
            reward=(outcome.reward_terms * weights).sum(-1),
            reward_terms=outcome.reward_terms,
            terminated=ended & ~truncated,
            truncated=truncated,
            active=outcome.active,
            **{key: array for key, array in optional.items() if array is not None},
        )

    def _cut_if_complete(self) -> None:
        buffer = self._buffer
        assert buffer is not None
        full = len(buffer) + len(self._unstored) == self._length
        if full or (self._whole_episodes and self.episodes):
            self.store()
            self.segments.append(
                Segment(
                    first_step=self.steps_cut,
                    steps=self.steps - self.steps_cut,
                    number=self.segments_cut,
                    episodes=self.episodes,
                    reward_weights=self.reward_weights,
                    rollout=copy.deepcopy(buffer.rollout()),
                )
            )
            self.steps_cut, self.segments_cut = self.steps, self.segments_cut + 1
            self.episodes = []
            buffer.clear()
