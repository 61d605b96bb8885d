"""Fills segments of experience while it acts."""

from __future__ import annotations

import copy
from typing import NamedTuple

import numpy as np

from ros_ppo.acting.actor import Actor, Decision
from ros_ppo.acting.runner import PolicyRunner, ended
from ros_ppo.acting.sampling import Sampler
from ros_ppo.buffers import RolloutBuffer
from ros_ppo.experience import TRUNCATIONS, Outcome
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.wire.messages import Segment


class _Choice(NamedTuple):
    """A decision, and what held when it was made."""

    observation: Arrays
    action_mask: Array | None
    memory: Array | None
    version: int
    reward_weights: Array
    decision: Decision


class Recorder(PolicyRunner):
    """A runner that explores, and appends to `segments` each time one is complete."""

    def __init__(self, spec: Spec, streams: int, settings: Settings, rng: np.random.Generator):
        self._noise, self._correlation = Sampler(rng), settings.policy.noise_correlation
        super().__init__(streams, spec.agents, settings.reward, self._noise)
        self.segments: list[Segment] = []
        self.version = -1
        self.steps = 0
        self.spec, self._streams = spec, streams
        self._whole_episodes = settings.rollout.episodes > 0
        whole = settings.episode.max_steps
        self._length = whole if self._whole_episodes else settings.rollout.segment_steps
        self._buffer: RolloutBuffer | None = None
        self._unstored: list[tuple[_Choice, Outcome]] = []

    @property
    def mid_segment(self) -> bool:
        return bool(self._buffer or self._unstored)

    def set_actor(self, actor: Actor, version: int, *, on_policy: bool = True) -> None:
        # An on-policy ratio takes each step's noise to be drawn afresh.
        self._noise.correlation = 0.0 if on_policy else self._correlation
        if self._buffer is None or actor.memory_size != self.actor.memory_size:
            self._buffer = RolloutBuffer(
                self.spec, self._length, self._streams, actor.memory_size, len(REWARD_TERMS)
            )
            self.memory, self._unstored = None, []
        self.actor, self.version = actor, version

    def act(self, observation: Arrays, action_mask: Array | None = None) -> Array:
        command = super().act(observation, action_mask)
        self._choice = _Choice(
            observation, action_mask, self.memory, self.version, self._weights, self._decision
        )
        return command

    def observe(self, outcome: Outcome) -> None:
        """Keep the step for `store`. Until then, its arrays must not be changed."""
        self._unstored.append((self._choice, outcome))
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
        """Copy the steps so far into the segment. Call it while the robot is busy, or never."""
        for choice, outcome in self._unstored:
            self._store(choice, outcome)
        self._unstored = []

    def _store(self, choice: _Choice, outcome: Outcome) -> None:
        assert self._buffer is not None
        action = choice.decision.action
        optional = {"actor_memory": choice.memory, "action_mask": choice.action_mask}
        if outcome.takeover is not None and outcome.executed is not None:
            executed = self.spec.action.from_command(outcome.executed)
            action = np.where(outcome.takeover[:, None], executed, action)
            optional["takeover"] = outcome.takeover
        terminated, truncated = np.zeros((2, self._streams), bool)
        for stream, ending in ended(outcome):
            (truncated if ending in TRUNCATIONS else terminated)[stream] = True
        self._buffer.add(
            choice.observation,
            outcome.observation,
            action=action,
            log_prob=choice.decision.log_prob,
            version=np.full(self._streams, choice.version),
            reward=(outcome.reward_terms * choice.reward_weights).sum(-1),
            reward_terms=outcome.reward_terms,
            terminated=terminated,
            truncated=truncated,
            active=outcome.active,
            **{key: array for key, array in optional.items() if array is not None},
        )

    def _cut_if_complete(self) -> None:
        assert self._buffer is not None
        full = len(self._buffer) + len(self._unstored) == self._length
        if full or (self._whole_episodes and self.episodes):
            self.store()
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
