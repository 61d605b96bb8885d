"""`Robot-v0` over real DDS. How soon a pause stops the robot is in `test/task/test_caller.py`."""

import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import psutil
import pytest

pytest.importorskip("rclpy")
from gymnasium.utils.env_checker import check_env

from benchmarks.robots import BeaconRobot, PaintingRobot
from ros_ppo import RosPpoError

ID = "ros_ppo:Robot-v0"
# No timeout should strike just because the machine is busy.
PATIENT = {
    "observations.image.width": 8,
    "observations.image.height": 8,
    "guard.command_timeout": 2.0,
    "guard.max_acceleration": [1e3, 1e3],
    "control.sensor_timeout": 2.0,
    "control.think_time": 1.0,
}


@pytest.fixture
def make(graph):
    made = []

    def make(overrides, **arguments):
        with mock.patch.dict(os.environ, graph.environment, clear=True):
            made.append(gymnasium.make(ID, overrides=overrides, **arguments))
        return made[-1]

    yield make
    for env in made:
        env.close()


@pytest.fixture
def robot(graph):
    robot = PaintingRobot(graph.node)
    yield robot
    robot.stop()


def drive(env, action):
    """Take two whole steps, and return the last observation."""
    while True:
        env.reset()
        if not env.step(action)[3] and not (step := env.step(action))[3]:
            return step[0]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_checkers_pass_in_lockstep(graph, make):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    BeaconRobot(graph.node)
    other = {"observations.bump.topic": "collision"}  # Only a message shows its size.
    env = make({"control.mode": "lockstep", **other})
    assert env.observation_space["bump"].shape == (1,)
    assert env.action_space.high.tolist() == pytest.approx([0.2, 1])
    with mock.patch.dict(os.environ, graph.environment, clear=True):
        check_env(env.unwrapped)
    check_for_sb3(env)
    for turn in (1, -1):
        before, info = env.reset()[0]["goal_distance"], {}
        while "is_success" not in info:
            seen, _, terminated, _, info = env.step([0, turn])
        assert terminated and info["is_success"] == (seen["goal_distance"] < before)


def test_a_caller_that_sleeps_or_errs_has_its_robot_stopped(graph, make, robot):
    env, before = make(PATIENT), set(psutil.Process().children(recursive=True))
    seen = drive(env, [9, 0.5])
    assert seen in env.observation_space and graph.node.count_publishers("guard/applied") == 1
    graph.wait_until(
        lambda: any(c.tolist() == pytest.approx([0.2, 0.5]) for _, c in robot.commands)
    )
    graph.wait_until(lambda: not robot.moving())
    still = len(robot.commands)
    same, reward, terminated, truncated, info = env.step([0.1, 0.5])
    assert (reward, terminated, truncated, info["is_success"]) == (0, False, True, False)
    assert info["ending"] == "interrupted" and (same["image"] == seen["image"]).all()
    with pytest.raises(RosPpoError, match="call reset"):
        env.step([0.1, 0.5])
    env.reset()
    assert not any(command.any() for _, command in robot.commands[still:])

    drive(env, [0.1, 0.5])
    with pytest.raises(RosPpoError, match="the action .*nan"):
        env.step([np.nan, 0])
    graph.wait_until(lambda: not robot.moving())
    drive(env, [0.1, 0.5])
    started = set(psutil.Process().children(recursive=True)) - before
    env.close()
    graph.wait_until(lambda: not robot.moving())
    assert len(started) == 2 and not any(each.is_running() for each in started)


@pytest.mark.parametrize("end", ["raise ValueError", "os.kill(os.getpid(), 9)"])
def test_a_caller_that_dies_leaves_a_stopped_robot_and_no_node(graph, robot, end):
    """With no guard, and no timeout that could do it. It has no torch, and its own rclpy."""
    settings = {**PATIENT, "guard.enabled": False, "control.think_time": 600}
    program = f"""
import os, sys, psutil, rclpy
sys.modules["torch"] = None
import ros_ppo, gymnasium
rclpy.init()
env = gymnasium.make("{ID}", overrides={settings})
env.reset()
rclpy.shutdown()
while env.step([0.1, 0.5])[3]:
    env.reset()
print(psutil.Process().children()[0].pid, flush=True)
{end}"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, env=graph.environment, stdout=subprocess.PIPE) as caller:
        node = int(caller.stdout.readline())
    graph.wait_until(lambda: robot.commands and not robot.moving(), 30)
    assert caller.returncode and any(command.any() for _, command in robot.commands)
    graph.wait_until(lambda: not Path(f"/proc/{node}/exe").exists(), 60)


def test_a_robot_that_is_not_there_is_named(make):
    with pytest.raises(RosPpoError, match="still waiting for a publisher on .*/lost/camera"):
        make({"guard.enabled": False}, namespace="lost", timeout=0.5).reset()


def test_a_fleet_in_real_time_does_not_wait_for_a_robot_that_resets():
    given = {**PATIENT, "control.mode": "realtime", "guard.enabled": False}
    given |= {"episode.max_steps": 3, "episode.settle_time": 0.5}
    fleet = gymnasium.make_vec(ID, num_envs=2, overrides=given, simulator="arena")
    try:
        assert fleet.reset()[0] in fleet.observation_space
        over, steps, waits = np.zeros(2, bool), np.zeros(2), 0
        deadline = time.monotonic() + 90
        while steps.min() < 5 and time.monotonic() < deadline:
            seen, rewards, terminated, truncated, info = fleet.step(np.tile([0.0, 1.0], (2, 1)))
            resetting = info.get("resetting", np.zeros(2, bool))
            assert seen in fleet.observation_space and not rewards[over].any()
            assert (truncated == resetting)[over].all() and not resetting[~over].any()
            steps, waits, over = steps + ~over, waits + resetting.sum(), terminated | truncated
        assert steps.min() >= 5 and waits
    finally:
        fleet.close()


def test_the_example_gives_a_policy_that_deploy_takes(tmp_path):
    from ros_ppo.acting.deployed import load_policy
    from ros_ppo.settings import load_settings

    example = Path(__file__).parents[2] / "examples/sb3"
    assert len((example / "train.py").read_text().splitlines()) < 30
    subprocess.run([sys.executable, example / "train.py", "0"], cwd=tmp_path, check=True)
    settings = load_settings(example / "robot.yaml", {"model": str(tmp_path / "policy.onnx")})
    assert sorted(load_policy(settings)[0].spec.observations) == list(settings.enabled_observations)
