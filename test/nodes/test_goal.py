"""The goal node over real DDS: TF, and a scripted client in the place of Nav2's navigator."""

import math
import subprocess
import sys

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("nav2_msgs", reason="run `make tf-env`")

from action_msgs.msg import GoalStatus  # noqa: E402
from bond.msg import Status  # noqa: E402
from floor import CLOSET, EAST, WEST, two_rooms  # noqa: E402
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist, TwistStamped  # noqa: E402
from lifecycle_msgs.msg import Transition  # noqa: E402
from lifecycle_msgs.srv import ChangeState  # noqa: E402
from nav2_msgs.action import FollowPath  # noqa: E402
from nav2_msgs.msg import SpeedLimit  # noqa: E402
from nav2_msgs.srv import ClearEntireCostmap  # noqa: E402
from nav_msgs.msg import OccupancyGrid, Odometry, Path  # noqa: E402
from rclpy.action import ActionClient, ActionServer, CancelResponse  # noqa: E402
from std_msgs.msg import Bool, Float32  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402
from tf2_msgs.msg import TFMessage  # noqa: E402
from visualization_msgs.msg import MarkerArray  # noqa: E402

from ros_ppo.nodes import applied, goal_status  # noqa: E402
from ros_ppo.nodes.topics import latched_qos  # noqa: E402

Result = FollowPath.Result
# A busy machine must not pass for a silent localiser.
PATIENT = {"control.sensor_timeout": 5.0, "control.max_latency": 5.0, "goal.transform_timeout": 3.0}


def pose_at(x, y, yaw=0.0):
    message = PoseStamped()
    message.header.frame_id = "map"
    message.pose.position.x, message.pose.position.y = float(x), float(y)
    message.pose.orientation.z, message.pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return message


class Base:
    """Its odometry is 10 m off the map, of which `/tf` knows 4 and `/tf_static` 6."""

    def __init__(self, graph):
        self.graph, node = graph, graph.node
        self.pose, self.localised, self.heard = (*WEST, 0.0), True, {}
        self._odometry = node.create_publisher(Odometry, "odom", 1)
        self._tf = node.create_publisher(TFMessage, "/tf", 1)
        static = node.create_publisher(TFMessage, "/tf_static", latched_qos())
        static.publish(self._link("map", "floor", 6.0))
        self.listen(goal_status.TYPE, goal_status.TOPIC, latched_qos())

    def listen(self, kind, topic, qos=1):
        self.graph.node.create_subscription(
            kind, topic, lambda m: self.heard.update({topic: m}), qos
        )

    @property
    def status(self):
        return goal_status.from_message(self.heard[goal_status.TOPIC])

    def until(self, predicate):
        return self.graph.wait_until(lambda: self._publish() and predicate(), interval=0.03)

    def _publish(self):
        message = Odometry()
        message.header.frame_id = "odom"
        message.header.stamp = self.graph.node.get_clock().now().to_msg()
        message.pose.pose = pose_at(self.pose[0] - 10, *self.pose[1:]).pose
        self._odometry.publish(message)
        if self.localised:
            self._tf.publish(self._link("floor", "odom", 4.0))
        return goal_status.TOPIC in self.heard

    def _link(self, parent, child, x):
        link = TransformStamped(child_frame_id=child)
        link.header.frame_id, link.header.stamp = parent, self.graph.node.get_clock().now().to_msg()
        link.transform.translation.x = x
        return TFMessage(transforms=[link])


def test_a_goal_on_the_map_needs_tf_and_is_shown(graph, tmp_path):
    base, goals = Base(graph), graph.node.create_publisher(PoseStamped, "goal_pose", 1)
    base.localised = False
    base.listen(Float32, "goal_distance")
    base.listen(Path, "goal_route", latched_qos())
    base.listen(OccupancyGrid, "goal_map", latched_qos())
    base.listen(MarkerArray, "goal_markers")
    graph.start("goal", {**PATIENT, "map": two_rooms(tmp_path), "goal.source": "rviz"})
    base.until(lambda: goals.publish(pose_at(*EAST)) or base.status.trip)
    base.until(lambda: "a transform from odom to map" in base.status.waiting_for)
    assert "goal_distance" not in base.heard

    base.localised = True
    base.until(lambda: len(base.heard) == 5 and base.heard["goal_route"].poses)
    assert 4.7 < base.heard["goal_distance"].data < 5.4
    assert base.heard["goal_route"].poses[-1].pose.position.x == pytest.approx(EAST[0])
    assert len(base.heard["goal_map"].data) == 120 * 100
    assert base.heard["goal_markers"].markers[0].pose.position.x == pytest.approx(WEST[0])

    goals.publish(pose_at(*CLOSET))
    base.until(lambda: base.status.state == "refused" and not base.heard["goal_route"].poses)


