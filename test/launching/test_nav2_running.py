"""`nav2.launch.py` under real Nav2, with AMCL, judged by what the arena's base received."""

import contextlib
import math
import os
import shutil

import pytest
import yaml

index = pytest.importorskip("ament_index_python")
PACKAGES = {"ros_ppo", "nav2_amcl", "nav2_behaviors", "nav2_bt_navigator", "nav2_navfn_planner"}
SOURCED = os.environ.get("AMENT_PREFIX_PATH") and shutil.which("ros2")
if not (SOURCED and index.get_packages_with_prefixes().keys() >= PACKAGES):
    pytest.skip("needs Nav2, and ros_ppo built with colcon", allow_module_level=True)

from action_msgs.msg import GoalStatus  # noqa: E402
from floor import two_rooms  # noqa: E402
from geometry_msgs.msg import Twist  # noqa: E402
from nav2_msgs.action import ComputePathToPose, FollowPath  # noqa: E402
from nav2_msgs.msg import SpeedLimit  # noqa: E402
from nav2_msgs.srv import ManageLifecycleNodes  # noqa: E402
from policies import linear_policy  # noqa: E402
from std_msgs.msg import Bool  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402

from benchmarks.nav2_rig import Nav2, Robot  # noqa: E402
from ros_ppo.resources import shipped  # noqa: E402

ROBOT = {
    "use_sim_time": True,
    "action.low": [0.0, -1.5],
    "action.high": [0.3, 1.5],
    "arena.obstacles": 0,
    "arena.scanner.rays": 120,
    "observations.image.enabled": False,
    "observations.goal_distance.enabled": False,
    "observations.goal_bearing.topic": "goal_bearing",
    "guard.stop_gap": 0.05,
    "episode.reset": "none",
    "goal.enabled": True,
    # A busy machine must not pass for a silent sensor.
    "control.sensor_timeout": 3.0,
    "control.max_latency": 3.0,
    "goal.transform_timeout": 5.0,
}
STEERS, STANDS = ([[0, 3]], [0.3, 0]), ([[0, 0]], [0, 0])
Command = ManageLifecycleNodes.Request
# RViz's Nav2 panel calls the first three.
MANAGE = "lifecycle_manager_navigation/manage_nodes"
NAVIGATES, LOCALIZES = (f"lifecycle_manager_{n}/is_active" for n in ("navigation", "localization"))
SERVICES = [
    (MANAGE, ManageLifecycleNodes),
    *((n, Trigger) for n in (NAVIGATES, LOCALIZES, "cancel_goal")),
]


class Stack:
    def __init__(self, graph, ending, policy, parameters):
        self.graph, self.commands, folder = graph, [], graph.folder
        file, floor = folder / "robot.yaml", two_rooms(folder)
        file.write_text(yaml.safe_dump({"/**": {"ros__parameters": ROBOT | parameters}}))
        model = linear_policy(folder / "policy.onnx", "goal_bearing", *policy)
        graph.node.create_subscription(Twist, "cmd_vel", self.commands.append, 100)
        # These are made early, since DDS can lose the reply to a client that is new.
        self._clients = {name: graph.node.create_client(kind, name) for name, kind in SERVICES}
        self.robot = Robot(graph, file, {"map": floor})
        self.nav2 = Nav2(graph, self.robot, params_file=file, model=model, map=floor)
        ending.enter_context(self.nav2).wait_until_active()

    def far_goal(self):
        """Return a place in the other room."""
        return (4.5 if self.robot.position[0] < 3 else 1.5), 2.5

    def until_commanded(self, wanted):
        count = len(self.commands)
        self.graph.wait_until(lambda: any(map(wanted, self.commands[count:])), timeout=300)

    def start_driving(self):
        result = self.nav2.send(*self.far_goal())
        self.until_commanded(lambda each: each.linear.x > 0)
        return result

    def end_of(self, result):
        self.graph.wait_until(result.done, timeout=300)
        return result.result().status, result.result().result.error_code

    def stays_still(self):
        """Nav2's trees take up to 3 s to try again."""
        self.graph.wait_until(lambda: self.commands[-1] == Twist())
        since, count = self.robot.time, len(self.commands)
        self.graph.wait_until(lambda: self.robot.time > since + 4)
        return all(each == Twist() for each in self.commands[count:])

    def call(self, service, **fields):
        client = self._clients[service]
        self.graph.wait_until(client.service_is_ready)
        reply = client.call_async(client.srv_type.Request(**fields))
        self.graph.wait_until(reply.done, timeout=300)
        return reply.result().success

    def manage(self, command):
        return self.call(MANAGE, command=command)


