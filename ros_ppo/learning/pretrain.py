"""Trains many robots at once in the batched arena, with no ROS."""

from __future__ import annotations

import logging
import math
import os
from contextlib import closing
from typing import Any

import numpy as np
import torch

from ros_ppo.algorithms import algorithm_class
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.evaluation import arena_for, final_score
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.local_loop import seed_of, train
from ros_ppo.learning.progress import progress_bar
from ros_ppo.learning.ram import check_rollouts_fit
from ros_ppo.runs.directory import Row
from ros_ppo.runs.resume import with_run
from ros_ppo.settings import Settings
from ros_ppo.settings.batched import MOST_COPIES
from ros_ppo.settings.hints import with_hints, without_teachers
from ros_ppo.settings.layers import Layers, Parameters
from ros_ppo.settings.parameters import with_changes
from ros_ppo.sim.arena.labelled_frames import labelled_frames
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.sim.side_by_side import SideBySide

_log = logging.getLogger(__name__)
_OFF_POLICY_COPIES = 8
_FEWEST_COPIES = 32  # In one thread. With fewer, Python takes most of the time.
_FRAMES_AT_ONCE = 16_384
_LATEST = 4  # Periods by which readings are late, at a `pretrain.variation` of 1.
_CROWD = 6  # People in a generated building, which may be far smaller than the map.


def pretrain(given: Parameters | Layers, episodes: int = 1000) -> Row:
    """Train, or resume, and score the best policy. Return what `summary.json` holds."""
    settings = layers_for(given).settings()
    settings = with_changes(settings, without_teachers(settings))
    on_policy = algorithm_class(settings.algorithm).on_policy
    copies = _copies(settings, on_policy)
    # Refuse bad settings before the run directory is made, and before many copies are built.
    check_rollouts_fit(ArenaTask(settings).spec, settings, on_policy=on_policy, copies=copies)
    learner = Learner(settings)
    figures: dict[str, Any] = {"run_dir": str(learner.directory.path)}
    try:
        overlap = settings.pretrain.overlap and settings.rollout.max_lag > 0
        with closing(training_arena(varied(settings), copies, seed_of(learner))) as arena:
            learner.start(arena.spec)
            learn_to_see(learner)
            train(learner, arena, overlap=overlap)
        if episodes:
            figures |= final_score(learner.directory.path, settings, episodes, arena_for, "arena")
    finally:
        summary = learner.finish(figures)
        _log.info("The run is in %s", learner.directory.path)
    return summary


def learn_to_see(learner: Learner) -> None:
    """Train any colour camera's network on generated frames, and save after each part of them."""
    vision, settings = learner.vision, learner.settings
    if not vision or vision.frames >= (total := settings.pretrain.frames):
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(cores := settings.threads or len(os.sched_getaffinity(0)))
    try:
        with progress_bar(total, "frames", vision.frames) as bar:
            while count := min(total - vision.frames, _FRAMES_AT_ONCE):
                samples = labelled_frames(settings, [settings.seed, vision.frames], count, cores)
                errors = vision.learn_generated(*samples)
                learner.save()
                bar.set_postfix({name: f"{value:.1%}" for name, value in errors.items()}, False)
                bar.update(count)
    finally:
        torch.set_num_threads(threads)


def layers_for(given: Parameters | Layers) -> Layers:
    layers = given if isinstance(given, Layers) else Layers.of(arguments=given)
    return with_run(layers.preset("presets/pretrain").fixed({"evaluation.arena": True}))


def _copies(settings: Settings, on_policy: bool) -> int:
    rollout = settings.rollout
    if rollout.episodes:  # A segment is then one copy's episode.
        if settings.pretrain.copies > 1:
            raise RosPpoError("rollout.episodes takes one copy: leave out pretrain.copies")
        return 1
    usual = math.ceil(rollout.steps / rollout.segment_steps) if on_policy else _OFF_POLICY_COPIES
    return settings.pretrain.copies or min(usual, MOST_COPIES)


def training_arena(settings: Settings, copies: int, seed: int) -> SideBySide:
    """Spread the copies over the cores, and evenly over any map, buildings and square.

    A roomy map has too few tight places to learn them from, and one box can make one.
    """
    settings = with_changes(settings, {"arena.crowd.recording": ""})
    arena, elsewhere = settings.arena, list[dict[str, Any]]()
    if settings.map and arena.crowd.square:
        elsewhere.append({"map": ""})
    if arena.buildings and (settings.map or arena.crowd.square):
        people = min(arena.people, _CROWD) if settings.map else arena.people
        elsewhere.append({"map": "", "arena.crowd.square": False, "arena.people": people})
    places = [settings, *(with_changes(settings, each) for each in elsewhere)][:copies]
    # In the room the learner is the slower side, so the arena needs only one core.
    in_room = not (settings.map or arena.buildings or arena.crowd.square)
    cores = 1 if in_room else len(os.sched_getaffinity(0))
    count = len(places) * max(min(cores, copies // _FEWEST_COPIES) // len(places), 1)
    sizes = (len(each) for each in np.array_split(range(copies), count))
    places = [with_hints(each) for each in places]
    parts = [ArenaTask(places[i % len(places)], size, seed, part=i) for i, size in enumerate(sizes)]
    return SideBySide(parts, cores)


def varied(settings: Settings) -> Settings:
    """Return the settings of the training arena, which randomises what the user left fixed."""
    given, variation = settings.flat(), settings.pretrain.variation
    widest = Layers().preset("presets/variation").parameters()
    changes = {name: given[name] or variation * most for name, most in widest.items()}
    if settings.follows_poses:  # Otherwise the policy steers so hard that any delay makes it weave.
        late = "arena.randomize.late_readings"
        changes[late] = given[late] or round(variation * _LATEST)
    return with_changes(settings, changes)
