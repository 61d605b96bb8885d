"""`ros-ppo deploy` on a map, with a scripted policy, judged by what the arena's base received."""

import math

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("nav2_msgs", reason="run `make tf-env`")

from action_msgs.msg import GoalStatus  # noqa: E402
from floor import CLOSET, two_rooms  # noqa: E402
from geometry_msgs.msg import PoseStamped, Twist  # noqa: E402
from nav2_msgs.action import FollowPath  # noqa: E402
from nav_msgs.msg import Odometry  # noqa: E402
from policies import linear_policy  # noqa: E402
from rclpy.action import ActionClient  # noqa: E402

from benchmarks.goals import Observer  # noqa: E402
from ros_ppo.sensors.fields import pose_of  # noqa: E402


def pose_at(x, y):
    message = PoseStamped()
    message.header.frame_id = "map"
    message.pose.position.x, message.pose.position.y = x, y
    return message


def test_the_base_moves_only_while_there_is_a_goal(graph, tmp_path):
    parameters = {
        "map": two_rooms(tmp_path),
        "model": linear_policy(tmp_path / "steer.onnx", "goal_bearing", [[0, 3]], [0.3, 0]),
        "use_sim_time": True,
        "action.low": [0.0, -3.0],
        "action.high": [0.3, 3.0],
        "arena.speed": 3.0,
        "arena.obstacles": 0,
        "arena.odometry_drift": 0.01,
        "observations.image.enabled": False,
        "observations.goal_distance.enabled": False,
        "observations.goal_bearing.topic": "goal_bearing",
        "control.sensor_timeout": 3.0,
        "control.max_latency": 3.0,
        "episode.reset": "none",
        "goal.enabled": True,
        "goal.source": "rviz",
        "goal.transform_timeout": 5.0,
    }
    node, commands, poses = graph.node, [], []
    seen, goals = Observer(node), node.create_publisher(PoseStamped, "goal_pose", 1)
    client = ActionClient(node, FollowPath, "follow_path")
    node.create_subscription(Twist, "cmd_vel", commands.append, 100)
    node.create_subscription(Odometry, "odom", lambda m: poses.append(pose_of(m)), 1)
    for name in ("arena", "goal", "guard", "policy"):
        graph.start(name, parameters)

    def comes_to_rest():
        graph.wait_until(lambda: commands and commands[-1] == Twist())
        since, count = seen.time, len(commands)
        graph.wait_until(lambda: seen.time > since + 1)
        return all(each == Twist() for each in commands[count:])

    graph.wait_until(lambda: seen.status.waiting_for == "a goal on goal_pose" and seen.position)
    assert comes_to_rest() and seen.driven == 0
    far = (4.3 if seen.position[0] > 3 else 1.5, 1.0 if seen.position[1] > 2 else 3.0)
    goals.publish(pose_at(*far))
    graph.wait_until(lambda: seen.driven > 0.2)
    goals.publish(pose_at(*CLOSET))
    graph.wait_until(lambda: seen.status.state == "refused")
    assert comes_to_rest()
    goals.publish(pose_at(*far))
    graph.wait_until(lambda: seen.status.state == "arrived")
    assert comes_to_rest() and math.dist(seen.position, far) < 0.35

    path = FollowPath.Goal()
    path.path.header.frame_id = "map"
    path.path.poses = [pose_at(*far), pose_at(far[0], 1.8)]
    accepted = client.send_goal_async(path)
    graph.wait_until(accepted.done)
    result = accepted.result().get_result_async()
    graph.wait_until(result.done)
    assert result.result().status == GoalStatus.STATUS_SUCCEEDED
    assert comes_to_rest() and abs(math.remainder(poses[-1][2], math.tau)) < 0.4
