import array
import json
import signal
import time

import numpy as np
import psutil
import pytest

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, UInt8MultiArray
from std_srvs.srv import Trigger

from benchmarks.rig import metrics
from benchmarks.robots import BeaconRobot
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.directory import read_rows
from ros_ppo.wire.framing import Receiver


@pytest.fixture
def small(tmp_path):
    return {
        "control.mode": "lockstep",
        "run_dir": tmp_path / "run",
        "observations.image.width": 16,
        "observations.image.height": 16,
        "rollout.steps": 128,
        "rollout.segment_steps": 64,
        "episode.max_steps": 10,
        "episode.goal_radius": 0.2,
        "action.low": [0, -1],
        "action.high": [1, 1],
    }


def balanced(row):
    parts = ("trained", "dropped", "lost", "pending")
    return row["steps_collected"] == sum(row[f"steps_{part}"] for part in parts)


def test_learns_on_a_robot_with_its_own_camera_then_deploys(graph, small):
    BeaconRobot(graph.node, ignore_resets=1)
    settings = {**small, "total_steps": "3e3", "rollout.max_lag": 0}
    collector = graph.start("collector", settings)
    graph.wait_until(lambda: "waiting for a learner" in collector.output)
    assert not any("libtorch" in each.path for each in psutil.Process(collector.pid).memory_maps())
    learner = graph.start("learner", settings)
    assert (learner.wait(240), collector.wait(30)) == (0, 0)

    rows = metrics(small["run_dir"])
    assert rows[0]["success_rate"] < 0.4 and rows[-1]["success_rate"] > 0.9
    assert all(map(balanced, rows)) and rows[-1]["steps_trained"] == rows[-1]["step"] == 3008
    scoring = graph.run("eval", small["run_dir"], "--live", "--episodes", 20)
    assert scoring.wait(60) == 0
    assert "over 20 episodes: success 100.0%" in scoring.output


def test_the_same_seed_gives_the_same_run_and_every_node_exits(graph, small, tmp_path):
    weights = []
    for run_dir in (tmp_path / "a", tmp_path / "b"):
        settings = {**small, "run_dir": run_dir, "total_steps": 384, "rollout.max_lag": 0}
        nodes = [graph.start(name, settings) for name in ("learner", "arena", "collector")]
        assert [node.wait(120) for node in nodes] == [0, 0, 0]
        weights.append(Checkpoints(run_dir).load().weights)
    np.testing.assert_equal(*weights)


def test_the_arena_exits_although_it_never_hears_the_learner(graph, small):
    subscribe, receivers = graph.node.create_subscription, (Receiver(), Receiver())
    relay = graph.node.create_publisher(UInt8MultiArray, "/far/status", 10)
    collectors = set()

    def on_rollouts(piece):
        if envelope := receivers[0].receive(piece.data):
            collectors.add(envelope.sender)

    def on_status(piece):
        if receivers[1].receive(piece.data).sender in collectors:
            relay.publish(piece)

    subscribe(UInt8MultiArray, "/ppo/rollouts", on_rollouts, 256)
    subscribe(UInt8MultiArray, "/ppo/status", on_status, 256)
    settings = {**small, "total_steps": 128}
    arena = graph.start("arena", {**settings, "topic_prefix": "/far"})
    graph.start("collector", settings)
    graph.wait_until(lambda: collectors and relay.get_subscription_count())
    graph.start("learner", settings)
    assert arena.wait(60) == 0


def test_a_run_survives_kills_strangers_and_garbage(graph, small):
    robot, run_dir = BeaconRobot(graph.node), small["run_dir"]
    settings = {**small, "total_steps": 10**7}
    learner, collector = graph.start("learner", settings), graph.start("collector", settings)

    def more_updates():
        count = len(metrics(run_dir))
        graph.wait_until(lambda: len(metrics(run_dir)) >= count + 3)

    more_updates()
    learner.kill()
    learner.wait()
    graph.start("learner", settings)
    more_updates()
    collector.kill()
    stranger = graph.start("collector", {**settings, "observations.image.width": 20})
    assert stranger.wait(60) == 1
    assert "observations.image.shape is (16, 20, 3), not (16, 16, 3)" in stranger.output
    graph.start("collector", settings)
    more_updates()

    echoes = []
    graph.node.create_subscription(UInt8MultiArray, "/ppo/rollouts", echoes.append, 10)
    publisher = graph.node.create_publisher(UInt8MultiArray, "/ppo/rollouts", 10)
    piece = graph.wait_until(lambda: next((m for m in echoes if len(m.data) > 9000), None)).data

    def all_refused():
        for data in (piece, piece[:-1], b"not one of ours" * 9, bytes(300_000)):
            publisher.publish(UInt8MultiArray(data=array.array("B", data)))
        time.sleep(0.3)
        kinds = ("repeated", "damaged", "foreign", "oversized")
        return all(metrics(run_dir)[-1].get(f"refused/{kind}") for kind in kinds)

    graph.wait_until(all_refused)
    rows = metrics(run_dir)
    assert (np.diff([row["step"] for row in rows]) > 0).all()
    assert all(map(balanced, rows)) and rows[-1]["steps_collected"] <= robot.commands


