"""The learner: takes segments of experience, and produces weights, checkpoints and metrics."""

from __future__ import annotations

import logging
import time
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel

from ros_ppo.acting.actor import Actor
from ros_ppo.algorithms import Algorithm, NonFiniteUpdateError, algorithm_class, with_own_parameters
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Episode
from ros_ppo.learning.checks import checked_graph
from ros_ppo.learning.cpu import prepare_cpu
from ros_ppo.learning.evaluation import OpenTask
from ros_ppo.learning.health import Health
from ros_ppo.learning.hints import learned_segment, learned_spec
from ros_ppo.learning.journal import Journal
from ros_ppo.learning.ram import check_rollouts_fit, explaining_lack_of_memory
from ros_ppo.learning.selection import select_by
from ros_ppo.learning.vision import VisionLearner
from ros_ppo.models.devices import choose_device
from ros_ppo.plugins import load_named
from ros_ppo.runs.checkpoints import Checkpoint, Checkpoints
from ros_ppo.runs.clips import Clips
from ros_ppo.runs.directory import Row, RunDirectory, write_summary
from ros_ppo.runs.resume import Changes
from ros_ppo.runs.scores import RECENT_EPISODES, recent_scores
from ros_ppo.runs.segment_files import read_segments
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import trained_spec, transferable
from ros_ppo.settings.parameters import with_changes
from ros_ppo.settings.stored import stored_form
from ros_ppo.spec import Spec
from ros_ppo.wire.framing import new_identity
from ros_ppo.wire.messages import Segment, Sourced, Weights

_log = logging.getLogger(__name__)
_EPISODES_FOR_BEST = 20
_CLIP_SECONDS = 20.0


class Progress(BaseModel):
    """A run's progress. Each checkpoint stores it as its `record`."""

    run: str
    spec: Spec | None = None
    settings: dict[str, Any] = {}
    tuned_from: dict[str, Any] = {}
    step: int = 0
    version: int = 0
    wall_time: float = 0.0
    episodes: int = 0
    recent: list[Episode] = []
    has_succeeded: bool = False
    best_return: float | None = None
    best_is_greedy: bool = False
    non_finite_updates: int = 0
    fleet: dict[str, Any] = {}


