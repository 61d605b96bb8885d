"""The worked example of docs/robot.md, as it is written there."""

import re
from pathlib import Path

import pytest

pytest.importorskip("rclpy")
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

from benchmarks.rig import metrics

PAGE = (Path(__file__).parents[2] / "docs/robot.md").read_text()


class Arm:
    """A joint on a velocity controller, in lock-step."""

    def __init__(self, node):
        self._states = node.create_publisher(JointState, "joint_states", 10)
        node.create_subscription(Float64MultiArray, "velocity_controller/commands", self._move, 10)
        node.create_service(Trigger, "reset", self._reset)

    def _reset(self, _, response):
        self._angle, response.success = 0.0, True
        self._move(Float64MultiArray(data=[0.0]))
        return response

    def _move(self, command):
        self._angle += 0.1 * command.data[0]
        state = JointState(name=["elbow"], position=[self._angle], velocity=command.data)
        self._states.publish(state)


def test_a_joint_is_rewarded_and_judged_by_the_users_function(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, language in (("reach.py", "python"), ("arm.yaml", "yaml")):
        Path(name).write_text(re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[-1])
    Arm(graph.node)
    options = ["--params-file", "arm.yaml", "--run-dir", "run", "--steps", 1024]
    train = graph.run(
        "train", *options, "-p", "control.mode:=lockstep", "-p", "rollout.steps:=1024"
    )
    assert train.wait(240) == 0, train.output
    (row,) = metrics("run")
    assert row["reward/custom"] < -1 and row["reward/progress"] == 0
    assert row["reward/success"] == pytest.approx(4 * row["success_rate"]) and row["success_rate"]