def test_live_tuning_pausing_and_watching(graph, small):
    robot, run_dir = BeaconRobot(graph.node), small["run_dir"]
    settings = {**small, "total_steps": 10**7, "ppo.schedule": "constant"}
    views, successes, diagnostics = [], [], []
    graph.node.create_subscription(Image, "policy/view", views.append, 1)
    graph.node.create_subscription(Float64, "/ppo/metrics/success_rate", successes.append, 1)
    graph.node.create_subscription(DiagnosticArray, "/diagnostics", diagnostics.append, 10)
    graph.start("learner", settings), graph.start("collector", settings)
    graph.wait_until(lambda: views and successes)
    assert len(views[0].data) == views[0].height * views[0].width * 3

    def set_parameter(name, value):
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        return graph.call(SetParameters, "/learner/set_parameters", request).results[0]

    assert set_parameter("ppo.learning_rate", 5e-5).successful
    assert set_parameter("reward.step", 1).successful
    assert "ppo.gamma is fixed while the node runs" in set_parameter("ppo.gamma", 0.5).reason
    assert "greater than 0" in set_parameter("ppo.clip_range", -1.0).reason
    graph.wait_until(lambda: metrics(run_dir)[-1]["reward/step"] > 1)
    assert metrics(run_dir)[-1]["learning_rate"] == 5e-5
    changes = [row["text"] for row in read_rows(run_dir / "events.jsonl")]
    assert any(text.startswith("reward.step changed") and text.endswith("1.0") for text in changes)

    assert graph.call(Trigger, "/learner/pause").success
    graph.wait_until(lambda: "resumed" in diagnostics[-1].status[0].message)
    commands = robot.commands
    assert graph.call(Trigger, "/learner/save").success
    assert list(run_dir.glob("checkpoints/saved-*")) and robot.commands == commands
    assert graph.call(Trigger, "/learner/resume").success
    graph.wait_until(lambda: robot.commands > commands)


def test_a_black_camera_is_reported_before_the_first_update(graph, small):
    settings = {**small, "rollout.steps": 10**6, "total_steps": 10**7, "arena.blank_camera": True}
    learner, *_ = (graph.start(name, settings) for name in ("learner", "arena", "collector"))
    graph.wait_until(lambda: "the camera `image` is black" in learner.output)
    assert not metrics(small["run_dir"])


def test_the_learner_leaves_a_simulated_clock_alone(graph, small):
    learner = graph.start("learner", {**small, "use_sim_time": True})
    graph.wait_until(lambda: "waiting for a collector" in learner.output)
    graph.wait_until(lambda: graph.node.count_subscribers("/ppo/rollouts"))
    assert not graph.node.count_subscribers("/clock")
    heard, since = [], time.time()
    graph.node.create_subscription(DiagnosticArray, "/diagnostics", heard.append, 10)
    assert graph.wait_until(lambda: heard)[0].header.stamp.sec > since - 60
    learner.terminate()
    assert learner.wait(30) == 0


def test_ctrl_c_leaves_a_checkpoint_and_no_process(graph, tmp_path):
    robot = BeaconRobot(graph.node)
    demo = graph.run("demo", "--run-dir", tmp_path / "run", "-p", "action.low:=[0, -1.5]")
    graph.wait_until(lambda: metrics(tmp_path / "run"))
    children = psutil.Process(demo.pid).children()
    demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 130
    assert len(children) == 3 and not any(child.is_running() for child in children)
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert Checkpoints(tmp_path / "run").load().record["step"] == summary["step"] > 0
    assert "Traceback" not in demo.output
    assert robot.commands == 0, "the demo reached a robot in the user's own domain"


@pytest.mark.parametrize(
    "argument, message",
    [
        ("ppo.gama:=0.9", "unknown parameter ppo.gama: did you mean ppo.gamma?"),
        ("ppo.gamma:=2", "parameter ppo.gamma is 2"),
        ("action.low:=[0, fast]", "parameter action.low"),
        ("action.topic:=cmd vel", "not a valid ROS name"),
    ],
)
def test_a_bad_parameter_is_one_line(graph, argument, message):
    node = graph.run("guard", "--ros-args", "-p", argument)
    assert node.wait(60) == 1
    assert message in node.output.splitlines()[-1] and "Traceback" not in node.output
