import re

import numpy as np
import pytest
from rollouts import CAMERA, exported, record, small_settings

from ros_ppo.algorithms import PPO
from ros_ppo.learning.health import Health
from ros_ppo.settings.parameters import REWARD_TERMS

SETTINGS = small_settings({"rollout.segment_steps": 64})
METRICS = {"step": 64, "episodes": 20, "episode_return": -2, "success_rate": 0, "entropy": 1.5}


@pytest.fixture
def rollout():
    actor = exported(PPO(CAMERA, SETTINGS).model, CAMERA)
    return record(CAMERA, SETTINGS, actor, endings={(20, 0): "timeout"})[0].rollout


def check(health, rollout, metrics):
    return health.check_robot(rollout) + health.check_learning([rollout], metrics)


def fill(rollout, **values):
    arrays = {**rollout.observations, **rollout.columns}
    arrays["progress"] = arrays["reward_terms"][..., REWARD_TERMS.index("progress")]
    for key, value in values.items():
        arrays[key][:] = value


@pytest.mark.parametrize(
    ("values", "metrics", "words"),
    [
        ({"image": 2}, {}, "is black.*observations.image.topic"),
        ({"image": 90}, {}, "is frozen.*observations.image.topic"),
        ({"goal_distance": 1, "progress": 0}, {}, "distance never changes.*distance.topic"),
        ({"image": 90, "goal_distance": 1, "progress": 0}, {}, "move nothing.*action.topic"),
        ({"action": np.array([1, -1])}, {}, "saturated.*saturation_weight"),
        ({}, {"entropy": -6}, "entropy has collapsed.*ppo.entropy_bonus"),
        ({}, {"step": 500_000}, "no progress.*reward"),
        ({}, {"step": 5000, "steps_dropped": 3000}, "cannot keep up.*ppo.epochs"),
    ],
)
def test_each_cause_gives_its_warning_once(rollout, values, metrics, words):
    health = Health(CAMERA, SETTINGS)
    assert check(health, rollout, METRICS) == []
    fill(rollout, **values)
    (warning,) = check(health, rollout, METRICS | metrics)
    assert re.search(words, warning)
    assert check(health, rollout, METRICS | metrics) == []


def test_a_run_that_improves_hears_nothing(rollout):
    health = Health(CAMERA, SETTINGS)
    for step, score in ((64, -2), (20_000, -1), (90_000, -1)):
        assert check(health, rollout, METRICS | {"step": step, "episode_return": score}) == []


def warnings_on(curve, rollout, history=()):
    """`curve` has the changes to `METRICS`, at every 50,000 steps of a long run."""
    settings = small_settings({"total_steps": 1_200_000, "rollout.steps": 4096})
    rows = [METRICS | {"step": 50_000 * at} | each for at, each in enumerate([*history, *curve])]
    health = Health(CAMERA, settings, rows[: len(history)])
    return [each for row in rows[len(history) :] for each in health.check_learning([rollout], row)]


def returns(*values):
    return [{"episode_return": each} for each in values]


@pytest.mark.parametrize(
    "curve",
    [
        returns(-28, -75, -70, -60, -50, -40, -35, -30, -25),
        returns(-2, -2, -2, -2, -2, -2, 1, 4, 4),
        [{"greedy_success_rate": 0.9}, *[{}] * 9],
    ],
    ids=["a dip at first", "a slow start", "only the greedy policy arrives"],
)
def test_a_run_that_learns_slowly_is_not_said_to_make_no_progress(rollout, curve):
    assert warnings_on(curve, rollout) == []


def test_progress_from_before_a_restart_counts(rollout):
    assert warnings_on(returns(*[500] * 9), rollout, history=returns(20, 500)) == []


def test_late_progress_withdraws_the_warning(rollout):
    warning, withdrawal = warnings_on(returns(*[-2] * 9, 3, 4), rollout)
    assert "no progress in 300000 steps" in warning and "ignore the earlier" in withdrawal


def test_a_robot_that_stands_still_is_noticed_through_sensor_noise(rollout):
    health = Health(CAMERA, SETTINGS)
    fill(rollout, progress=np.resize([0.02, -0.02], (64, 1)))
    assert check(health, rollout, METRICS) == []
    (warning,) = [each for _ in range(5) for each in health.check_robot(rollout)]
    assert "move nothing" in warning
