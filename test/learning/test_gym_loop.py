import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.learning.gym_loop import layers_for, train_gym
from ros_ppo.runs.directory import read_rows, read_summary
from ros_ppo.runs.segment_files import read_segments
from ros_ppo.sim.environments import Environments

SHORT = {"total_steps": 64, "rollout.steps": 64, "episode.max_steps": 10, "threads": 1}


def settings_for(env_id, given):
    layers, copies = layers_for(env_id, given)
    return layers.settings(), copies


class Hold(gymnasium.Env):
    """Never terminates, and is at its goal after each even step."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.count += 1
        return action, 0.0, False, False, {"is_success": self.count % 2 == 0}


gymnasium.register("Hold-v0", Hold, disable_env_checker=True)


def test_the_command_learns_cartpole_with_no_ros(tmp_path):
    code = (
        "import sys; sys.modules.update(rclpy=None, cv_bridge=None);"
        "from ros_ppo.cli.main import main; sys.exit(main())"
    )
    options = ["--steps", "1.6e4", "--run-dir", tmp_path, "--eval-episodes", "20"]
    subprocess.run([sys.executable, "-c", code, "gym", "CartPole-v1", *options], check=True)
    summary = read_summary(tmp_path)
    assert summary["eval_return"] > 150 and summary["eval_episodes"] == 20


def test_a_seed_repeats_a_run_and_a_directory_resumes_it(tmp_path):
    def run(name, **changes):
        given = {**SHORT, "run_dir": str(tmp_path / name), **changes}
        summary = train_gym("Pendulum-v1", given, evaluation_episodes=2)
        return summary["value_loss"], summary["eval_return"]

    assert run("a") == run("b") == run("a") != run("c", seed=1)
    run("a", total_steps=128)
    assert [row["step"] for row in read_rows(tmp_path / "a/metrics.jsonl")] == [64, 128]


def test_a_run_from_before_the_checks_resumes_with_short_ones(tmp_path):
    run = shutil.copytree(Path(__file__).parent / "release_runs/ppo", tmp_path / "run")
    assert settings_for("Hold-v0", {"run_dir": str(run)})[0].evaluation.episodes == 10


@pytest.mark.parametrize(
    ("env_id", "changes", "steps"),
    [
        ("ros_ppo.sim:Arena-v0", {"observations.image.grayscale": True, "augment.shift": 2}, 64),
        ("ros_ppo.sim:Arena-v0", {"algorithm": "td7", "replay.capacity": 999}, 64),
        ("Blackjack-v1", {}, 64),
        ("simple_spread_v3", {"rollout.episodes": 7, "policy.memory": "lstm"}, 70),
    ],
)
def test_other_kinds_of_task(tmp_path, env_id, changes, steps):
    if "spread" in env_id:
        pytest.importorskip("mpe2")
    given = {**SHORT, **changes, "run_dir": str(tmp_path)}
    summary = train_gym(env_id, given, evaluation_episodes=1)
    assert (summary["step"], summary["non_finite_updates"], summary["finished"]) == (steps, 0, True)


@pytest.mark.parametrize(
    ("env_id", "rate"), [("ros_ppo.sim:Arena-v0", 0), ("Hold-v0", 0), ("Pendulum-v1", None)]
)
def test_never_succeeding_is_a_score_only_where_success_is_defined(tmp_path, env_id, rate):
    given = {**SHORT, "episode.max_steps": 3, "run_dir": str(tmp_path)}
    assert train_gym(env_id, given, evaluation_episodes=1).get("eval_success_rate") == rate


def test_success_at_the_time_limit_counts_and_is_no_termination(tmp_path):
    given = {**SHORT, "algorithm": "td7", "td7.random_steps": 999, "run_dir": str(tmp_path)}
    summary = train_gym("Hold-v0", given, evaluation_episodes=1)
    assert (summary["success_rate"], summary["eval_success_rate"]) == (1, 1)
    assert (summary["timeout_rate"], summary["episode_length"]) == (0, 10)
    spec = Environments("Hold-v0", settings_for("Hold-v0", given)[0]).spec
    ((_, segment),) = read_segments(next(tmp_path.glob("replay/*.zip")), spec)
    columns = segment.rollout.columns
    assert columns["truncated"][9::10].all() and not columns["terminated"].any()


def test_defaults_suit_the_task_and_give_way():
    vector, copies = settings_for("Acrobot-v1", {"ppo.epochs": 3})
    assert (vector.ppo.gamma, vector.ppo.epochs, vector.episode.max_steps) == (0.99, 3, 500)
    assert copies * vector.rollout.segment_steps == vector.rollout.steps
    camera, _ = settings_for("ros_ppo.sim:Arena-v0", {})
    assert camera.ppo == type(camera.ppo)()


def test_the_discount_looks_no_further_than_half_a_short_episode():
    pytest.importorskip("mpe2")
    assert settings_for("simple_spread_v3", {})[0].ppo.gamma == pytest.approx(1 - 2 / 25)
    assert settings_for("simple_spread_v3", {"ppo.gamma": 0.99})[0].ppo.gamma == 0.99


class Counted(Hold):
    made = closed = 0

    def __init__(self):
        Counted.made += 1

    def close(self):
        Counted.closed += 1


def test_it_takes_a_function_that_makes_environments_and_closes_them(tmp_path):
    Counted.made = Counted.closed = 0
    summary = train_gym(Counted, {**SHORT, "run_dir": str(tmp_path)}, copies=4)
    assert (summary["step"], summary["eval_success_rate"]) == (64, 1)
    assert Counted.closed == Counted.made >= 4


def test_it_takes_an_environment_with_its_wrappers_and_leaves_it_open(tmp_path):
    Counted.closed = 0
    env = gymnasium.wrappers.TransformReward(Counted(), lambda _: 2.0)
    assert train_gym(env, {**SHORT, "run_dir": str(tmp_path)})["eval_return"] == 20
    assert not Counted.closed


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (Hold(), "several copies need a function"),
        (lambda same=Hold(): same, "a new environment at each call"),  # noqa: B008
        (lambda: gymnasium.make_vec("CartPole-v1", 2), "neither one Gymnasium environment"),
    ],
)
def test_what_cannot_be_stepped_as_copies_is_refused(tmp_path, task, cause):
    with pytest.raises(RosPpoError, match=cause):
        train_gym(task, {**SHORT, "run_dir": str(tmp_path)}, copies=2)
