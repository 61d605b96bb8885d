"""The collector's and the learner's loops in one process, on a Gymnasium or PettingZoo task."""

from __future__ import annotations

import math
from contextlib import closing
from typing import Any

from ros_ppo.algorithms import algorithm_class
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.evaluation import arena_for, final_score
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.local_loop import seed_of, train
from ros_ppo.runs.directory import Row
from ros_ppo.runs.resume import with_run
from ros_ppo.settings import Settings
from ros_ppo.settings.layers import Layers, Parameters, Rank
from ros_ppo.sim import Simulator
from ros_ppo.sim.environments import ARENA, Environments, EnvSource, is_instance

_COPIES, _MAX_COPIES = 8, 4096
_MINIBATCH = 256
_LONGEST_EPISODE = 10_000
_SHORTEST_HORIZON = 10
_CHECK_EPISODES = 10
_TASK = "chosen for the task"
_TD7_RANDOM_STEPS = 25_000
_OFF_POLICY_SEGMENT_STEPS = 250


def train_gym(
    env_id: EnvSource,
    parameters: Parameters | Layers | None = None,
    *,
    copies: int | None = None,
    evaluation_episodes: int = 50,
) -> Row:
    """Train, or resume, then evaluate greedily. Return what `summary.json` holds.

    `env_id` is an id, a function that makes an environment, or an environment. An environment is
    used as the only copy, and is not closed. `parameters` has ROS parameter names. Parameters that
    are left out get defaults that suit the task.
    """
    if evaluation_episodes < 1:
        raise RosPpoError("the number of evaluation episodes must be at least 1")
    layers, copies = layers_for(env_id, parameters or {}, copies)
    settings = layers.settings()

    def one_copy(settings: Settings, _episodes: int, seed: int) -> Environments:
        return Environments(env_id, settings, 1, seed + settings.seed)

    # A task that runs as a single copy may not allow a second copy for the checks.
    learner = Learner(settings, check_in=one_copy if copies > 1 and env_id != ARENA else None)
    figures: dict[str, Any] = {"run_dir": str(learner.directory.path)}
    if isinstance(env_id, str):
        figures["env_id"] = env_id
    try:
        with closing(open_simulator(env_id, settings, copies, seed_of(learner))) as simulator:
            train(learner, simulator)
        open_task = arena_for if env_id == ARENA else one_copy
        place, run_dir = figures.get("env_id", "Gymnasium"), learner.directory.path
        figures |= final_score(run_dir, settings, evaluation_episodes, open_task, place)
    finally:
        summary = learner.finish(figures)
    return summary


def layers_for(
    env_id: EnvSource, given: Parameters | Layers, copies: int | None = None
) -> tuple[Layers, int]:
    """Return the settings for a task, and how many copies of it to step side by side."""
    if copies is not None and not 1 <= copies <= _MAX_COPIES:
        raise RosPpoError(f"the number of copies must be at least 1, and at most {_MAX_COPIES}")
    if is_instance(env_id):
        if (copies or 1) > 1:
            raise RosPpoError("several copies need a function that makes the environment")
        copies = 1
    layers = given if isinstance(given, Layers) else Layers.of(arguments=given)
    by_user = layers.parameters()
    if env_id != ARENA:  # Settings need a topic for each observation, and Gymnasium has no topics.
        names = {name.split(".")[1] for name in by_user if name.startswith("observations.")}
        topics = {f"observations.{k}.topic": k for k in names - Settings().observations.keys()}
        layers = layers.add(Rank.PRESET, _TASK, topics)
    layers = with_run(layers)
    settings = layers.settings()
    if env_id != ARENA and settings.evaluation.episodes == Settings().evaluation.episodes:
        # The default suits the batched arena. Here those checks would take longer than training.
        layers = layers.add(Rank.RUN, _TASK, {"evaluation.episodes": _CHECK_EPISODES})
    if layers.resumes and copies is None and "rollout.steps" not in by_user:
        return layers, _copies_of(settings)
    defaults: dict[str, Any] = {"control.mode": "lockstep", "evaluation.arena": env_id == ARENA}
    with closing(open_simulator(env_id, settings)) as probe:
        if not (has_images := probe.spec.has_images):
            layers = layers.preset("presets/gym_vector")
            defaults["ppo.minibatch_size"] = _MINIBATCH * probe.spec.agents
        if isinstance(probe, Environments):
            limit = defaults["episode.max_steps"] = probe.time_limit or _LONGEST_EPISODE
            # Beyond the time limit, the critic can learn only from its own estimates.
            gamma = 1 - 1 / max(limit / 2, _SHORTEST_HORIZON)
            defaults["ppo.gamma"] = min(layers.settings().ppo.gamma, gamma)
    rollout = layers.settings().rollout
    if rollout.episodes and (copies or 1) > 1:
        raise RosPpoError("rollout.episodes takes whole episodes from one copy: leave out --copies")
    on_policy = algorithm_class(settings.algorithm).on_policy
    copies = copies or (1 if rollout.episodes or not on_policy else _COPIES)
    if on_policy or not has_images:  # This also replaces the length in a resumed run.
        length = math.ceil((rollout.steps if on_policy else _OFF_POLICY_SEGMENT_STEPS) / copies)
        layers = layers.add(Rank.RUN, "the number of copies", {"rollout.segment_steps": length})
    if not (on_policy or has_images):
        defaults["td7.random_steps"] = min(_TD7_RANDOM_STEPS, settings.total_steps // 10)
    return layers.add(Rank.PRESET, _TASK, defaults), copies


def _copies_of(run: Settings) -> int:
    """Return how many copies a run was started with, from the length of its segments."""
    if run.rollout.episodes or not algorithm_class(run.algorithm).on_policy:
        return 1
    return max(1, round(run.rollout.steps / run.rollout.segment_steps))


def open_simulator(
    env_id: EnvSource, settings: Settings, copies: int = 1, seed: int = 0
) -> Simulator:
    if env_id == ARENA:  # In the robot's units, so that its runs and bags work with the nodes.
        from ros_ppo.sim.arena.task import ArenaTask  # Other tasks need no OpenCV and no numba.

        return ArenaTask(settings, copies, seed)
    return Environments(env_id, settings, copies, seed)
