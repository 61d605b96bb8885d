"""A server that the user started, with a robot that takes its commands over ROS."""

import subprocess
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from benchmarks.simulator_client import CAMERA, ROOT, SimulatorClient, nanoseconds  # noqa: E402

SERVE = """
import pathlib, sys
from ros_ppo.sim.gazebo.server import GazeboServer
server = GazeboServer(pathlib.Path(sys.argv[1]))
print(server.partition, flush=True)
sys.stdin.read()
"""


def test_the_node_takes_over_a_running_world_and_commands_over_ros(
    gazebo_python, gazebo_environment, tmp_path
):
    # Other names, and Gazebo's usual 1 ms step with odometry out of phase with the camera.
    text = (ROOT / "worlds" / "room.sdf").read_text()
    for old, new in [('"room"', '"lab"'), ('"robot"', '"rover"'), ("/camera<", "/rover/eye<")]:
        text = text.replace(old, new)
    (world := tmp_path / "lab.sdf").write_text(text.replace("size>0.02<", "size>0.001<"))
    parameters = {
        "control.mode": "lockstep",
        "gazebo.start_server": False,
        "gazebo.robot": "rover",
        "gazebo.camera_topic": "/rover/eye",
        "gazebo.ros_command_topic": "base/cmd_vel",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [gazebo_python, "-c", SERVE, world]
    with subprocess.Popen(command, cwd=ROOT, env=gazebo_environment, **pipes) as server:
        partition = server.stdout.readline().strip()
        topics = (CAMERA, "odom", "/clock")
        with SimulatorClient("gazebo", parameters, topics, GZ_PARTITION=partition) as client:
            command = [gazebo_python, Path(__file__).with_name("controller.py")]
            controller = subprocess.Popen(command, env={**client.environment, "PYTHONPATH": ROOT})
            try:
                client.connect().reset()
                readings = [client.step(0.0, 1.0) for _ in range(10)]
            finally:
                controller.kill()
                controller.wait()
        assert server.poll() is None
    assert readings[-1]["odom"].twist.twist.angular.z == pytest.approx(1.0, rel=0.05)
    first, *_, last = (nanoseconds(each[CAMERA].header.stamp) for each in readings)
    assert last - first == 9 * 10**8
