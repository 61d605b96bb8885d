import shutil
from collections import Counter
from pathlib import Path

import pytest

pytest.importorskip("rclpy")
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import UInt8MultiArray

from benchmarks.rig import metrics

ENCODERS = Path(__file__).parents[1] / "learning/own_encoders.py"
FROZEN_BYTES = 32 * 32 * 3 * 400 * 4


def test_they_cross_once_for_a_late_collector_and_a_restarted_learner_too(graph, tmp_path):
    received, run_dir = Counter(), tmp_path / "run"
    for name in ("graph", "weights"):
        graph.node.create_subscription(
            UInt8MultiArray,
            f"/ppo/{name}",
            lambda piece, name=name: received.update({name: len(piece.data)}),
            QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
        )
    settings = {
        "control.mode": "lockstep",
        "run_dir": run_dir,
        "total_steps": 10**7,
        "rollout.steps": 64,
        "policy.memory": "none",
        "rollout.segment_steps": 32,
        "observations.image.encoder": f"{shutil.copy(ENCODERS, tmp_path)}:Frozen",
    }
    without_file = {**settings, "observations.image.encoder": "not_on_the_robot.py:Frozen"}

    def wait_for_updates(count):
        wanted = len(metrics(run_dir)) + count
        graph.wait_until(lambda: len(metrics(run_dir)) >= wanted, timeout=180)

    learner = graph.start("learner", settings)
    graph.start("arena", without_file)
    first = graph.start("collector", without_file)
    wait_for_updates(2)
    first.terminate()
    first.wait(60)
    graph.start("collector", without_file)
    wait_for_updates(5)
    learner.terminate()
    learner.wait(60)
    graph.start("learner", settings)
    wait_for_updates(3)
    assert FROZEN_BYTES < received["graph"] < 1.1 * FROZEN_BYTES
    assert 0 < received["weights"] < FROZEN_BYTES / 100 * (len(metrics(run_dir)) + 5)
