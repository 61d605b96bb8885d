"""Whatever goes wrong, one line says why and no process stays."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

pytest.importorskip("rclpy")

from benchmarks.simulator_client import ROOT, SimulatorClient  # noqa: E402
from ros_ppo.errors import RosPpoError  # noqa: E402
from ros_ppo.isolation import release_domain, simulation_environment  # noqa: E402
from ros_ppo.sim.gazebo.server import GazeboServer  # noqa: E402

LOCKSTEP = {"control.mode": "lockstep"}


def descendants(client):
    found = psutil.Process(client.process.pid).children(recursive=True)
    assert found
    return found


def assert_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def last_line(client):
    assert client.process.wait(120) == 1
    assert "Traceback" not in client.log
    return client.log.splitlines()[-1]


def test_the_server_goes_with_a_killed_node(gazebo_python):
    with SimulatorClient("gazebo", LOCKSTEP) as client:
        node = psutil.Process(client.process.pid)
        client.wait_until(lambda: len(node.children(recursive=True)) >= 2)
        processes = descendants(client)
        client.process.kill()
        assert_gone(processes)


def test_a_stalled_server_is_reported_and_ended(gazebo_python):
    with SimulatorClient("gazebo", {**LOCKSTEP, "gazebo.timeout": 6.0}) as client:
        processes = descendants(client.connect())
        for _ in range(5):  # While a sensor is starting, the message would be about rendering.
            client.answer(lambda: client.send(0.0, 0.0))
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        client.send(0.1, 0.0)
        assert "the Gazebo server has stalled" in last_line(client)
        assert_gone(processes)


def test_a_broken_world_is_reported_in_gazebos_words(gazebo_python, tmp_path):
    (world := tmp_path / "my $world.sdf").write_text("<sdf version='1.9'><world></sdf>")
    with SimulatorClient("gazebo", {"gazebo.world": str(world)}) as client:
        line = last_line(client)
    assert "the Gazebo server ended with" in line and "its log says:" in line


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"gazebo.robot": "rover"}, "has no model rover"),
        ({"control.rate_hz": 20.0}, "whole number of the world's max_step_size, 0.02 s"),
    ],
)
def test_settings_that_do_not_fit_the_world_are_named(gazebo_python, parameters, cause):
    with SimulatorClient("gazebo", {**LOCKSTEP, **parameters}) as client:
        assert cause in last_line(client)


def test_a_missing_gazebo_or_world_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("os.environ", {"PATH": str(tmp_path)})
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    with pytest.raises(RosPpoError, match="make gazebo-env"):
        GazeboServer(ROOT / "worlds" / "room.sdf")
    with pytest.raises(RosPpoError, match="there is no file"):
        GazeboServer(tmp_path / "absent.sdf")


def test_a_node_started_by_hand_moves_to_gazebos_python(gazebo_python, tmp_path):
    def run(python):
        command = [
            sys.executable,
            "-m",
            "ros_ppo",
            "gazebo",
            "--ros-args",
            "-p",
            "gazebo.world:=gone",
        ]
        environment = {**simulation_environment(), "ROS_PPO_GAZEBO_PYTHON": str(python)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        release_domain(environment)
        assert done.returncode == 1
        return done.stderr.splitlines()[-1]

    # The world is looked for only once the bindings are found.
    assert "there is no file gone" in run(gazebo_python)
    assert "cannot run ROS_PPO_GAZEBO_PYTHON" in run(tmp_path / "python")
