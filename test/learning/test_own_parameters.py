"""The parameters that a user's algorithm declares."""

import pytest

from ros_ppo import RosPpoError
from ros_ppo.learning.gym_loop import train_gym
from ros_ppo.learning.learner import Learner
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings

SAC = {"algorithm": f"{shipped('examples/sac.py')}:SAC"}


def test_they_are_stored_with_their_defaults_and_kept_on_resuming(tmp_path):
    given = {**SAC, "algorithm_parameters.tau": "2e-2", "replay.capacity": 1000}
    run = {"run_dir": str(tmp_path), "episode.max_steps": 5}
    train_gym("Pendulum-v1", {**given, **run, "total_steps": 10}, evaluation_episodes=1)
    train_gym("Pendulum-v1", {**run, "algorithm_parameters.gamma": 0.5}, evaluation_episodes=1)
    stored = load_settings(tmp_path / "params.yaml").algorithm_parameters
    assert stored == {"batch_size": 128, "learning_rate": 1e-3, "gamma": 0.5, "tau": 0.02}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (
            {**SAC, "algorithm_parameters.tau": 2},
            "algorithm_parameters.tau is 2: it should be less",
        ),
        ({**SAC, "algorithm_parameters.gama": 0.9}, "did you mean algorithm_parameters.gamma"),
        ({**SAC, "algorithm_parameters.tau": None}, "algorithm_parameters.tau is empty"),
        ({"algorithm_parameters.tau": 0.1}, "ppo declares no parameters"),
        ({"algorithm_parameters": 1}, "algorithm_parameters is a group"),
    ],
)
def test_a_bad_one_is_refused_before_a_run_exists(tmp_path, given, words):
    with pytest.raises(RosPpoError, match=words):
        Learner(load_settings(None, {**given, "run_dir": str(tmp_path / "run")}))
    assert not (tmp_path / "run").exists()
