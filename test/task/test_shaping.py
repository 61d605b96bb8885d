import numpy as np
import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.settings import load_settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.task.shaping import Shaping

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
    shaping = Shaping(load_settings(None, ROBOT))
    reward = shaping.reward({"scan": scan, "way": np.array([bearing])}, np.array([speed, 1.0]))
    assert reward == pytest.approx(-cost, abs=1e-6)


@pytest.mark.parametrize(
    ("command", "cost"),
    [((0, 0), 1.0), ((0.05, 0), 0.5), ((0, -0.2), 0.5), ((0.1, 0), 0.0), ((0, 0.4), 0.0)],
)
def test_only_a_robot_that_neither_drives_nor_turns_is_idle(command, cost):
    shaping = Shaping(load_settings(None, {"action.high": [0.5, 1.0], "shaping.idle": 1.0}))
    assert shaping.reward({}, np.array(command)) == pytest.approx(-cost)


def test_only_the_newest_frame_counts():
    frames = {"observations.scan.frames": 2, "observations.way.frames": 2}
    seen = {"scan": np.repeat([0.2, 1.0], 8), "way": np.array([3.0, 1.0])}
    assert Shaping(load_settings(None, ROBOT | frames)).reward(seen, np.array([0.5, 0])) == -0.5


def test_the_arena_charges_each_robot_its_own():
    settings = load_settings(None, ROBOT)
    commands = np.tile([0.5, 0.0], (16, 1))
    outcome = ArenaTask(settings, 16).step(commands)
    alone = [
        Shaping(settings).reward({k: a[robot] for k, a in outcome.observation.items()}, command)
        for robot, command in enumerate(commands)
    ]
    assert max(alone) < 0
    assert outcome.reward_terms[:, REWARD_TERMS.index("custom")] == pytest.approx(alone)


@pytest.mark.parametrize(("name", "needs"), [("near_miss", "scan"), ("off_course", "goal_bearing")])
def test_a_cost_with_nothing_to_read_is_refused(name, needs):
    with pytest.raises(RosPpoError, match=f"shaping.{name} needs .*{needs}"):
        load_settings(None, {f"shaping.{name}": 1.0})
