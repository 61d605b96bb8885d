import numpy as np
import pytest

from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.task import ArenaTask


def facing_a_wall(gap, **overrides):
    """The wall is ahead, and the goal to the left."""
    task = ArenaTask(load_settings(overrides={"arena.obstacles": 0, **overrides}))
    x = 1.5 - task.arena.settings.robot.radius - gap
    task.arena.poses[0] = x, 0, 0
    task.arena.scene.goals["x"], task.arena.scene.goals["y"] = x, 1.0
    task.arena.placed()
    return task


def test_they_give_the_goals_direction_and_how_near_each_sector_is():
    (hints,) = facing_a_wall(0.5, **{"action.high": [0.5, 1.0]}).hints()
    assert hints[:2] == pytest.approx([1, 0], abs=1e-6)
    assert hints[7:9] == pytest.approx(np.exp(-1), abs=0.01)
    assert (np.diff(hints[2:8]) > 0).all() and hints[2:] == pytest.approx(hints[:1:-1])


def test_a_task_with_no_goal_has_no_direction_to_learn():
    assert facing_a_wall(0.5, **{"distance.topic": ""}).hints()[0, :2].tolist() == [0, 1]


def test_in_a_building_they_are_bounded():
    hints = ArenaTask(load_settings(overrides={"arena.buildings": 1}), 4).hints()
    assert (np.abs(hints) <= 1).all() and hints[:, 2:].max() > 0.05
