"""Feeds segments to an algorithm: through a rollout buffer to PPO, through replay to TD7."""

from __future__ import annotations

import logging
import math
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from ros_ppo.algorithms import PPO, TD7
from ros_ppo.algorithms.state import Statistics
from ros_ppo.buffers import ReplayBuffer, Rollout, RolloutBuffer
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import weight_vector
from ros_ppo.learning.assessment import Assessment
from ros_ppo.runs.segment_files import Sourced, read_segments, write_segments
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Spec
from ros_ppo.wire.messages import Segment

_log = logging.getLogger(__name__)


class Trainer(Protocol):
    """What the learner needs of an algorithm."""

    @property
    def algorithm(self) -> PPO | TD7: ...

    @property
    def explorer(self) -> Any:
        """The network that collectors run."""

    @property
    def deployed(self) -> Any:
        """The network to export, of the same shape."""

    def start(self, demonstrations: list[Sourced], *, resumed: bool) -> None: ...

    def train(self, segments: list[Sourced], step: int) -> Statistics:
        """Learn from segments that follow the run's first `step` steps."""


def make_trainer(spec: Spec, settings: Settings, run_dir: Path) -> Trainer:
    if settings.algorithm == "td7":
        return OffPolicy(spec, settings, run_dir / "replay")
    return OnPolicy(spec, settings)


class _Lesson(NamedTuple):
    """A segment, and the critic's memory before it."""

    segment: Segment
    critic_memory: torch.Tensor | None


class OnPolicy:
    def __init__(self, spec: Spec, settings: Settings) -> None:
        self.algorithm = PPO(spec, settings)
        self.explorer = self.deployed = self.algorithm.model
        self._buffer = RolloutBuffer(spec, 1)
        self._critic_memories: dict[str, tuple[int, torch.Tensor]] = {}
        self._earlier: list[list[_Lesson]] = []

    def start(self, demonstrations: list[Sourced], *, resumed: bool) -> None:
        if demonstrations and not resumed:
            steps = self.algorithm.settings.demonstrations.gradient_steps
            shown = self._gather([segment.rollout for _, segment in demonstrations])
            self.algorithm.clone_behavior(shown, steps)
            self._buffer = RolloutBuffer(self.algorithm.spec, 1)

    def train(self, segments: list[Sourced], step: int) -> Statistics:
        settings, weights = self.algorithm.settings, segments[-1][1].reward_weights
        new = [_Lesson(each, self._carry_critic_memory(source, each)) for source, each in segments]
        earlier, self._earlier = self._earlier, []  # A non-finite update must not spoil the next.
        lessons = new + [
            each for group in earlier for each in group if each.segment.reward_weights == weights
        ]
        memories = [each.critic_memory for each in lessons if each.critic_memory is not None]
        statistics = self.algorithm.update(
            self._gather([each.segment.rollout for each in lessons]),
            step / settings.total_steps,
            torch.cat(memories) if memories else None,
        )
        self._earlier = [new, *earlier][: settings.ppo.reused_rollouts]
        return statistics

    def _gather(self, rollouts: list[Rollout]) -> Rollout:
        steps = max(self._buffer.steps, *(len(each.stored) for each in rollouts))
        streams = max(self._buffer.streams, sum(len(each.lengths) for each in rollouts))
        if not self._buffer or (steps, streams) != (self._buffer.steps, self._buffer.streams):
            memory = self.explorer.memory_size if "actor_memory" in rollouts[0].columns else 0
            self._buffer = RolloutBuffer(
                self._buffer.spec, steps, streams, memory, len(REWARD_TERMS)
            )
        self._buffer.clear()
        for rollout in rollouts:
            self._buffer.extend(rollout)
        return self._buffer.rollout()

    def _carry_critic_memory(self, source: str, segment: Segment) -> torch.Tensor | None:
        """Return the critic's memory before the segment. Collectors run only the actor."""
        if not self.explorer.memory_size:
            return None
        next_step, memory = self._critic_memories.pop(source, (-1, None))
        if memory is None or next_step != segment.first_step:
            shape = (len(segment.rollout.lengths), self.explorer.memory_size)
            memory = torch.zeros(shape, device=self.algorithm.device)
        # A blank actor memory marks a new episode, also after an interruption.
        blank = ~segment.rollout.columns["actor_memory"][0].any(-1, keepdims=True)
        memory = memory.masked_fill(torch.from_numpy(blank).to(memory.device), 0.0)
        after = self.algorithm.critic_memory_after(segment.rollout, memory)
        self._critic_memories[source] = (segment.first_step + segment.steps, after)
        return memory


