"""The evaluator: plays a policy greedily, and prints and stores its score."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.progress import progress_bar
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.directory import Row
from ros_ppo.runs.episode_log import FailureClips, Played
from ros_ppo.runs.evaluations import SCORE_SEED, Evaluation
from ros_ppo.runs.scores import describe_evaluation
from ros_ppo.settings import Settings
from ros_ppo.sim.environments import Environments
from ros_ppo.spec import Array, ObservationSpec

if TYPE_CHECKING:  # Importing the arena loads numba and OpenCV, which Gymnasium tasks do not need.
    from ros_ppo.sim.arena.task import ArenaTask

OpenTask = Callable[[Settings, int, int], "ArenaTask | Environments"]
"""Takes the settings, the number of episodes to play, and a number to add to the seed."""
_MOST_COPIES, _EPISODES_PER_COPY = 128, 8
_CLIP_SIDE = 128
_log = logging.getLogger(__name__)


def arena_for(settings: Settings, episodes: int, seed: int) -> ArenaTask:
    """Return an arena for that many episodes. `seed` is added to the run's."""
    from ros_ppo.sim.arena.task import ArenaTask

    # Every copy drives until the last episode ends, so more copies would waste steps.
    copies = min(max(episodes // _EPISODES_PER_COPY, 1), _MOST_COPIES)
    return ArenaTask(settings, copies, seed + settings.seed)


def play(
    actor: Actor, task: ArenaTask | Environments, episodes: int, *, detailed: bool = False
) -> Iterator[Played]:
    """Yield the first episodes in the order that they began. `detailed` adds trips and clips.

    `Environments` must have one copy: with several, short episodes would count too often.
    """
    spec, building = task.spec, _building_of(task) if detailed else None
    runner = PolicyRunner(task.streams, spec.agents, _settings_of(task).reward)
    runner.actor = actor
    if (vision := getattr(actor, "vision", None)) and not isinstance(task, Environments):
        task.see_with(vision)
    clips, contacts = FailureClips(spec), None
    if building and not isinstance(task, Environments) and not spec.first_camera:
        from ros_ppo.learning.contact_clips import ContactClips

        contacts = ContactClips(task.arena)
    ended: dict[int, Played] = {}
    for wanted in range(episodes):
        while wanted not in ended:
            commands = runner.act(task.observation, task.action_mask)
            if isinstance(task, Environments):
                runner.observe(task.step(commands))
                ended = {wanted: Played(runner.episodes.pop())} if runner.episodes else {}
                continue
            runner.observe(outcome := task.advance(commands))
            if detailed and (camera := clips.camera):
                clips.record(_small(outcome.observation[camera], spec.observations[camera]))
            if contacts:
                contacts.record()
            for copy, episode in zip(over := task.over(), runner.episodes, strict=True):
                if (number := int(task.arena.episodes[copy])) >= episodes:
                    continue
                frames = clips.clip(episode, copy * spec.agents)
                frames += contacts.clip(copy, episode.length) if contacts else []
                ended[number] = Played(episode, frames, building.trip(copy) if building else None)
            runner.episodes.clear()
            task.restart(over)
        yield ended.pop(wanted)


def evaluate(
    actor: Actor, task: ArenaTask | Environments, episodes: int, run_dir: Path | None, about: Row
) -> dict[str, float]:
    """Score an actor in this process. `about` is stored with the score, and has the `place`."""
    evaluation, building = Evaluation(_settings_of(task).period), _building_of(task)
    with closing(task), keeping_score(evaluation, episodes, run_dir, about) as add:
        try:
            add(play(actor, task, episodes, detailed=True))
        finally:
            evaluation.defines_success = task.defines_success
            if building and evaluation.trips:
                evaluation.walls = building.outline(evaluation.trips)
                evaluation.reachable_share = building.reachable_share
    return evaluation.scores()


def final_score(
    run_dir: Path, settings: Settings, episodes: int, open_task: OpenTask, place: str
) -> dict[str, float]:
    """Score the checkpoint that `export` would take, at the end of training."""
    name, checkpoint = Checkpoints(run_dir).chosen()
    about = {"place": place, "checkpoint": name, "step": checkpoint.record["step"]}
    task = open_task(settings, episodes, SCORE_SEED)
    return evaluate(checkpoint.actor(), task, episodes, run_dir, about)


@contextmanager
def keeping_score(
    evaluation: Evaluation, episodes: int, run_dir: Path | None, about: Row
) -> Iterator[Callable[[Iterable[Played]], None]]:
    """Yield a function that takes episodes. Print and store the score, also after an error."""
    bar = progress_bar(episodes, "episodes")

    def add(played: Iterable[Played]) -> None:
        for each in played:
            evaluation.add(each)
            bar.update()

    try:
        yield add
    finally:
        bar.close()
        if evaluation.episodes and run_dir:
            try:
                evaluation.store(run_dir, {**about, "episodes_asked": episodes})
            except RosPpoError as error:  # For example, the run directory is read-only.
                _log.warning("this score is not stored: %s", error)
        if evaluation.episodes:
            print(describe_evaluation(evaluation.scores()), flush=True)


def _settings_of(task: ArenaTask | Environments) -> Settings:
    return task.settings if isinstance(task, Environments) else task.arena.settings


def _building_of(task: ArenaTask | Environments) -> Any:
    if isinstance(task, Environments):
        return None
    from ros_ppo.sim.arena.building import Building

    return task.arena.scene if isinstance(task.arena.scene, Building) else None


def _small(images: Array, spec: ObservationSpec) -> Array:
    """Shrink frames for clips. They are kept for every copy, since any copy may fail."""
    height, width, channels = images.shape[1:]
    step = math.ceil(max(height, width) / _CLIP_SIDE)
    return np.ascontiguousarray(images[:, ::step, ::step, -(channels // spec.frames) :])
