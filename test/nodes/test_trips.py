"""`ros-ppo deploy` on a map, with a scripted policy, judged by what the arena's base received."""

import math

import numpy as np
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
from ros_ppo.resources import shipped  # noqa: E402
from ros_ppo.sensors.fields import pose_of  # noqa: E402
from ros_ppo.sensors.frames import set_yaw  # noqa: E402
from ros_ppo.settings.layers import Layers  # noqa: E402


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


def test_a_car_is_steered_to_a_goal_and_its_heading(graph, tmp_path):
    kind = pytest.importorskip("ackermann_msgs.msg").AckermannDriveStamped
    files = [shipped("config/navigate.yaml"), shipped("config/bodies/car.yaml")]
    weights = np.zeros((28, 2))
    weights[8, 0], weights[10, 1] = 1.5, 1.5  # By the x and the yaw of the pose 0.25 m ahead.
    parameters = Layers.of(files).parameters() | {
        "model": linear_policy(tmp_path / "steer.onnx", "route", weights, [0, 0]),
        "action.type": "ackermann",
        "use_sim_time": True,
        "arena.speed": 2.0,
        "arena.buildings": 0,
        "arena.obstacles": 0,
        "arena.size": 30.0,
        "collision.topic": "collision",
        "control.sensor_timeout": 3.0,
        "control.max_latency": 3.0,
        **{
            f"observations.{name}.enabled": False
            for name in ("goal_distance", "speed", "turn_rate")
        },
    }
    node, commands, poses = graph.node, [], []
    seen, goals = Observer(node), node.create_publisher(PoseStamped, "goal_pose", 1)
    node.create_subscription(kind, "cmd_vel", lambda m: commands.append(m.drive), 100)
    node.create_subscription(Odometry, "odom", lambda m: poses.append(pose_of(m)), 1)
    graph.start("arena", parameters | {"goal.route": "bearings"})
    for name in ("goal", "guard", "policy"):
        graph.start(name, parameters | {"action.type": "auto"})
    graph.wait_until(lambda: seen.status.waiting_for == "a goal on goal_pose" and poses, 240)
    start, goal = poses[-1], pose_at(0.3, 0.0)
    goal.header.frame_id = "base_link"
    set_yaw(goal.pose.orientation, 1.2)
    goals.publish(goal)
    graph.wait_until(lambda: seen.status.state == "arrived", 240)
    assert math.dist(poses[-1][:2], start[:2]) < 0.6
    assert math.remainder(poses[-1][2] - start[2], math.tau) == pytest.approx(1.2, abs=0.25)
    assert min(each.speed for each in commands) < -0.1 < 0.1 < max(each.speed for each in commands)
    sharpest = max(abs(each.steering_angle) for each in commands)
    assert 0.25 < sharpest < math.atan(0.33 / 0.8) + 1e-6
