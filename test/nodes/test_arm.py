"""The arm of docs/arm.md, and one on a plain position controller."""

import math
import runpy
import signal
import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("trajectory_msgs")
from geometry_msgs.msg import Twist
from policies import linear_policy
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64MultiArray
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from ros_ppo.settings.files import read_parameters

EXAMPLE = Path(__file__).parents[2] / "examples/arm"
PATIENT = {"guard.command_timeout": 1.0, "control.sensor_timeout": 1.0}


class LaggingArm:
    """Creeps towards its target, so that a stop at the target is told from one where it is."""

    def __init__(self, node):
        self.angles, self.targets, self.broken = np.array([0.6, 1.4]), [], False
        self._states = node.create_publisher(JointState, "joint_states", 10)
        node.create_subscription(
            Float64MultiArray, "arm/commands", lambda m: self.targets.append(np.array(m.data)), 50
        )
        node.create_service(Trigger, "reset", lambda _, __: Trigger.Response(success=True))
        node.create_timer(0.02, self._advance)

    def lag(self):
        return abs(self.targets[-1] - self.angles).max() if self.targets else 0.0

    def _advance(self):
        if self.targets:
            self.angles = self.angles + np.clip(self.targets[-1] - self.angles, -1e-4, 1e-4)
        shoulder, elbow = [math.nan] * 2 if self.broken else self.angles.tolist()
        self._states.publish(JointState(name=["elbow", "shoulder"], position=[elbow, shoulder]))


def test_every_kind_of_stop_holds_an_arm_where_it_is(graph, tmp_path):
    arm = LaggingArm(graph.node)
    estop = graph.node.create_publisher(Bool, "estop", 10)
    teleop, pressing = graph.node.create_publisher(Twist, "cmd_vel_teleop", 1), []
    graph.node.create_timer(0.05, lambda: pressing and teleop.publish(Twist()))
    settings = {
        **PATIENT,
        "model": linear_policy(tmp_path / "p.onnx", "arm", np.zeros((2, 2)), [1.5, 0.5]),
        "observations.image.enabled": False,
        "observations.goal_distance.enabled": False,
        "observations.arm": {"type": "joints", "topic": "joint_states"},
        "observations.arm.joints": ["shoulder", "elbow"],
        "action": {"type": "array", "topic": "arm/commands", "low": [0.5] * 2, "high": [1.5] * 2},
        "distance.topic": "",
        "collision.enabled": False,
        "episode.max_steps": 10**5,
        "control.rate_hz": 2.5,  # A reading holds the arm only while under two periods old.
    }
    nodes = {name: graph.start(name, settings) for name in ("guard", "policy")}

    def signalled(name, number):
        def mend():
            if number == signal.SIGSTOP:
                nodes[name].send_signal(signal.SIGCONT)
            else:
                nodes[name].wait(30)
                nodes[name] = graph.start(name, settings)

        return lambda: nodes[name].send_signal(number), mend

    stops = {
        "estop": [lambda on=on: estop.publish(Bool(data=on)) for on in (True, False)],
        "disarm": [lambda s=s: graph.call(Trigger, f"guard/{s}") for s in ("disarm", "arm")],
        "NaN": [lambda on=on: setattr(arm, "broken", on) for on in (True, False)],
        "a twist for teleop": (lambda: pressing.append(True), pressing.clear),
        "a stuck policy": signalled("policy", signal.SIGSTOP),
        "Ctrl-C": signalled("policy", signal.SIGINT),
        "the guard's end": signalled("guard", signal.SIGTERM),
        "the guard's death": signalled("guard", signal.SIGKILL),
    }
    for name, (cause, mend) in stops.items():
        graph.wait_until(lambda: arm.lag() > 0.1)
        cause()
        graph.wait_until(lambda: arm.lag() < 0.01)
        time.sleep(0.3)
        assert arm.lag() < 0.01, name
        mend()
    assert np.min(arm.targets) >= 0.5 and np.max(arm.targets) <= 1.5


@pytest.mark.parametrize("mode", ["lockstep", "realtime"])
def test_the_example_takes_changes_as_trajectories_up_to_its_limits(graph, tmp_path, mode):
    arm, sent = runpy.run_path(EXAMPLE / "arm.py")["Arm"](graph.node, mode == "lockstep", 0), []
    settings = {
        **read_parameters(EXAMPLE / "arm.yaml"),
        **PATIENT,
        "control.mode": mode,
        "guard.max_position": [0.35, 2.6],
        "task.function": f"{EXAMPLE}/reach.py:reward",
        "observations.arm.enabled": False,
        "model": linear_policy(tmp_path / "p.onnx", "target", np.zeros((3, 2)), [0.1, 0]),
    }
    graph.node.create_subscription(JointTrajectory, settings["action.topic"], sent.append, 50)
    for name in ("policy", "guard") if mode == "realtime" else ("policy",):
        graph.start(name, settings)
    graph.wait_until(lambda: arm.angles == pytest.approx([0.35, 1.45], abs=1e-5))
    count = len(sent)
    graph.wait_until(lambda: len(sent) > count + 3)
    shoulder = [each.points[0].positions[0] for each in sent]
    assert max(shoulder) == pytest.approx(0.35) and np.diff(shoulder).max() < 0.1001
    assert sent[0].joint_names == ["shoulder", "elbow"]
