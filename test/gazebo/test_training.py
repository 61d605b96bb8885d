"""The whole way from Gazebo to an update, as a user runs it."""

import signal

import psutil
import pytest
import yaml

pytest.importorskip("rclpy")

from benchmarks.rig import metrics  # noqa: E402
from benchmarks.simulator_client import CAMERA, SimulatorClient, nanoseconds  # noqa: E402
from ros_ppo.resources import shipped  # noqa: E402
from ros_ppo.settings.files import read_parameters  # noqa: E402

SMALL = ["-p", "rollout.steps:=32", "-p", "rollout.segment_steps:=16"]


def test_the_demo_updates_and_keeps_its_run_when_the_server_dies(gazebo_python, graph, tmp_path):
    run_dir = tmp_path / "run"
    demo = graph.run("demo", "--sim", "gazebo", "--run-dir", run_dir, *SMALL)
    graph.wait_until(lambda: metrics(run_dir) or demo.poll() is not None, timeout=240)
    assert demo.poll() is None, demo.output
    processes = psutil.Process(demo.pid).children(recursive=True)
    (node,) = [each for each in psutil.Process(demo.pid).children() if "gazebo" in each.cmdline()]
    (server,) = node.children()
    server.send_signal(signal.SIGKILL)
    assert demo.wait(120) == 1
    assert "the Gazebo server ended with signal 9" in demo.output
    assert metrics(run_dir)[0]["step"] >= 32 and any((run_dir / "checkpoints").iterdir())
    _, alive = psutil.wait_procs(processes, timeout=2)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_the_bridges_route_trains_against_the_free_running_node(gazebo_python, graph, tmp_path):
    file, run_dir = shipped("config/gazebo_realtime.yaml"), tmp_path / "run"
    flags = ["--steps", 32, "--episodes", 0, "--run-dir", run_dir, *SMALL, "-p", "gazebo.speed:=2"]
    flags += ["-p", "episode.stuck_after:=100"]  # There is no operator to free the robot.
    demo = graph.run("demo", "--sim", "gazebo", "--params-file", file, *flags)
    assert demo.wait(240) == 0, demo.output
    assert metrics(run_dir)[-1]["step"] >= 32


def test_a_free_run_offers_the_bridges_topics_and_stops_a_base_left_alone(gazebo_python):
    parameters = read_parameters(shipped("config/gazebo_realtime.yaml"))
    with SimulatorClient("gazebo", parameters, (CAMERA, "odom", "/clock")) as client:
        client.connect().send(0.0, 1.0)

        def turning():
            return [each.twist.twist.angular.z > 0.5 for each in client.heard["odom"]]

        client.wait_until(lambda: any(turning()) and not turning()[-1])
        assert client.call_reset().success
        offered = dict(client.node.get_topic_names_and_types())
        stamp = nanoseconds(client.heard[CAMERA][-1].header.stamp)
        client.wait_until(lambda: nanoseconds(client.heard["/clock"][-1].clock) > stamp)
    assert stamp < 10**12  # Simulated time, not the wall's.
    world = shipped("worlds/room.sdf").read_text()
    for entry in yaml.safe_load(shipped("config/gazebo_bridge.yaml").read_text()):
        assert offered["/" + entry["ros_topic_name"].lstrip("/")] == [entry["ros_type_name"]]
        assert entry["gz_topic_name"] == "/clock" or f">{entry['gz_topic_name']}<" in world