def spins(command):
    return command.angular.z == pytest.approx(1.0)  # Nav2's rate. Our own turns have others.


@pytest.fixture
def start(graph):
    with contextlib.ExitStack() as ending:
        yield lambda policy, **parameters: Stack(graph, ending, policy, parameters)


def test_a_trip_obeys_cancel_goal_the_manager_and_the_speed_limit(graph, start):
    stack = start(STEERS)
    assert stack.call(NAVIGATES) and stack.call(LOCALIZES)
    result = stack.start_driving()
    assert stack.call("cancel_goal")
    assert stack.end_of(result)[0] != GoalStatus.STATUS_SUCCEEDED and stack.stays_still()

    result = stack.start_driving()
    assert stack.manage(Command.PAUSE) and not stack.call(NAVIGATES)
    assert stack.end_of(result)[0] != GoalStatus.STATUS_SUCCEEDED
    assert stack.manage(Command.RESUME) and stack.stays_still()
    assert stack.manage(Command.RESET) and stack.manage(Command.STARTUP)

    limits = graph.node.create_publisher(SpeedLimit, "speed_limit", 1)
    result, goal = stack.nav2.send(*stack.far_goal()), stack.far_goal()
    graph.wait_until(
        lambda: (
            limits.publish(SpeedLimit(speed_limit=0.2))
            or stack.commands[-1].linear.x == pytest.approx(0.2)
        ),
        interval=0.1,
    )
    count = len(stack.commands)
    assert stack.end_of(result)[0] == GoalStatus.STATUS_SUCCEEDED
    assert max(each.linear.x for each in stack.commands[count:]) == pytest.approx(0.2)
    assert math.dist(stack.robot.position, goal) < 0.6 and not stack.robot.touched


def test_recoveries_pass_the_guard_and_a_failure_keeps_its_cause(graph, start):
    stack = start(STANDS, **{"goal.path_patience": 0.5})
    stuck = (GoalStatus.STATUS_ABORTED, FollowPath.Result.FAILED_TO_MAKE_PROGRESS)
    assert stack.end_of(stack.nav2.send(*stack.far_goal())) == stuck
    senders = graph.node.get_publishers_info_by_topic("/cmd_vel")
    assert [each.node_name for each in senders] == ["guard"]
    assert any(map(spins, stack.commands))
    assert "Running backup" in stack.nav2.launch.output
    assert min(each.linear.x for each in stack.commands) == pytest.approx(-0.1)  # It asks 0.15.

    for tree in ("", shipped("config/nav2_tree.xml")):
        off_the_map = ComputePathToPose.Result.GOAL_OUTSIDE_MAP
        assert stack.end_of(stack.nav2.send(50, 50, tree=tree))[1] == off_the_map
    assert stack.end_of(stack.nav2.send(*stack.far_goal(), tree=tree)) == stuck

    estop = graph.node.create_publisher(Bool, "estop", 5)
    result = stack.nav2.send(*stack.far_goal())
    stack.until_commanded(spins)
    graph.wait_until(lambda: estop.publish(Bool(data=True)) or result.done(), interval=0.1)
    estop.publish(Bool(data=False))
    assert stack.end_of(result)[0] == GoalStatus.STATUS_CANCELED and stack.stays_still()


def test_the_navigators_death_stops_the_robot_and_ends_the_launch(start):
    stack = start(STEERS)
    stack.start_driving()
    stack.nav2.process("bt_navigator").kill()
    assert stack.nav2.launch.wait(90) == 1
    assert "the bt_navigator node ended with status -9" in stack.nav2.launch.output
    assert stack.stays_still()
