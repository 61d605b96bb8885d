import numpy as np
import pytest

from ros_ppo import RosPpoError
from ros_ppo.settings import load_settings
from ros_ppo.settings.schema import flatten
from ros_ppo.sim.arena.late_readings import LateReadings
from ros_ppo.sim.arena.task import ArenaTask


def task_for(copies=2, **overrides):
    return ArenaTask(load_settings(overrides=flatten(overrides)), copies)


def test_it_gives_every_kind_of_observation():
    asked = {
        "depth": {"type": "depth", "topic": "depth", "width": 8, "height": 4},
        "scan": {"type": "scan", "topic": "scan", "beams": 12},
        "odom": {"type": "odometry", "topic": "odom"},
        "turning": {"topic": "/robot/odom", "field": "twist.twist.angular.z"},
        "bearing": {"topic": "goal_bearing"},
        "last": {"type": "last_action", "frames": 2},
    }
    task = task_for(observations=asked)
    seen = task.step(np.array([[0.1, 0.5], [0.0, -1.0]])).observation
    assert {key: each.shape[1:] for key, each in seen.items()} == {
        key: each.shape for key, each in task.spec.observations.items()
    }
    assert (seen["depth"].shape, seen["scan"].shape) == ((2, 4, 8, 1), (2, 12))
    assert seen["turning"][:, 0] == pytest.approx([0.5, -1]) == seen["odom"][:, -1]
    assert seen["last"][0] == pytest.approx([0, 0, 0.1, 0.5])
    (x, y, yaw), goal = task.arena.poses[0], task.arena.scene.goals[0, 0]
    ahead = seen["goal_distance"][0, 0] * np.exp(1j * (yaw + seen["bearing"][0, 0]))
    assert complex(x, y) + ahead == pytest.approx(complex(goal["x"], goal["y"]), abs=1e-5)


@pytest.mark.parametrize("asked", [{"type": "joints", "topic": "joints"}, {"topic": "battery"}])
def test_an_observation_that_it_lacks_is_refused(asked):
    with pytest.raises(RosPpoError, match="observations.extra: the arena"):
        task_for(observations={"extra": asked})


def test_an_ended_copy_reports_its_last_observation_and_alone_starts_again():
    task = task_for(observations={"last": {"type": "last_action"}}, guard={"enabled": False})
    outcome = task.step(np.array([[100.0, 0.0], [0.0, 1.0]]))
    assert outcome.endings == ["collision", None] and task.arena.episodes.tolist() == [2, 1]
    assert outcome.observation["last"].tolist() == [[100, 0], [0, 1]]
    assert task.observation["last"].tolist() == [[0, 0], [0, 1]]


def test_a_collision_fails_the_whole_team():
    task = task_for(1, team={"robots": ["a", "b"], "shared_reward": True}, guard={"enabled": False})
    outcome = task.step(np.array([[100.0, 0.0], [0.0, 0.0]]))
    assert outcome.endings == ["collision", "interrupted"] and "team_state" in outcome.observation
    assert outcome.reward_terms[:, 2].tolist() == [0.5, 0.5]


def test_a_scan_counts_as_a_collision_where_the_file_says_so():
    task = task_for(collision={"topic": "scan", "distance": 3.0})
    assert task.step(np.zeros((2, 2))).endings == ["collision"] * 2


def test_the_users_function_rewards_and_ends(tmp_path):
    (tmp_path / "own.py").write_text(
        "from ros_ppo.task import Verdict\n"
        "def reward(step): return Verdict(2.0, success=step.command[1] > 0)"
    )
    outcome = task_for(task={"function": f"{tmp_path}/own.py:reward"}).step(np.eye(2) / 10)
    assert outcome.endings == [None, "success"] and outcome.reward_terms[:, -1].tolist() == [2, 2]


def test_each_robot_gets_its_readings_late_by_its_own_number_of_periods():
    late, robots = LateReadings(2, 40, np.random.default_rng(0)), np.arange(40)
    late.begin(robots, {"clock": np.zeros((40, 1))})
    seen = [late.exchange({"clock": np.full((40, 1), now)})["clock"] for now in (1.0, 2.0, 3.0)]
    assert set(seen[0].flat) == {0, 1} and set(seen[2].flat) == {1, 2, 3}
    late.begin(robots[:20], {"clock": np.full((20, 1), 9.0)})
    assert late.exchange({"clock": np.full((40, 1), 10.0)})["clock"][:20].min() == 9