class OffPolicy:
    """Each update's segments also go into a journal, from which a restart refills the replay."""

    def __init__(self, spec: Spec, settings: Settings, journal: Path) -> None:
        self.algorithm = TD7(spec, settings)
        self.explorer = self.algorithm.model.actor
        self.deployed = self.algorithm.model.checkpoint_actor
        self.replay = ReplayBuffer(
            spec,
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
        self._journal = journal
        self._assessment = Assessment(self.algorithm.model.checkpoint_record)
        self._owed = 0.0
        self._recorded = 0

    def start(self, demonstrations: list[Sourced], *, resumed: bool) -> None:
        if not resumed:  # The run that `init_from` names may have had another task.
            self.algorithm.model.checkpoint_record.zero_()
        for source, segment in demonstrations:
            self._store(source, segment.rollout)
        self._recorded = self.replay.written
        for path in sorted(self._journal.glob("*.zip")):
            try:
                for source, segment in read_segments(path, self.algorithm.spec):
                    self._store(source, segment.rollout)
            except RosPpoError as error:
                _log.warning("%s: going on without those steps", error)
        if demonstrations and not resumed:
            self._fit_normalizers(demonstrations)
            steps = self.algorithm.settings.demonstrations.gradient_steps
            self.algorithm.update(self.replay, steps, recorded=self._recorded)
            self._deploy_unassessed()

    def train(self, segments: list[Sourced], step: int) -> Statistics:
        settings = self.algorithm.settings
        self._write_journal(segments, step)
        for source, segment in segments:
            self._store(source, segment.rollout)
        self.replay.reward_weights = weight_vector(segments[-1][1].reward_weights)
        if not self.algorithm.model.gradient_steps:
            # Frozen once learning starts, since the target networks could not follow.
            self._fit_normalizers(segments)
        if len(self.replay) < min(settings.td7.random_steps, self.replay.capacity // 2) or not (
            len(self.replay)
        ):
            return {}

        steps = sum(segment.steps for _, segment in segments)
        if not settings.lockstep:  # A backlog is stored, but earns no extra gradient steps.
            steps = min(steps, 2 * max(segment.steps for _, segment in segments))
        self._owed += steps * settings.td7.updates_per_step
        assessing = step >= settings.td7.checkpoint_after
        if assessing:
            episodes = [each for _, segment in segments for each in segment.episodes]
            verdict = self._assessment.judge(
                episodes, settings.td7.checkpoint_episodes, self.replay.reward_weights
            )
            if verdict == "undecided":
                return {}
            if verdict == "better":
                self.deployed.load_state_dict(self.explorer.state_dict())
        gradient_steps = math.floor(self._owed)
        self._owed -= gradient_steps
        statistics = self.algorithm.update(self.replay, gradient_steps, recorded=self._recorded)
        if not assessing:
            self._deploy_unassessed()
        return {**statistics, "gradient_steps": gradient_steps, "replay_size": len(self.replay)}

    def _deploy_unassessed(self) -> None:
        """The explorer gets a new embedding each period, and can fail until it has adapted."""
        self.deployed.load_state_dict(self.algorithm.model.target_actor.state_dict())

    def _fit_normalizers(self, segments: list[Sourced]) -> None:
        device = self.algorithm.device
        for _, segment in segments:
            arrays = segment.rollout.observations
            vectors = {k: torch.tensor(a, device=device) for k, a in arrays.items() if a.ndim == 3}
            rows = torch.tensor(segment.rollout.active, device=device)
            for actor in (self.explorer, self.algorithm.model.target_actor):
                actor.encoders.update_statistics(vectors, rows)

    def _store(self, source: str, rollout: Rollout) -> None:
        finals = {
            (row, stream): end for end, (row, stream) in enumerate(rollout.final_index.tolist())
        }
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

    def _write_journal(self, segments: list[Sourced], step: int) -> None:
        """A file is named after its last step, and goes once the ring has passed it."""
        end = step + sum(segment.steps for _, segment in segments)
        write_segments(self._journal / f"{end:012d}.zip", self.algorithm.spec, segments)
        for path in self._journal.glob("*.zip"):
            if path.stem < f"{end - self.replay.capacity:012d}":
                path.unlink()