def test_a_trip_that_was_sent_ends_with_a_stop_and_only_a_new_goal_starts_another(graph):
    base, node = Base(graph), graph.node
    goals, estop = (
        node.create_publisher(PoseStamped, "goal_pose", 1),
        node.create_publisher(Bool, "estop", 5),
    )
    guard = node.create_publisher(applied.TYPE, applied.TOPIC, 5)
    base.listen(MarkerArray, "goal_markers")
    graph.start("goal", {**PATIENT, "goal.source": "rviz"})
    base.until(lambda: goals.get_subscription_count() and estop.get_subscription_count())

    def guard_says(reason):
        base.until(
            lambda: (
                guard.publish(applied.TYPE(message=reason))
                or "goal_markers" in base.heard
                and reason in base.heard["goal_markers"].markers[1].text
            )
        )

    def send_until(state):
        trip = base.status.trip
        base.until(
            lambda: (
                base.status.trip > trip
                and base.status.state == state
                or goals.publish(pose_at(2 + base.status.trip, 1))
            )
        )
        guard_says("silent"), guard_says("as_asked")

    send_until("driving")
    base.until(lambda: estop.publish(Bool(data=True)) or base.status.state == "cancelled")
    send_until("cancelled")
    estop.publish(Bool(data=False))
    guard_says("silent")
    assert base.status.state == "cancelled"
    send_until("driving")
    guard_says("disarmed"), guard_says("silent")
    assert base.status.state == "cancelled"


@pytest.mark.parametrize("stop", ["estop", "cancel_goal"])
def test_a_stop_cancels_the_navigator_so_that_it_does_not_retry(graph, stop):
    base, node, cancelled = Base(graph), graph.node, []
    estop = node.create_publisher(Bool, "estop", 5)
    canceller = node.create_client(Trigger, "cancel_goal")
    ActionServer(
        node,
        FollowPath,  # The service that cancels is the same for every type of action.
        "navigate_to_pose",
        lambda _: Result(),
        handle_accepted_callback=lambda _: None,
        cancel_callback=lambda handle: cancelled.append(handle) or CancelResponse.ACCEPT,
    )
    navigator, follower = (
        ActionClient(node, FollowPath, name) for name in ("navigate_to_pose", "follow_path")
    )
    graph.start("goal", {**PATIENT, "goal.source": "nav2", "goal.path_patience": 99.0})
    base.until(lambda: follower.server_is_ready() and "follow_path" in base.status.waiting_for)
    goal = FollowPath.Goal()
    goal.path.header.frame_id, goal.path.poses = "map", [pose_at(*WEST), pose_at(*EAST)]
    replies = navigator.send_goal_async(goal), follower.send_goal_async(goal)
    base.until(lambda: base.status.state == "driving" and all(each.done() for each in replies))
    result = replies[1].result().get_result_async()
    if stop == "cancel_goal":
        base.until(canceller.service_is_ready)
        canceller.call_async(Trigger.Request())
    base.until(lambda: estop.publish(Bool(data=stop == "estop")) or (cancelled and result.done()))
    assert result.result().status == GoalStatus.STATUS_ABORTED


@pytest.mark.parametrize("action", ["navigate_to_pose", "spin"])
def test_a_stop_cancels_nav2_between_paths_too(graph, action):
    node, cancelled = graph.node, []
    estop = node.create_publisher(Bool, "estop", 5)
    ActionServer(
        node,
        FollowPath,
        action,
        lambda _: Result(),
        handle_accepted_callback=lambda _: None,
        cancel_callback=lambda handle: cancelled.append(handle) or CancelResponse.ACCEPT,
    )
    client = ActionClient(node, FollowPath, action)
    graph.wait_until(client.server_is_ready)
    graph.start("goal", {**PATIENT, "goal.source": "nav2"})
    for count in (1, 2):  # The second goal is sent during the stop.
        client.send_goal_async(FollowPath.Goal())
        graph.wait_until(
            lambda count=count: estop.publish(Bool(data=True)) or len(cancelled) == count,
            interval=0.05,
        )
    assert cancelled[0] != cancelled[1]


