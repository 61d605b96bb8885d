"""Trains many robots at once in the batched arena, with no ROS."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from typing import Any

from ros_ppo.algorithms import algorithm_class
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.evaluation import arena_for, evaluate_in_arena
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.local_loop import seed_of, train
from ros_ppo.learning.ram import check_rollouts_fit
from ros_ppo.runs.directory import Row
from ros_ppo.runs.evaluations import SCORE_SEED
from ros_ppo.runs.resume import run_settings
from ros_ppo.settings import Settings
from ros_ppo.settings.batched import MOST_COPIES
from ros_ppo.settings.parameters import with_changes
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.sim.side_by_side import SideBySide

_log = logging.getLogger(__name__)
# Simulated steps are cheap, so none is learned from twice.
_DEFAULTS = {
    "total_steps": 1_500_000,
    "rollout.steps": 2048,
    "rollout.segment_steps": 16,
    "policy.activation": "relu",
    "policy.hints": True,
    "ppo.learning_rate": 3e-3,
    "ppo.epochs": 1,
    "ppo.reused_rollouts": 0,
    "ppo.minibatch_size": 256,
    "ppo.chunk_length": 4,
}
# `arena.randomize` at a `pretrain.variation` of 1.
_WIDEST = {
    "colors": 0.4,
    "lighting": 0.8,
    "texture": 0.4,
    "camera_pose": 0.4,
    "noise": 0.03,
    "latency": 0.8,
    "motor_lag": 0.8,
    "wheel_slip": 0.15,
}
_OFF_POLICY_COPIES = 8
_CROWD = 6  # People in a generated building, which may be far smaller than the map.


def pretrain(
    parameters: Mapping[str, Any], task: Mapping[str, Any] | None = None, episodes: int = 1000
) -> Row:
    """Train, or resume, and score the best policy. Return what `summary.json` holds.

    `parameters` are the user's, and win over `task`'s.
    """
    settings = settings_for(parameters, task or {})
    on_policy = algorithm_class(settings.algorithm).on_policy
    copies = _copies(settings, on_policy)
    # These refuse before a run exists, and before many copies are built.
    check_rollouts_fit(ArenaTask(settings).spec, settings, on_policy=on_policy, copies=copies)
    learner = Learner(settings)
    figures: dict[str, Any] = {"run_dir": str(learner.directory.path)}
    try:
        arena = training_arena(varied(settings), copies, seed_of(learner))
        overlap = settings.pretrain.overlap and settings.rollout.max_lag > 0
        train(learner, arena, hints=arena.hints, overlap=overlap)
        if episodes:
            name, best = learner.directory.checkpoints.chosen()
            about = {"checkpoint": name, "step": best.record["step"]}
            scoring = arena_for(settings, episodes, SCORE_SEED)
            figures |= evaluate_in_arena(
                best.actor(), scoring, episodes, learner.directory.path, about
            )
    finally:
        summary = learner.finish(figures)
        _log.info("The run is in %s", learner.directory.path)
    return summary


def settings_for(parameters: Mapping[str, Any], task: Mapping[str, Any]) -> Settings:
    return run_settings({**parameters, "evaluation.arena": True}, {**task, **_DEFAULTS})


def _copies(settings: Settings, on_policy: bool) -> int:
    rollout = settings.rollout
    if rollout.episodes:  # A segment is then one copy's episode.
        if settings.pretrain.copies > 1:
            raise RosPpoError("rollout.episodes takes one copy: leave out pretrain.copies")
        return 1
    usual = math.ceil(rollout.steps / rollout.segment_steps) if on_policy else _OFF_POLICY_COPIES
    return settings.pretrain.copies or min(usual, MOST_COPIES)


def training_arena(settings: Settings, copies: int, seed: int) -> ArenaTask | SideBySide:
    """Put half of the copies in generated buildings, if there are both those and a map.

    A roomy map has too few tight places to learn them from, and one box can make one.
    """
    arena, elsewhere = settings.arena, copies // 2
    if not (settings.map and arena.buildings and elsewhere):
        return ArenaTask(settings, copies, seed)
    generated = with_changes(settings, {"map": "", "arena.people": min(arena.people, _CROWD)})
    return SideBySide(
        [ArenaTask(settings, copies - elsewhere, seed), ArenaTask(generated, elsewhere, seed)]
    )


def varied(settings: Settings) -> Settings:
    """Return the settings of the arena that it trains in."""
    given, variation = dict(settings.arena.randomize), settings.pretrain.variation
    amounts = {name: given[name] or variation * widest for name, widest in _WIDEST.items()}
    return with_changes(settings, {f"arena.randomize.{k}": v for k, v in amounts.items()})
