"""Only the guard drives, one node asks it to, and its stops outlast it."""

import signal
import time

import pytest

pytest.importorskip("rclpy")
from geometry_msgs.msg import Twist
from policies import linear_policy
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from benchmarks.robots import PaintingRobot
from ros_ppo.nodes import applied

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@pytest.fixture
def robot(graph):
    robot = PaintingRobot(graph.node)
    robot.heard = []
    graph.node.create_subscription(applied.TYPE, applied.TOPIC, robot.heard.append, 9)
    yield robot
    robot.stop()


@pytest.fixture
def settings(tmp_path):
    return {
        "model": linear_policy(tmp_path / "ahead.onnx", "goal_distance", [[0, 0]], [0.1, 0]),
        "observations.image.enabled": False,
        "guard.command_timeout": 1.0,
        "control.sensor_timeout": 1.0,
    }


def held(graph, robot, reason):
    """Wait for the guard's reason, and return whether the base then gets nothing but zeros."""
    robot.heard.clear()
    graph.wait_until(lambda: robot.heard and robot.heard[-1].message == reason)
    graph.wait_until(lambda: robot.commands and not robot.moving())
    count = len(robot.commands)
    graph.wait_until(lambda: len(robot.commands) > count + 5)
    return not any(command.any() for _, command in robot.commands[count:])


def senders(graph):
    return [each.node_name for each in graph.node.get_publishers_info_by_topic("/cmd_vel")]


def test_a_policy_waits_for_a_guard_and_stops_the_base_if_that_dies(graph, robot, settings):
    graph.node.create_subscription(Twist, "cmd_vel_raw", robot.heard.append, 9)  # As a bag does.
    policy = graph.start("policy", settings)
    graph.wait_until(lambda: "waiting for a guard" in policy.output)
    assert not robot.commands and not robot.heard
    guard = graph.start("guard", settings)
    graph.wait_until(robot.moving)
    guard.kill()
    graph.wait_until(lambda: not robot.moving())
    graph.start("guard", settings)
    graph.wait_until(robot.moving)


def test_a_second_driver_or_guard_is_refused_and_the_first_drives_on(graph, robot, settings):
    arguments = [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]
    deploy = graph.run("deploy", *arguments)
    graph.wait_until(robot.moving)
    collector = graph.start("collector", {**settings, "guard.enabled": False})
    stricter = graph.start("guard", {**settings, "guard.start_disarmed": True})
    spare = graph.start("guard", settings)
    assert collector.wait(60) == 1 and "already drives this robot" in collector.output
    assert stricter.wait(60) == 1 and "already guards /cmd_vel" in stricter.output
    graph.wait_until(lambda: "by the same limits" in spare.output and senders(graph) == ["guard"])
    graph.wait_until(robot.moving)
    assert all(0 <= speed < 0.101 and not turn for _, (speed, turn) in robot.commands)
    deploy.send_signal(signal.SIGINT)
    deploy.wait(60)
    assert held(graph, robot, "silent")  # The spare has taken over.


def test_lockstep_refuses_a_robot_that_runs_freely(graph, robot, settings):
    policy = graph.start("policy", {**settings, "control.mode": "lockstep"})
    assert policy.wait(60) == 1 and "runs freely" in policy.output
    assert not robot.commands


def test_stops_and_their_release_outlast_the_guard(graph, robot):
    teleop, ahead = graph.node.create_publisher(Twist, "cmd_vel_teleop", 1), Twist()
    ahead.linear.x = 0.1
    graph.node.create_timer(0.05, lambda: teleop.publish(ahead))
    button = graph.node.create_publisher(Bool, "estop", LATCHED)
    button.publish(Bool(data=False))

    def restart(meanwhile=lambda: None):
        for guard in graph.processes[-1:]:
            guard.kill(), guard.wait()
        meanwhile()
        time.sleep(0.2)
        robot.commands.clear()
        graph.start("guard")

    def never_moved():
        return not any(command.any() for _, command in robot.commands)

    restart()
    graph.wait_until(robot.moving)
    graph.wait_until(lambda: robot.estop.publish(Bool(data=True)) or not robot.moving())
    assert held(graph, robot, "estop")
    restart()  # The button's old release is heard again, and must not count.
    assert held(graph, robot, "estop") and never_moved()
    graph.wait_until(lambda: robot.estop.publish(Bool(data=False)) or robot.moving())
    assert graph.call(Trigger, "guard/disarm").success
    button.publish(Bool(data=True))
    assert held(graph, robot, "estop")
    restart(lambda: button.publish(Bool(data=False)))
    assert held(graph, robot, "disarmed") and never_moved()


def test_a_scan_that_is_blind_or_old_holds_the_base_and_is_named(graph, robot, settings):
    scanner, shown = graph.node.create_publisher(LaserScan, "scan", 1), [[float("inf")] * 36, 0]

    def sweep():
        scan = LaserScan(angle_increment=0.1745, range_min=0.1, range_max=5.0, ranges=shown[0])
        scan.header.stamp.sec, scan.header.stamp.nanosec = divmod(time.time_ns() - shown[1], 10**9)
        scanner.publish(scan)

    graph.node.create_timer(0.05, sweep)
    graph.start("guard", {**settings, "guard.stop_gap": 0.1}), graph.start("policy", settings)
    for ranges, age, reason, cause in [
        ([0.05] * 36, 0, "scan_blind", "scan: the scanner is blind: 36 of 36"),
        ([float("nan")] * 5 + [2.0] * 31, 0, "scan_blind", "in the direction of travel"),
        ([2.0] * 36, 3 * 10**9, "scan_stale", "scan: its stamps are"),
    ]:
        graph.wait_until(robot.moving)
        shown[:] = ranges, age
        assert held(graph, robot, reason)
        graph.wait_until(lambda cause=cause: cause in robot.heard[-1].hardware_id)
        shown[:] = [float("nan"), 2.0, 2.0] * 12, 0  # Dropped rays are normal.
