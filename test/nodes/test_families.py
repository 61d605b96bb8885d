"""Memory, teams, TD7 and takeovers, through the real nodes."""

import pytest

pytest.importorskip("rclpy")
from geometry_msgs.msg import Twist

from benchmarks.realtime import SMALL
from benchmarks.rig import metrics
from benchmarks.robots import PaintingRobot
from ros_ppo.acting import Actor
from ros_ppo.resources import shipped
from ros_ppo.runs.export import export
from ros_ppo.runs.segment_files import read_segments
from ros_ppo.settings.files import read_parameters

SHORT = {
    "control.mode": "lockstep",
    "total_steps": 256,
    "rollout.steps": 128,
    "episode.max_steps": 20,
    "td7.random_steps": 64,
    "td7.batch_size": 8,
    "replay.capacity": 1000,
}
PRIVILEGED = {"type": "odometry", "topic": "odom", "critic_only": True}
FAMILIES = {
    "a team, in whole episodes": {
        **read_parameters(shipped("config/team.yaml")),
        "rollout.episodes": 4,
    },
    "memory, choices and a privileged critic": {
        "policy.memory": "lstm",
        "action.choices": [0.2, 0.0, 0.0, 1.0, 0.0, -1.0],
        **{f"observations.pose.{key}": value for key, value in PRIVILEGED.items()},
    },
    "td7": {"algorithm": "td7"},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_it_trains_and_one_robot_runs_the_actor_without_torch(graph, tmp_path, family):
    run_dir, model = tmp_path / "run", tmp_path / "policy.onnx"
    settings = {**FAMILIES[family], **SHORT, "run_dir": run_dir}
    nodes = [graph.start(name, settings) for name in ("learner", "arena", "collector")]
    assert [node.wait(120) for node in nodes] == [0, 0, 0]
    last = metrics(run_dir)[-1]
    assert last["value_loss"] > 0 and not last["non_finite_updates"] + last["messages_refused"]

    export(run_dir, model)
    assert sorted(Actor.load(model).spec.observations) == ["goal_distance", "image"]
    (tmp_path / "torch.py").write_text("raise ImportError('a robot has no torch')")
    graph.environment["PYTHONPATH"] = f"{tmp_path}:{graph.environment.get('PYTHONPATH', '')}"
    alone = {**SHORT, "model": model, "episode.count": 2}
    graph.start("arena", alone)
    policy = graph.start("policy", alone)
    assert policy.wait(60) == 0 and "Greedy over 2 episodes" in policy.output

    mismatched = graph.start("policy", {**alone, "observations.image.grayscale": True})
    assert mismatched.wait(60) == 1 and "does not match the model" in mismatched.output


def test_td7_stores_what_the_operator_drove(graph, tmp_path):
    robot, run_dir = PaintingRobot(graph.node), tmp_path / "run"
    teleop, command = graph.node.create_publisher(Twist, "cmd_vel_teleop", 1), Twist()
    command.linear.x, command.angular.z = 0.15, -0.5
    graph.node.create_timer(0.02, lambda: teleop.publish(command))
    settings = {**SMALL, "run_dir": run_dir, "algorithm": "td7", "replay.capacity": 1000}
    settings |= {"control.sensor_timeout": 2.0, "guard.teleop_timeout": 2.0}
    graph.start("learner", settings), graph.start("guard", settings)
    graph.start("collector", settings)
    graph.wait_until(lambda: any(row["takeover_rate"] > 0.5 for row in metrics(run_dir)))
    robot.stop()

    export(run_dir, tmp_path / "policy.onnx")
    spec = Actor.load(tmp_path / "policy.onnx").spec
    columns = read_segments(min(run_dir.glob("replay/*.zip")), spec)[0][1].rollout.columns
    driven = spec.action.to_command(columns["action"][columns["takeover"]])
    assert driven[-1] == pytest.approx([0.15, -0.5], abs=1e-5)