class Learner:
    """Opens or resumes the run in `settings.run_dir`. Call `start` once the spec is known.

    `check_in` opens the task for the greedy checks that pick `best`, if that is not the arena.
    """

    algorithm: Algorithm

    def __init__(
        self, settings: Settings, *, use_sim_time: bool = False, check_in: OpenTask | None = None
    ) -> None:
        prepare_cpu(settings.threads)
        choose_device(settings.device)
        self.algorithm_class = algorithm_class(settings.algorithm)
        settings = with_own_parameters(settings, self.algorithm_class)
        self.algorithm_class.check(settings)
        for key, each in settings.enabled_observations.items():
            if each.encoder:  # Report a wrong name now, before any robot joins.
                load_named(f"observations.{key}.encoder", each.encoder)
        self.settings, self._use_sim_time = settings, use_sim_time
        self.directory = RunDirectory(settings.run_dir)
        self._reward_weights = settings.reward
        self._check_in = check_in
        self._actor: Actor | None = None
        self.saved_step: int | None = None  # None until `start` has a checkpoint on disk.
        # A task with no goal distance defines success once an episode has succeeded.
        self.defines_success = bool(settings.distance.topic)
        try:
            self._read_run()
        except RosPpoError:
            self.directory.close()
            raise

    def _read_run(self) -> None:
        init_from = self.settings.init_from
        self._resumed = self.directory.checkpoints.latest(set_damaged_aside=True)
        self._parent = None
        if self._resumed:
            self.progress = Progress.model_validate(self._resumed.record)
            _log.info("resuming %s at step %d", self.directory.path, self.progress.step)
        else:
            self.progress = Progress(run=new_identity())
            self._parent = Checkpoints(init_from).chosen()[1] if init_from else None
        record = self._resumed.record if self._resumed else None
        self.changes = Changes(self.directory.path, record, self.settings)
        for name, value in self.changes.tuned_from.items():
            _log.info("%s stays %s, as tuned live from %s", name, self.settings.flat()[name], value)
        # After falling back to an older checkpoint, counting continues from the newest metrics.
        self.metrics = (self.directory.read_metrics() or [{}])[-1]
        self.progress.step = max(self.progress.step, self.metrics.get("step", 0))
        self.progress.version = max(self.progress.version, self.metrics.get("policy_version", 0))

    @property
    def finished(self) -> bool:
        return self.progress.step >= self.settings.total_steps

    @explaining_lack_of_memory()
    def start(self, spec: Spec) -> None:
        settings, path, spec = self.settings, self.directory.path, learned_spec(spec)
        saved = self._resumed or self._parent
        if saved:
            trained = trained_spec(
                Spec.model_validate(saved.record["spec"]), saved.record["settings"]
            )
            pair = (trained, spec) if self._resumed else (transferable(trained), transferable(spec))
            if lines := Spec.differences(*pair):
                source = path if self._resumed else f"init_from {settings.init_from}"
                raise RosPpoError(f"{source} was trained on another spec: {'; '.join(lines)}")
        self.progress.spec = spec
        check_rollouts_fit(spec, settings, on_policy=self.algorithm_class.on_policy)
        self.algorithm = self.algorithm_class(spec, settings)
        if saved:
            state = {
                key: torch.tensor(array) for key, array in (saved.frozen | saved.state).items()
            }
            self.algorithm.load_state(state, weights_only=saved is self._parent)
        self.vision = VisionLearner(settings, saved) if settings.sees_by_colour else None
        self._graph, self._frozen = checked_graph(self.algorithm), self.algorithm.frozen_state()
        recorded = settings.demonstrations.path
        demonstrations = read_segments(Path(recorded).expanduser(), spec) if recorded else []
        self._journal = Journal(path / "replay", spec, settings.replay.capacity)
        self.algorithm.start(
            demonstrations, self._journal.read(), resumed=self._resumed is not None
        )
        self._selection = select_by(self._check_in, settings, spec, self.directory.checkpoints)
        self._health = Health(spec, settings, self.directory.read_metrics())
        self._clips = Clips(path, spec, settings.period)
        self._clip_time = self._update_time = time.monotonic()
        self._origin = time.monotonic() - max(
            self.progress.wall_time, self.metrics.get("wall_time", 0)
        )
        if self.changes.by_user or not self._resumed:
            self.save()
        self.saved_step = self.progress.step
        started_with = self.changes.untuned(settings)
        self.directory.write_settings(started_with, use_sim_time=self._use_sim_time)
        self._log_changes(self.changes.by_user)
        self._resumed = self._parent = None

    def weights(self) -> Weights:
        return Weights(
            version=self.progress.version,
            on_policy=self.algorithm.on_policy,
            graph_id=self._graph.frozen_id,
            graph=self._graph.serialized,
            tensors=self._graph.weights(self.algorithm.explorer),
        )

    def actor(self, *, deployed: bool = False) -> Actor:
        """Return the actor that explores, or the one to deploy, as it is now."""
        weights = self._graph.weights(
            self.algorithm.deployed if deployed else self.algorithm.explorer
        )
        self._actor = Actor.from_graph(self._graph.serialized, weights, self._actor)
        return self._actor

    def inspect(self, segment: Segment) -> None:
        """Warn of faults of the robot at once, without waiting for an update."""
        for warning in self._health.check_robot(learned_segment(segment, self.settings).rollout):
            self._warn(warning)

    @explaining_lack_of_memory()
    def update(self, segments: list[Sourced], figures: Mapping[str, float] | None = None) -> Row:
        """Learn from the segments, save, and return the metrics, which include `figures`."""
        progress, began = self.progress, time.monotonic()
        share, targets = progress.step / self.settings.total_steps, self.algorithm.takes_hints
        taught = self.vision.learn_taught([s for _, s in segments], share) if self.vision else {}
        segments = [(k, learned_segment(s, self.settings, targets=targets)) for k, s in segments]
        if not self.algorithm.on_policy:
            self._journal.write(segments, progress.step)
        try:
            statistics = self.algorithm.learn(segments, progress.step)
        except NonFiniteUpdateError as error:
            statistics = {}
            progress.non_finite_updates += 1
            self._warn(f"{error}; if it happens again, lower the learning_rate")
        measured = _measure(segments, progress.version)
        steps = sum(segment.steps for _, segment in segments)
        episodes = [each for _, segment in segments for each in segment.episodes]
        progress.step += steps
        progress.version += 1
        progress.episodes += len(episodes)
        progress.recent = list(deque(progress.recent + episodes, RECENT_EPISODES))
        now = time.monotonic()
        progress.wall_time = now - self._origin
        assert progress.spec is not None
        progress.has_succeeded |= any(each.ending == "success" for each in episodes)
        defines_success = self.defines_success or progress.has_succeeded
        scores = recent_scores(progress.recent, defines_success=defines_success)
        best, greedy = self._is_best(scores["episode_return"], steps)
        metrics = {
            "step": progress.step,
            "wall_time": progress.wall_time,
            "policy_version": progress.version,
            "episodes": progress.episodes,
            **scores,
            **{
                key: value
                for key, value in greedy.items()
                if defines_success or "success" not in key
            },
            "return_per": "agent",
            "team_return": scores["episode_return"] * progress.spec.agents,
            **statistics,
            **taught,
            **measured,
            **(figures or {}),
            "non_finite_updates": progress.non_finite_updates,
            "update_seconds": now - began,
            "steps_per_second": steps / (now - self._update_time),
        }
        self._update_time = now
        self.save(best=best)
        self.metrics = metrics  # After the save, so that the summary describes saved work.
        self.directory.add_metrics(self.metrics)
        self._after_update(segments)
        return self.metrics

    def tune(self, changes: Mapping[str, Any]) -> None:
        """Change settings that `TUNABLE` lists, from the next update on."""
        before, self.settings = self.settings, with_changes(self.settings, changes)
        changed = self.changes.tune(before, self.settings)
        if self.saved_step is not None and changed:
            self.algorithm.settings = self.settings
            self.save()
            self._log_changes(changed)

    def save(self, *, best: bool = False) -> None:
        self.progress.settings = stored_form(self.settings)
        self.progress.tuned_from = self.changes.tuned_from
        state = {key: each.cpu().numpy() for key, each in self.algorithm.state().items()}
        weights = self._graph.weights(self.algorithm.deployed)
        record = self.progress.model_dump(mode="json")
        checkpoint = Checkpoint(record, state, self._graph.serialized, weights, self._frozen)
        if self.vision:
            checkpoint.state, checkpoint.vision = state | self.vision.state(), self.vision.model
        self.directory.checkpoints.save(checkpoint, self.progress.version, best=best)
        self.saved_step = self.progress.step

    def finish(self, figures: Mapping[str, Any] | None = None) -> Row:
        """Write `summary.json`, and unlock the directory."""
        step = max(self.saved_step or 0, self.metrics.get("step", 0))
        summary = {**self.metrics, **(figures or {}), "finished": step >= self.settings.total_steps}
        with closing(self.directory):
            # Without a checkpoint, these files would make the next start refuse the folder.
            if self.saved_step is not None:
                self._clips.save()
                write_summary(self.directory.path, summary)
        return summary

    def _is_best(self, mean_return: float, steps: int) -> tuple[bool, dict[str, float]]:
        """Return whether the update is the best so far, and the scores of any greedy check."""
        progress = self.progress
        if self._selection:
            if not self._selection.due(progress.step - steps, progress.step):
                return False, {}
            progress.best_is_greedy = True
            return self._selection.check(self.actor(deployed=True))
        progress.best_is_greedy = False
        beaten = progress.best_return is None or mean_return > progress.best_return
        if best := beaten and len(progress.recent) >= _EPISODES_FOR_BEST:
            progress.best_return = mean_return
        return best, {}

    def _after_update(self, segments: list[Sourced]) -> None:
        weights = segments[-1][1].reward_weights
        if weights != self._reward_weights:
            self._reward_weights = weights
            self.tune({f"reward.{term}": value for term, value in weights})
        rollouts = [each.rollout for _, each in segments]
        for warning in self._health.check_learning(rollouts, self.metrics):
            self._warn(warning)
        self._clips.watch([(source, each.rollout) for source, each in segments])
        if time.monotonic() - self._clip_time > _CLIP_SECONDS:
            self._clip_time = time.monotonic()
            self._clips.save()

    def _log_changes(self, changes: list[str]) -> None:
        for text in changes:
            self.directory.add_event(self.progress.step, "change", text)
            _log.info(text)

    def _warn(self, text: str) -> None:
        _log.warning(text)
        self.directory.add_event(self.progress.step, "warning", text)


def _measure(segments: list[Sourced], version: int) -> dict[str, float]:
    def column(key: str) -> np.ndarray:
        return np.concatenate([s.rollout.columns[key][s.rollout.active] for _, s in segments])

    timings = [segment.timing for _, segment in segments]
    return {
        "policy_lag": float(version - column("version").mean()),
        "takeover_rate": float(column("takeover").mean()),
        **{
            key: float(np.mean([timing[key] for timing in timings if key in timing]))
            for key in sorted(set().union(*timings))
        },
    }
