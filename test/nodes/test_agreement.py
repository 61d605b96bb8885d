"""What trains is what drives: the batched arena against the same robot over its topics."""

import os
from unittest import mock

import gymnasium
import numpy as np
import pytest

pytest.importorskip("rclpy")

from floor import two_rooms  # noqa: E402
from visualization_msgs.msg import MarkerArray  # noqa: E402

from ros_ppo.nodes.simulator import _laser_scan  # noqa: E402
from ros_ppo.resources import shipped  # noqa: E402
from ros_ppo.safety.guard import Guard  # noqa: E402
from ros_ppo.safety.reasons import CAUSED_BY_POLICY  # noqa: E402
from ros_ppo.sensors.scanner import Scanner  # noqa: E402
from ros_ppo.settings import load_settings  # noqa: E402
from ros_ppo.settings.files import read_parameters  # noqa: E402
from ros_ppo.sim.arena.task import ArenaTask  # noqa: E402
from ros_ppo.sim.readings import Scan  # noqa: E402


@pytest.fixture
def parameters(tmp_path):
    exact = {f"arena.randomize.{name}": 0.0 for name in ("latency", "motor_lag", "wheel_slip")}
    exact |= {"arena.scanner.noise": 0.0, "map": two_rooms(tmp_path), "seed": 0}
    return read_parameters(shipped("config/navigate.yaml")) | exact


def command(observation, episode):
    """Follow the route, charge straight on, or stand still, in turn."""
    bearing = observation["goal_bearing"].item()
    follow = [0.4 * (abs(bearing) < 0.4), np.clip(3 * bearing, -1.5, 1.5)]
    return np.float32([follow, [0.5, 0.1], [0, 0.25]][episode % 3])


def test_the_same_commands_give_the_same_steps_over_dds(graph, parameters):
    parameters |= {"control.mode": "lockstep", "episode.reset": "service", "goal.enabled": False}
    parameters |= {"observations.scan.frames": 3, "observations.last.type": "last_action"}
    parameters |= {"collision.topic": "collision", "control.lockstep_timeout": 60.0}
    parameters |= {"episode.max_steps": 250}
    graph.start("arena", parameters)
    twin, endings, new_routes = ArenaTask(load_settings(None, parameters)), set(), 0
    with mock.patch.dict(os.environ, graph.environment, clear=True):
        robot = gymnasium.make("ros_ppo:Robot-v0", overrides=parameters)
    with robot:
        for episode in range(6):
            (seen, info), _ = robot.reset(), twin.restart(np.arange(1))
            while not info.get("ending"):
                for name, array in twin.observation.items():
                    np.testing.assert_allclose(seen[name], array[0], atol=1e-5, err_msg=name)
                action = command(seen, episode)
                outcome, (seen, _, _, _, info) = twin.advance(action[None]), robot.step(action)
                np.testing.assert_allclose(info["reward_terms"], outcome.reward_terms[0], atol=1e-4)
                assert info.get("ending") == outcome.endings[0]
                new_routes += np.any(twin.arena.scene.replanned)
            endings.add(info["ending"])
    assert endings == {"success", "collision", "timeout"} and new_routes


def test_people_are_tracked_alike_over_dds(graph):
    parameters = read_parameters(shipped("config/crowd.yaml")) | {"seed": 0, "goal.enabled": False}
    parameters |= {"control.mode": "lockstep", "episode.reset": "service", "episode.max_steps": 30}
    parameters |= {"collision.topic": "collision", "control.lockstep_timeout": 60.0}
    graph.start("arena", parameters | (exact := {"arena.scanner.noise": 0.0}))
    drawn = []
    graph.node.create_subscription(MarkerArray, "moving_things", drawn.append, 10)
    twin, errors, nearest = ArenaTask(load_settings(None, parameters | exact)), [], 1.0
    with mock.patch.dict(os.environ, graph.environment, clear=True):
        robot = gymnasium.make("ros_ppo:Robot-v0", overrides=parameters)
    with robot:
        for choice in (17, 25, 3):
            (seen, info), _ = robot.reset(), twin.restart(np.arange(1))
            while not info.get("ending"):
                errors.append(np.abs(seen["sweeps"] - twin.observation["sweeps"][0]).max())
                nearest = min(nearest, seen["sweeps"].reshape(28, -1)[:, :4].min())
                twin.advance(twin.spec.action.to_command(np.array([[choice]])))
                seen, _, _, _, info = robot.step(choice)
        graph.wait_until(lambda: any(len(each.markers) > 2 for each in drawn))
    # A message's angles are float32, which can tip one of the tracker's decisions.
    assert np.quantile(errors, 0.8) < 1e-3 and nearest < 0


@pytest.mark.parametrize(
    "robot",
    [
        {},
        {
            "robot.footprint": "[[0.25, 0.15], [-0.25, 0.15], [-0.25, -0.15], [0.25, -0.15]]",
            "arena.scanner.ahead": 0.2,
            "goal.route": "bearings",
            "arena.scanner.field_of_view": 4.7,
        },
    ],
)
def test_the_guard_decides_the_same_from_messages(parameters, robot):
    settings = load_settings(None, parameters | robot | {"episode.max_steps": 120})
    task, errors, endings = ArenaTask(settings), [], []
    for episode in range(9):
        guard, scanner, arena = Guard(settings), Scanner("scan", settings, None), task.arena
        for now in np.arange(episode * 100, episode * 100 + 12, 0.1):
            message = _laser_scan(Scan(arena.scans()[0], *arena.scan_geometry), 0)
            guard.on_pose(tuple(arena.odometry[0]), now, now)
            guard.on_scan(scanner.read(message).valid(), now, now)
            guard.on_command(wanted := command(task.observation, episode).astype(float), now)
            applied, (ending,) = guard.decide(now), task.advance(wanted[None]).endings
            guard.sent(applied._replace(command=task.guard.applied[0]), now)
            if not np.allclose(task.guard.applied[0], wanted) or applied.reason != "as_asked":
                errors.append(np.abs(applied.command - task.guard.applied[0]).max())
            if ending:
                assert (ending == "guard_stop") == (applied.reason in CAUSED_BY_POLICY)
                endings.append(ending)
                break
        task.restart(np.arange(1))
    # The robot's guard models the speed that the arena knows, so a few decisions differ a little.
    assert len(errors) > 10 and np.quantile(errors, 0.9) < 0.02 and "guard_stop" in endings
