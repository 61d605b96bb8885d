from types import SimpleNamespace

import numpy as np
import pytest

from ros_ppo.acting.actor import Decision
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.errors import RosPpoError
from ros_ppo.settings import load_settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.task.costs import weighted_costs

ROBOT = {
    "observations.image.enabled": False,
    "observations.scan.type": "scan",
    "observations.scan.topic": "scan",
    "observations.scan.beams": 8,
    "observations.scan.max_range": 1.0,
    "observations.way.topic": "goal_bearing",
    "action.high": [0.5, 1.0],
    "collision.distance": 0.2,
    "guard.stop_gap": 0.1,
    "shaping.near_miss": 2.0,
    "shaping.margin": 0.1,
    "shaping.off_course": 0.5,
}
AHEAD, BEHIND = 4, 0


def reward(parameters, observation, command):
    batch = {key: array[None] for key, array in observation.items()}
    costs = weighted_costs(load_settings(None, parameters), batch, np.array([command], float))
    return sum(costs.values())[0]


@pytest.mark.parametrize(
    ("sector", "metres", "speed", "bearing", "cost"),
    [
        (AHEAD, 0.2, 0.5, 0.0, 2.0),
        (AHEAD, 0.25, 0.5, 0.0, 0.5),
        (AHEAD, 0.2, 0.25, 0.0, 0.5),
        (AHEAD, 0.2, 0.0, 0.0, 0.0),
        (AHEAD, 0.3, 0.5, 0.0, 0.0),
        (BEHIND, 0.3, 0.5, 0.0, 0.0),
        (BEHIND, 0.25, 0.5, 0.0, 0.5),
        (BEHIND, 0.0, 0.5, 0.0, 0.0),  # Beyond what the scanner sweeps.
        (AHEAD, 1.0, 0.0, -2.0, 1.0),
    ],
)
def test_costs(sector, metres, speed, bearing, cost):
    scan = np.ones(8)
    scan[sector] = metres
    seen = {"scan": scan, "way": np.array([bearing])}
    assert reward(ROBOT, seen, [speed, 1.0]) == pytest.approx(-cost, abs=1e-6)


@pytest.mark.parametrize(
    ("command", "cost"),
    [((0, 0), 1.0), ((0.05, 0), 0.5), ((0, -0.2), 0.5), ((0.1, 0), 0.0), ((0, 0.4), 0.0)],
)
def test_only_a_robot_that_neither_drives_nor_turns_is_idle(command, cost):
    robot = {"action.high": [0.5, 1.0], "shaping.idle": 1.0}
    assert reward(robot, {}, command) == pytest.approx(-cost)


@pytest.mark.parametrize(("command", "cost"), [((0.5, 0), 1), ((0, 0.4), 0), ((0, -0.4), 2)])
def test_with_the_route_behind_only_a_turn_towards_it_is_not_idle(command, cost):
    robot = {
        "action.high": [0.5, 1.0],
        "shaping.idle": 1.0,
        "observations.way.topic": "goal_bearing",
    }
    assert reward(robot, {"way": np.array([2.5])}, command) == pytest.approx(-cost)


@pytest.mark.parametrize(
    ("command", "bearing", "gap", "cost"),
    [
        ((0, 1), 0.1, 1.0, 1),
        ((0.5, 0), 0.1, 1.0, 0),
        ((0, 1), 1.0, 1.0, 0),
        ((0, -1), 1.0, 1.0, 1),
        ((0, 0), 0.1, 0.1, 0),
    ],
)
def test_among_people_only_a_robot_that_waits_for_nobody_is_idle(command, bearing, gap, cost):
    robot = {"action.high": [0.5, 1.0], "action.levels": [2, 3], "shaping.idle": 1.0}
    robot |= {"observations.sweeps.type": "sweeps", "observations.sweeps.topic": "scan"}
    seen = {"sweeps": np.full(6 * 11, gap), "way": np.array([bearing])}
    assert reward(robot | {"observations.way.topic": "goal_bearing"}, seen, command) == -cost


@pytest.mark.parametrize(("gap", "cost"), [(0.2, 0.3), (0.1, 0.6)])
def test_a_route_of_poses_has_one_cost_which_grows_in_a_narrow_place(gap, cost):
    route = np.tile([0.0, 0.15, -0.1, gap], 7)
    assert reward(ROBOT | {"goal.route": "poses"}, {"route": route}, [0.5, 0]) == pytest.approx(
        -cost
    )


def test_only_the_newest_frame_counts():
    frames = {"observations.scan.frames": 2, "observations.way.frames": 2}
    seen = {"scan": np.repeat([0.2, 1.0], 8), "way": np.array([3.0, 1.0])}
    assert reward(ROBOT | frames, seen, [0.5, 0]) == -0.5


def test_the_arena_charges_each_robot_its_own():
    settings = load_settings(None, ROBOT)
    commands = np.tile([0.5, 0.0], (16, 1))
    outcome = ArenaTask(settings, 16).step(commands)
    alone = [
        reward(ROBOT, {k: a[robot] for k, a in outcome.observation.items()}, command)
        for robot, command in enumerate(commands)
    ]
    assert max(alone) < 0
    assert outcome.reward_terms[:, REWARD_TERMS.index("custom")] == pytest.approx(alone)


def test_each_cost_is_reported_by_its_name():
    settings = load_settings(None, ROBOT | {"episode.max_steps": 3, "reward.custom": 2})
    task, runner = ArenaTask(settings), PolicyRunner(1, 1, settings.reward)
    runner.actor = SimpleNamespace(act=lambda *_: Decision(None, np.zeros((1, 2)), None, None))
    outcomes = [task.advance(runner.act(task.observation)) for _ in range(3)]
    for outcome in outcomes:
        runner.observe(outcome)
    terms, bearing = runner.episodes[0].terms, task.observation["way"].item()
    assert terms["off_course"] == pytest.approx(-3 * abs(bearing), abs=1e-5) != 0
    assert terms["near_miss"] == terms["custom"] == 0


@pytest.mark.parametrize(("name", "needs"), [("near_miss", "scan"), ("off_course", "goal_bearing")])
def test_a_cost_with_nothing_to_read_is_refused(name, needs):
    with pytest.raises(RosPpoError, match=f"shaping.{name} needs .*{needs}"):
        load_settings(None, {f"shaping.{name}": 1.0})
