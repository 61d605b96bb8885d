"""The collector's and the learner's loops in one process, on a Gymnasium or PettingZoo task."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.algorithms import algorithm_class
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.local_loop import seed_of, train
from ros_ppo.learning.scorekeeping import keeping_score
from ros_ppo.runs.directory import Row
from ros_ppo.runs.episode_log import Played
from ros_ppo.runs.evaluations import CHECK_SEED, SCORE_SEED, Evaluation
from ros_ppo.runs.resume import run_basis
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import from_parameters
from ros_ppo.sim import Simulator
from ros_ppo.sim.environments import ARENA, Environments, Task, is_instance

_COPIES, _MOST_COPIES = 8, 4096
_MINIBATCH = 256
_LONGEST_EPISODE = 10_000
_SHORTEST_HORIZON = 10
_CHECKED, _CHECK_EPISODES = "evaluation.episodes", 10
_VECTOR_DEFAULTS = {
    "threads": 1,
    "policy.hidden_sizes": [64, 64],
    "policy.initial_std": 0.6,
    "policy.memory": "none",
    "policy.noise_correlation": 0.0,
    "rollout.steps": 2048,
    "ppo.learning_rate": 1e-3,
    "ppo.target_kl": 0.05,
    "ppo.gamma": 0.99,
    "ppo.gae_lambda": 0.95,
    "ppo.value_weight": 0.5,
    "ppo.epochs": 10,
    "ppo.reused_rollouts": 0,
    "ppo.entropy_bonus": 0.0,
    "ppo.saturation_weight": 0.0,
    # The values of TD7's paper.
    "td7.learning_rate": 3e-4,
    "td7.weight_decay": 0.0,
    "td7.gamma": 0.99,
    "td7.batch_size": 256,
    "td7.updates_per_step": 1.0,
    "td7.n_step": 1,
    "td7.outcome_weight": 0.0,
    "td7.entropy_bonus": 0.0,
    "td7.reward_model_weight": 0.0,
    "td7.saturation_weight": 0.0,
    "td7.cloning_weight": 0.1,
    "td7.cloning_margin": 0.0,
    "td7.target_period": 250,
    "td7.hidden_size": 256,
    "replay.capacity": 1_000_000,
}
_TD7_RANDOM_STEPS = 25_000
_OFF_POLICY_SEGMENT_STEPS = 250


def train_gym(
    env_id: Task,
    parameters: Mapping[str, Any] | None = None,
    *,
    copies: int | None = None,
    evaluation_episodes: int = 50,
) -> Row:
    """Train, or resume, then evaluate greedily. Return what `summary.json` holds.

    `env_id` is an id, a function that makes an environment, or an environment. That one is a single
    copy, and is left open. `parameters` has ROS parameter names. Those left out take defaults
    that suit the task.
    """
    if evaluation_episodes < 1 or (copies is not None and copies < 1):
        raise RosPpoError("the numbers of copies and of evaluation episodes must be at least 1")
    if (copies or 1) > _MOST_COPIES:
        raise RosPpoError(f"the number of copies can be at most {_MOST_COPIES}")
    if is_instance(env_id):
        if (copies or 1) > 1:
            raise RosPpoError("several copies need a function that makes the environment")
        copies = 1
    settings, copies = settings_for(env_id, parameters or {}, copies)

    def check(actor: Actor, episodes: int) -> Iterator[Played]:
        with closing(
            open_simulator(env_id, settings, seed=CHECK_SEED + settings.seed)
        ) as simulator:
            yield from _play(actor, simulator, settings, episodes)

    # A task that is stepped as a single copy may not bear a second one beside it.
    learner = Learner(settings, play=check if copies > 1 and env_id != ARENA else None)
    figures: dict[str, Any] = {"run_dir": str(learner.directory.path)}
    if isinstance(env_id, str):
        figures["env_id"] = env_id
    try:
        with closing(open_simulator(env_id, settings, copies, seed_of(learner))) as simulator:
            train(learner, simulator)
        figures |= _score(learner, env_id, evaluation_episodes)
    finally:
        summary = learner.finish(figures)
    return summary


def settings_for(
    env_id: Task, parameters: Mapping[str, Any], copies: int | None = None
) -> tuple[Settings, int]:
    """Return the settings for a task, and how many copies of it to step side by side."""
    if env_id != ARENA:
        parameters = _with_topics(parameters)
    basis = run_basis(parameters, {})
    if env_id != ARENA and basis.defaults.get(_CHECKED) == Settings().evaluation.episodes:
        # A run from before there were checks has the arena's number, which would outlast training.
        parameters = {_CHECKED: _CHECK_EPISODES, **parameters}
    if basis.resumes and copies is None and "rollout.steps" not in parameters:
        settings = from_parameters(basis.under(parameters))
        return settings, _copies_of(settings)
    resized = {"rollout.segment_steps"} - parameters.keys() if basis.resumes else set()
    parameters = {k: v for k, v in basis.under(parameters).items() if k not in resized}
    given = from_parameters(parameters)
    with closing(open_simulator(env_id, given)) as probe:
        has_images = probe.spec.has_images
        defaults: dict[str, Any] = {}
        if not has_images:
            defaults = {**_VECTOR_DEFAULTS, "ppo.minibatch_size": _MINIBATCH * probe.spec.agents}
        if isinstance(probe, Environments):
            defaults[_CHECKED] = _CHECK_EPISODES
            limit = defaults["episode.max_steps"] = probe.time_limit or _LONGEST_EPISODE
            # Past the time limit the critic has only its own guesses to learn from.
            gamma = from_parameters(defaults).ppo.gamma
            defaults["ppo.gamma"] = min(gamma, 1 - 1 / max(limit / 2, _SHORTEST_HORIZON))
    defaults |= {"control.mode": "lockstep", "evaluation.arena": env_id == ARENA}
    rollout = from_parameters({**defaults, **parameters}).rollout
    if rollout.episodes and (copies or 1) > 1:
        raise RosPpoError("rollout.episodes takes whole episodes from one copy: leave out --copies")
    on_policy = algorithm_class(given.algorithm).on_policy
    copies = copies or (1 if rollout.episodes or not on_policy else _COPIES)
    if on_policy:
        defaults["rollout.segment_steps"] = math.ceil(rollout.steps / copies)
    elif not has_images:
        defaults["rollout.segment_steps"] = math.ceil(_OFF_POLICY_SEGMENT_STEPS / copies)
        defaults["td7.random_steps"] = min(_TD7_RANDOM_STEPS, given.total_steps // 10)
    return from_parameters({**defaults, **parameters}), copies


def _with_topics(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Settings want a topic for each observation, though a Gymnasium task's has none."""
    names = {name.split(".")[1] for name in parameters if name.startswith("observations.")}
    new = names - Settings().observations.keys()
    return {**{f"observations.{name}.topic": name for name in new}, **parameters}


