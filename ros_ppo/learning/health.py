"""Warnings that explain why a run does not learn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ros_ppo.buffers import Rollout
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import Array, Spec

Metrics = Mapping[str, Any]
_MIN_STEPS = 32
_BLACK = 4 / 255
_SATURATED = 0.97
# Warn after this share of the run without progress, kept within these updates and steps.
_PATIENCE_SHARE, _PATIENCE_UPDATES, _MIN_PATIENCE_STEPS = 0.25, (25, 100), 30_000
_MIN_EPISODES = 10
_JITTER_METRES, _COMMANDED_METRES = 0.1, 5.0
_DROPPED_SHARE = 0.2


class Health:
    """Gives each warning once. `history` has the earlier metrics of a resumed run."""

    def __init__(self, spec: Spec, settings: Settings, history: Iterable[Metrics] = ()) -> None:
        self._spec, self._settings = spec, settings
        self._warned: set[str] = set()
        self._first_scored_step = self._lowest_return = math.inf
        self._improved = self._stalled = self._has_moved = False
        self._gained = self._commanded = 0.0
        for metrics in history:
            self._track_progress(metrics)

    def check_robot(self, rollout: Rollout) -> list[str]:
        return self._new(self._sensors(rollout))

    def check_learning(self, rollouts: Iterable[Rollout], metrics: Metrics) -> list[str]:
        self._track_progress(metrics)
        return self._new([*self._policy(rollouts, metrics), *self._progress(metrics)])

    def _new(self, found: Iterable[str]) -> list[str]:
        new = [warning for warning in dict.fromkeys(found) if warning not in self._warned]
        self._warned.update(new)
        return new

    def _sensors(self, rollout: Rollout) -> Iterator[str]:
        # Steps within an episode: a reset moves even a robot that ignores its commands.
        within = (rollout.active & ~rollout.ends)[:-1]
        if within.sum() < _MIN_STEPS:
            return

        def still(array: Array) -> bool:
            rows = np.nonzero(within)
            return all(
                np.array_equal(array[t, s], array[t + 1, s]) for t, s in zip(*rows, strict=True)
            )

        sensed = {
            key: array
            for key, array in rollout.observations.items()
            if getattr(self._settings.observations.get(key), "type", "") != "last_action"
        }
        frozen = {key for key, array in sensed.items() if still(array)}
        cameras = [key for key in sensed if self._spec.observations[key].is_image]
        for key in cameras:
            full = 255 if sensed[key].dtype == np.uint8 else 1
            topic = f"observations.{key}.topic"
            if sensed[key].max() <= _BLACK * full:
                yield f"the camera `{key}` is black: check its cover, its exposure and {topic}"
            elif key in frozen and frozen != set(sensed):
                yield f"the camera `{key}` is frozen while the robot moves: check {topic}"
        if not self._commands_motion(rollout):
            return
        if frozen == set(sensed) or self._only_jitters(rollout):
            yield (
                "commands move nothing: check that the motors are on, and action.topic, "
                "action.type and action.high"
            )
        elif self._has_distance(rollout) and not self._reward_term(rollout, "progress").any():
            yield "the goal distance never changes: check distance.topic and distance.field"

    def _only_jitters(self, rollout: Rollout) -> bool:
        """Whether the goal distance shows only noise, although much motion was commanded."""
        if self._has_moved or self._settings.action.drives_joints:
            return False
        progress = self._reward_term(rollout, "progress")[rollout.active]
        if not self._has_distance(rollout) or not progress.any():
            return False
        gained = self._gained + progress.cumsum()
        self._gained, self._has_moved = gained[-1], abs(gained).max() > _JITTER_METRES
        speeds = self._spec.action.to_command(rollout.columns["action"][rollout.active])[:, 0]
        self._commanded += abs(speeds).sum() * self._settings.period
        return not self._has_moved and self._commanded > _COMMANDED_METRES

    def _commands_motion(self, rollout: Rollout) -> bool:
        """Whether the actions vary enough that some of them must have asked for motion."""
        actions = rollout.columns["action"][rollout.active]
        return bool((actions.std(0) > 0).all())

    def _has_distance(self, rollout: Rollout) -> bool:
        """Only robots fill the `step` term: Gymnasium tasks have just their own reward."""
        return bool(self._settings.distance.topic and self._reward_term(rollout, "step").any())

    @staticmethod
    def _reward_term(rollout: Rollout, name: str) -> Array:
        return rollout.columns["reward_terms"][..., REWARD_TERMS.index(name)]

    def _policy(self, rollouts: Iterable[Rollout], metrics: Metrics) -> Iterator[str]:
        if self._improved or metrics.get("success_rate", 0) > 0.5:
            return  # Low entropy and saturated actions are normal in a policy that has learned.
        action = self._spec.action
        taken = np.concatenate([each.columns["action"][each.valid] for each in rollouts])
        if (
            not action.discrete
            and len(taken) >= _MIN_STEPS
            and (abs(taken) >= 1).mean() > _SATURATED
        ):
            yield (
                "the actions are saturated at their bounds: raise the saturation_weight, or "
                "widen action.low and action.high"
            )
        # For continuous actions, the entropy at a deviation of 0.02.
        floor = 0.02 if action.discrete else math.log(0.02 * math.sqrt(math.tau * math.e))
        if metrics.get("entropy", math.inf) < floor * action.size:
            yield "the entropy has collapsed, so exploration stops: raise ppo.entropy_bonus"

    def _progress(self, metrics: Metrics) -> Iterator[str]:
        dropped, rollout_steps = metrics.get("steps_dropped", 0), self._settings.rollout.steps
        if dropped > max(_DROPPED_SHARE * metrics["step"], 2 * rollout_steps):
            yield (
                "the learner cannot keep up, and drops experience: lower ppo.epochs or "
                "control.rate_hz, raise threads or rollout.max_lag, or use a GPU"
            )
        updates = _PATIENCE_SHARE * self._settings.total_steps / rollout_steps
        patience = max(np.clip(updates, *_PATIENCE_UPDATES) * rollout_steps, _MIN_PATIENCE_STEPS)
        if not self._improved and metrics["step"] - self._first_scored_step > patience:
            self._stalled = True
            yield (
                f"no progress in {patience:.0f} steps: check that the observations show "
                "the way to the goal, then the reward.* weights and episode.max_steps"
            )
        elif self._stalled:
            yield "the run has started to improve: ignore the earlier warning about progress"

    def _track_progress(self, metrics: Metrics) -> None:
        if metrics.get("episodes", 0) < _MIN_EPISODES:
            return
        self._first_scored_step = min(self._first_scored_step, metrics["step"])
        # Compare with the lowest return: short episodes end first, so the mean falls at the start.
        lowest = self._lowest_return = min(self._lowest_return, metrics["episode_return"])
        gained = metrics["episode_return"] - lowest > 0.25 * max(abs(lowest), 1.0)
        success = max(metrics.get("success_rate", 0), metrics.get("greedy_success_rate", 0))
        self._improved |= gained or success > 0.5
