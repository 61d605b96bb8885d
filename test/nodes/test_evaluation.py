"""`ros-ppo eval` over ROS."""

import pytest

pytest.importorskip("rclpy")

from policies import linear_policy  # noqa: E402

ROBOT = """\
/**:
  ros__parameters:
    observations: {image.enabled: false}
    goal: {enabled: true, source: rviz}
    episode: {reset: none, max_steps: 5}
    control: {sensor_timeout: 5.0, max_latency: 5.0}
    guard: {stop_gap: 0.1, start_disarmed: true, command_timeout: 5.0}
"""


def test_a_real_time_file_is_scored_behind_its_guard(graph, tmp_path):
    (tmp_path / "robot.yaml").write_text(ROBOT)
    model = linear_policy(tmp_path / "policy.onnx", "goal_distance", [[0, 0]], [0.1, 0])
    domain = ["--domain-id", graph.environment["ROS_DOMAIN_ID"]]
    scoring = graph.run("eval", model, "--params-file", tmp_path / "robot.yaml", *domain)
    graph.wait_until(lambda: "episodes" in scoring.output)
    senders = graph.node.get_publishers_info_by_topic
    graph.wait_until(lambda: [each.node_name for each in senders("/cmd_vel")] == ["guard"])
    scoring.terminate()
    assert scoring.wait(60) == 130 and "Greedy over" in scoring.output