def _copies_of(run: Settings) -> int:
    """Return how many copies a run was started with, from the length of its segments."""
    if run.rollout.episodes or not algorithm_class(run.algorithm).on_policy:
        return 1
    return max(1, round(run.rollout.steps / run.rollout.segment_steps))


def open_simulator(env_id: Task, settings: Settings, copies: int = 1, seed: int = 0) -> Simulator:
    if env_id == ARENA:  # In the robot's units, so that its runs and bags suit the nodes too.
        from ros_ppo.sim.arena.task import ArenaTask  # Other tasks need no OpenCV and no numba.

        return ArenaTask(settings, copies, seed)
    return Environments(env_id, settings, copies, seed)


def _play(
    actor: Actor, simulator: Simulator, settings: Settings, episodes: int
) -> Iterator[Played]:
    """Give it one copy: of several, those with short episodes would count too often."""
    runner = PolicyRunner(simulator.streams, simulator.spec.agents, settings.reward)
    runner.actor = actor
    for _ in range(episodes):
        while not runner.episodes:
            runner.observe(simulator.step(runner.act(simulator.observation, simulator.action_mask)))
        yield Played(runner.episodes.pop())


def _score(learner: Learner, env_id: Task, episodes: int) -> dict[str, float]:
    settings, (name, best) = learner.settings, learner.directory.checkpoints.chosen()
    evaluation = Evaluation(env_id if isinstance(env_id, str) else "Gymnasium", settings.period)
    about = {"checkpoint": name, "step": best.record["step"]}
    with (
        closing(open_simulator(env_id, settings, seed=SCORE_SEED + settings.seed)) as simulator,
        keeping_score(evaluation, episodes, learner.directory.path, about) as add,
    ):
        for played in _play(best.actor(), simulator, settings, episodes):
            evaluation.defines_success = simulator.defines_success
            add([played])
    return evaluation.scores()