def test_a_path_ends_with_the_navigators_goal_even_if_nothing_cancels_it(graph):
    base, node, handles = Base(graph), graph.node, []
    ActionServer(
        node,
        FollowPath,
        "navigate_to_pose",
        lambda handle: handle.abort() or Result(),
        handle_accepted_callback=handles.append,
    )
    navigator, follower = (
        ActionClient(node, FollowPath, name) for name in ("navigate_to_pose", "follow_path")
    )
    graph.start("goal", {**PATIENT, "goal.source": "nav2", "goal.path_patience": 999.0})
    base.until(lambda: follower.server_is_ready() and "follow_path" in base.status.waiting_for)
    base.until(lambda: node.count_subscribers("navigate_to_pose/_action/status") == 2)
    goal = FollowPath.Goal()
    goal.path.header.frame_id, goal.path.poses = "map", [pose_at(*WEST), pose_at(*EAST)]
    navigator.send_goal_async(goal)
    reply = follower.send_goal_async(goal)
    base.until(lambda: handles and reply.done() and base.status.state == "driving")
    result = reply.result().get_result_async()
    handles[0].execute()
    base.until(lambda: result.done() and base.status.state == "cancelled")
    assert "navigator has ended its goal" in result.result().result.error_msg


def test_a_managed_node_follows_paths_and_keeps_its_bond_only_while_active(graph):
    base, client, beats = Base(graph), ActionClient(graph.node, FollowPath, "follow_path"), []
    graph.node.create_subscription(Status, "bond", beats.append, 10)
    parameters = {"goal.source": "nav2", "goal.managed": True, "goal.path_patience": 99.0}
    server = graph.start("goal", {**PATIENT, **parameters})
    base.until(lambda: client.server_is_ready() and "activate controller_server" in server.output)

    def change(transition):
        request = ChangeState.Request(transition=Transition(id=transition))
        return graph.call(ChangeState, "controller_server/change_state", request).success

    def send():
        goal = FollowPath.Goal()
        goal.path.header.frame_id, goal.path.poses = "map", [pose_at(*WEST), pose_at(*EAST)]
        reply = client.send_goal_async(goal)
        base.until(reply.done)
        return reply.result()

    assert not change(Transition.TRANSITION_ACTIVATE)
    assert change(Transition.TRANSITION_CONFIGURE) and not send().accepted and not beats
    assert change(Transition.TRANSITION_ACTIVATE)
    result = send().get_result_async()
    base.until(lambda: beats and base.status.state == "driving")
    assert (beats[0].id, beats[0].active) == ("controller_server", True)
    graph.call(ClearEntireCostmap, "local_costmap/clear_entirely_local_costmap")

    assert change(Transition.TRANSITION_DEACTIVATE)
    base.until(lambda: result.done() and not beats[-1].active and base.status.state == "cancelled")
    assert result.result().result.error_msg == "controller_server was deactivated"
    assert not send().accepted


def test_nav2s_behaviours_get_the_policys_limits_whatever_their_type(graph):
    node, speeds, command = graph.node, [], TwistStamped()
    node.create_subscription(Twist, "cmd_vel", lambda m: speeds.append(m.linear.x), 1)
    commands = node.create_publisher(TwistStamped, "cmd_vel_behavior", 1)
    command.twist.linear.x = -0.2
    graph.start("guard", {"goal.source": "nav2", "episode.reset": "none"})
    graph.wait_until(
        lambda: commands.publish(command) or speeds[-3:] == pytest.approx([-0.1] * 3), interval=0.05
    )
    graph.wait_until(lambda: speeds[-1] == 0)
    assert min(speeds) == pytest.approx(-0.1)  # An operator could reverse at 0.2.


