"""Plays a policy greedily in the batched arena."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.learning.scorekeeping import keeping_score
from ros_ppo.runs.directory import Row
from ros_ppo.runs.episode_log import CLIP_FRAMES, MOST_CLIPS, Played
from ros_ppo.runs.evaluations import Evaluation
from ros_ppo.settings import Settings
from ros_ppo.sim.arena.building import Building
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.spec import Array, ObservationSpec

_MOST_COPIES, _EPISODES_A_COPY = 128, 8
_CLIP_SIDE = 128


def arena_for(settings: Settings, episodes: int, seed: int) -> ArenaTask:
    """The others drive on until the last episode ends, so more copies would only waste steps.

    `seed` is added to the run's.
    """
    return ArenaTask(
        settings, min(max(episodes // _EPISODES_A_COPY, 1), _MOST_COPIES), seed + settings.seed
    )


def play(
    actor: Actor, task: ArenaTask, episodes: int, *, detailed: bool = False
) -> Iterator[Played]:
    """Yield the task's first episodes in their order. `detailed` adds trips and clips."""
    arena, spec = task.arena, task.spec
    runner = PolicyRunner(task.streams, spec.agents, arena.settings.reward)
    runner.actor = actor
    camera, clips = spec.first_camera if detailed else None, 0
    building = arena.scene if detailed and isinstance(arena.scene, Building) else None
    seen: deque[Array] = deque(maxlen=CLIP_FRAMES)
    ended: dict[int, Played] = {}
    for wanted in range(episodes):
        while wanted not in ended:
            outcome = task.advance(runner.act(task.observation))
            runner.observe(outcome)
            if camera and clips < MOST_CLIPS:
                seen.append(_small(outcome.observation[camera], spec.observations[camera]))
            for copy, episode in zip(over := task.over(), runner.episodes, strict=True):
                if (number := int(arena.episodes[copy])) >= episodes:
                    continue
                frames = []
                if camera and episode.ending != "success" and clips < MOST_CLIPS:
                    views = [each[copy * spec.agents] for each in seen][-episode.length :]
                    frames, clips = list(map(spec.observations[camera].viewable, views)), clips + 1
                ended[number] = Played(episode, frames, building.trip(copy) if building else None)
            runner.episodes.clear()
            task.restart(over)
        yield ended.pop(wanted)


def _small(images: Array, spec: ObservationSpec) -> Array:
    """Any copy may fail, so a clip is kept of each: at full size they would fill the memory."""
    height, width, channels = images.shape[1:]
    step = math.ceil(max(height, width) / _CLIP_SIDE)
    return np.ascontiguousarray(images[:, ::step, ::step, -(channels // spec.frames) :])


def evaluate_in_arena(
    actor: Actor, task: ArenaTask, episodes: int, run_dir: Path | None, about: Row
) -> dict[str, float]:
    settings, scene = task.arena.settings, task.arena.scene
    evaluation = Evaluation("arena", settings.period, defines_success=task.defines_success)
    with keeping_score(evaluation, episodes, run_dir, about) as add:
        try:
            add(play(actor, task, episodes, detailed=True))
        finally:
            if isinstance(scene, Building) and evaluation.trips:
                evaluation.walls = scene.outline(evaluation.trips)
    return evaluation.scores()
