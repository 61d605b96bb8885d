"""The launch files, under the real `ros2 launch`."""

import json
import shutil
import signal
import subprocess

import psutil
import pytest

pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS installation")

from ament_index_python import get_packages_with_prefixes  # noqa: E402
from geometry_msgs.msg import Twist  # noqa: E402

from benchmarks.rig import Process  # noqa: E402

if "ros_ppo" not in get_packages_with_prefixes() or not shutil.which("ros2"):
    pytest.skip("build ros_ppo with colcon, and source the workspace", allow_module_level=True)


@pytest.fixture
def launch(graph):
    started = []

    def launch(job, *arguments):
        command = ["ros2", "launch", "ros_ppo", f"{job}.launch.py", *arguments]
        started.append(Process(command, graph.folder / f"{job}.log", graph.environment))
        return started[-1]

    yield launch
    for process in started:
        process.send_signal(signal.SIGINT)
        process.wait(90)


def child(process, executable):
    children = psutil.Process(process.pid).children()
    return next(c for c in children if any(part.endswith(f"/{executable}") for part in c.cmdline()))


def test_demo_trains_out_of_a_robots_reach_and_its_policy_deploys(graph, launch, tmp_path):
    commands = []
    graph.node.create_subscription(Twist, "/lab/cmd_vel", commands.append, 10)
    run_dir, model = tmp_path / "a run", tmp_path / "policy.onnx"
    arguments = ["namespace:=lab", "total_steps:=1e3", "action.low:=[0, -1.5]"]
    demo = launch("demo", f"run_dir:={run_dir}", *arguments)
    assert demo.wait(300) == 0, demo.output
    assert demo.output.count("process has finished cleanly") == 3, demo.output
    assert "export ROS_DOMAIN_ID=" in demo.output
    assert json.loads((run_dir / "summary.json").read_text())["finished"]
    assert commands == []

    subprocess.run(["ros2", "run", "ros_ppo", "ros-ppo", "export", run_dir, "--output", model])
    graph.start("arena", {}, "-r", "__ns:=/lab")
    deploy = launch("deploy", f"model:={model}", "namespace:=lab")
    graph.wait_until(lambda: any(each.linear.x for each in commands))
    senders = graph.node.get_publishers_info_by_topic("/lab/cmd_vel")
    assert [each.node_name for each in senders] == ["guard"]
    deploy.send_signal(signal.SIGINT)
    assert deploy.wait(90) == 0, deploy.output
    graph.wait_until(lambda: commands[-1] == Twist())


def test_the_guards_death_stops_the_robot_and_ends_the_collector(graph, launch, tmp_path):
    commands = []
    graph.node.create_subscription(Twist, "/cmd_vel", commands.append, 10)
    graph.start("arena")
    train = launch("train", f"run_dir:={tmp_path / 'run'}")
    graph.wait_until(lambda: commands and commands[-1].linear.x)
    collector = child(train, "collector")
    child(train, "guard").kill()
    assert train.wait(90) == 1, train.output
    assert "the guard node ended with status -9" in train.output
    assert not collector.is_running()
    assert commands[-1] == Twist()


def test_a_misspelt_parameter_starts_nothing(launch):
    train = launch("train", "ppo.gama:=0.9")
    assert train.wait(90) == 1
    assert "did you mean ppo.gamma?" in train.output
    assert "process started" not in train.output