# Two answers to one goal confuse an action client, so it gets a process of its own.
RIVAL = """
import os, rclpy
from nav2_msgs.action import FollowPath
from rclpy.action import ActionClient, ActionServer

rclpy.init()
node = rclpy.create_node("controller_server")
server = ActionServer(
    node, FollowPath, "follow_path", lambda _: FollowPath.Result(),
    handle_accepted_callback=lambda _: None, cancel_callback=lambda _: os._exit(0),
)
client = ActionClient(node, FollowPath, "follow_path")
node.create_timer(0.5, lambda: client.send_goal_async(FollowPath.Goal()))
rclpy.spin(node)
"""


def test_a_second_controller_server_is_told_to_stop(graph):
    goal = graph.start("goal", {**PATIENT, "goal.source": "nav2"})
    rival = subprocess.run([sys.executable, "-c", RIVAL], env=graph.environment, timeout=120)
    assert rival.returncode == 0
    graph.wait_until(lambda: "another node serves follow_path too" in goal.output)


def test_the_guard_obeys_nav2s_speed_limit(graph):
    node, speeds, command = graph.node, [], Twist()
    node.create_subscription(Twist, "cmd_vel", lambda m: speeds.append(m.linear.x), 1)
    limits = node.create_publisher(SpeedLimit, "speed_limit", 1)
    commands, command.linear.x = node.create_publisher(Twist, "cmd_vel_raw", 1), 0.2
    graph.start("guard")
    for limit, speed in ((25.0, 0.05), (0.0, 0.2)):
        graph.wait_until(
            lambda limit=limit, speed=speed: (
                limits.publish(SpeedLimit(percentage=True, speed_limit=limit))
                or commands.publish(command)
                or speeds[-3:] == pytest.approx([speed] * 3)
            ),
            interval=0.05,
        )
    assert max(speeds) == pytest.approx(0.2)


def test_follow_path_ends_in_each_of_the_controller_servers_ways(graph):
    base, client, feedback = Base(graph), ActionClient(graph.node, FollowPath, "follow_path"), []
    server = graph.start("goal", {**PATIENT, "goal.source": "nav2", "goal.path_patience": 4.0})
    base.until(lambda: client.server_is_ready() and "follow_path" in base.status.waiting_for)

    def send(*poses, **fields):
        goal = FollowPath.Goal(**fields)
        goal.path.header.frame_id, goal.path.poses = "map", [pose_at(*each) for each in poses]
        reply = client.send_goal_async(goal, lambda message: feedback.append(message.feedback))
        base.until(reply.done)
        return reply.result()

    def end_of(handle):
        reply = handle.get_result_async()
        base.until(reply.done)
        return reply.result().status, reply.result().result.error_code

    aborted = GoalStatus.STATUS_ABORTED
    assert end_of(send()) == (aborted, Result.INVALID_PATH)
    assert end_of(send(WEST, (math.inf, 0))) == (aborted, Result.INVALID_PATH)
    assert end_of(send((40, 0), (41, 0))) == (aborted, Result.INVALID_PATH)
    assert end_of(send(WEST, controller_id="MPPI")) == (aborted, Result.INVALID_CONTROLLER)

    first = send(WEST, (1, 3), (3, 3), controller_id="FollowPath")
    assert base.until(lambda: feedback)[0].distance_to_goal == pytest.approx(4.0, abs=0.1)
    second = send(WEST, (2, 1, 2.0))
    assert end_of(first) == (aborted, Result.NONE)
    base.pose = (2.0, 1.0, 0.0)
    base.until(lambda: base.status.state == "turning")
    assert base.status.heading_error == pytest.approx(2.0)
    base.pose = (2.0, 1.0, 1.9)
    assert end_of(second) == (GoalStatus.STATUS_SUCCEEDED, Result.NONE)

    third = send((2, 1), EAST)
    third.cancel_goal_async()
    assert end_of(third) == (GoalStatus.STATUS_CANCELED, Result.NONE)
    base.until(lambda: base.status.state == "cancelled" and base.status.waiting_for)

    assert end_of(send((2, 1), EAST)) == (aborted, Result.FAILED_TO_MAKE_PROGRESS)
    base.localised = False
    assert end_of(send((2, 1), EAST)) == (aborted, Result.TF_ERROR)

    base.localised, last = True, send((2, 1), EAST).get_result_async()
    base.until(lambda: base.status.state == "driving")
    server.terminate()
    base.until(last.done)
    assert last.result().status == aborted and server.wait(30) == 0
