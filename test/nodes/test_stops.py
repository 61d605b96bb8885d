"""That the base is stopped. How soon is measured in `benchmarks/realtime.py`."""

import signal
import time

import psutil
import pytest

pytest.importorskip("rclpy")
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool, Float32
from std_srvs.srv import Trigger

from benchmarks.realtime import FAULTS, SMALL
from benchmarks.rig import metrics
from benchmarks.robots import PaintingRobot
from ros_ppo.nodes import applied

# No timeout should strike just because the machine is busy.
PATIENT = {**SMALL, "guard.command_timeout": 1.0, "control.sensor_timeout": 1.0}


@pytest.fixture
def make_robot(graph):
    robots = []
    yield lambda **options: robots.append(PaintingRobot(graph.node, **options)) or robots[-1]
    for robot in robots:
        robot.stop()


def stays_stopped(graph, robot):
    """Wait until the last command is a zero and half a second has brought no other."""

    def still():
        count = len(robot.commands)
        time.sleep(0.5)
        return not any(command.any() for _, command in robot.commands[count - 1 :])

    return graph.wait_until(still, 20)


@pytest.mark.parametrize("guarded", [False, True])
def test_every_fault_stops_the_base(graph, make_robot, tmp_path, guarded):
    robot = make_robot(kind=TwistStamped if guarded else Twist, best_effort=guarded)
    settings = {**PATIENT, "run_dir": tmp_path / "run", "guard.enabled": guarded}
    graph.start("learner", settings)
    if guarded:
        graph.start("guard", settings)
    collector = graph.start("collector", settings)
    for name, fault in FAULTS.items():
        if fault.needs_guard and not guarded:
            continue
        if collector.poll() is not None:
            collector = graph.start("collector", settings)
        graph.wait_until(robot.moving)
        fault.cause(robot, collector)
        assert stays_stopped(graph, robot), name
        fault.mend(robot, collector)
        if name in ("SIGINT", "SIGTERM"):
            assert collector.returncode == 0
    if guarded:
        assert abs(robot.messages[0].header.stamp.sec - time.time()) < 60


def test_an_exception_in_the_reward_function_stops_the_base(graph, make_robot, tmp_path):
    robot = make_robot()
    (tmp_path / "mine.py").write_text("def reward(step):\n    return 1 / (3 - step.step)\n")
    settings = {
        **PATIENT,
        "run_dir": tmp_path / "run",
        "task.function": f"{tmp_path}/mine.py:reward",
        "guard.enabled": False,
    }
    graph.start("learner", settings)
    collector = graph.start("collector", settings)
    assert collector.wait(90) == 1 and "ZeroDivisionError" in collector.output
    assert stays_stopped(graph, robot) and any(command.any() for _, command in robot.commands)


def test_train_ends_the_collector_when_the_guard_dies(graph, make_robot, tmp_path):
    robot = make_robot()
    arguments = [word for name, value in PATIENT.items() for word in ("-p", f"{name}:={value}")]
    train = graph.run("train", "--run-dir", tmp_path / "run", *arguments)
    graph.wait_until(lambda: metrics(tmp_path / "run") and robot.moving())
    children = psutil.Process(train.pid).children()
    next(child for child in children if "guard" in child.cmdline()).send_signal(signal.SIGKILL)
    assert train.wait(90) == 1 and "the guard node ended with SIGKILL" in train.output
    assert not any(child.is_running() for child in children)
    assert stays_stopped(graph, robot)


def test_live_evaluation_of_a_lockstep_run_goes_through_the_guard(graph, make_robot, tmp_path):
    short = ["--steps", 16, "--episodes", 0, "--run-dir", tmp_path / "run"]
    arguments = [word for name, value in PATIENT.items() for word in ("-p", f"{name}:={value}")]
    assert graph.run("demo", *short, *arguments).wait(180) == 0
    robot = make_robot()
    graph.run("eval", tmp_path / "run", "--live")
    graph.wait_until(robot.moving, 180)
    senders = graph.node.get_publishers_info_by_topic("/cmd_vel")
    assert [each.node_name for each in senders] == ["guard"]
    graph.wait_until(lambda: robot.estop.publish(Bool(data=True)) or not robot.moving())
    assert stays_stopped(graph, robot)


def test_the_guard_hears_a_latched_estop_arming_and_teleop(graph, make_robot):
    robot, reasons = make_robot(), []
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    estop = graph.node.create_publisher(Bool, "estop", latched)
    estop.publish(Bool(data=True))
    teleop = graph.node.create_publisher(Twist, "cmd_vel_teleop", 1)
    graph.node.create_subscription(
        applied.TYPE, applied.TOPIC, lambda m: reasons.append(m.message), 9
    )
    graph.start("guard", {"guard.start_disarmed": True, "action.high": [0.2, 1.0]})
    graph.wait_until(lambda: reasons[-1:] == ["estop"])
    estop.publish(Bool(data=False))
    graph.wait_until(lambda: reasons[-1] == "disarmed")
    assert graph.call(Trigger, "guard/arm").success
    assert not any(command.any() for _, command in robot.commands)

    backwards = Twist()
    backwards.linear.x = -5.0
    graph.wait_until(
        lambda: teleop.publish(backwards) or any(c[0] == -0.2 for _, c in robot.commands)
    )
    graph.wait_until(lambda: "teleop" in reasons)
    assert min(command[0] for _, command in robot.commands) == -0.2


@pytest.mark.parametrize("reliability", ["RELIABLE", "BEST_EFFORT"])
def test_the_guard_hears_an_unlatched_estop_and_does_not_log_otherwise(graph, reliability):
    qos, reasons = QoSProfile(depth=1, reliability=ReliabilityPolicy[reliability]), []
    estop = graph.node.create_publisher(Bool, "estop", qos)
    graph.node.create_subscription(
        applied.TYPE, applied.TOPIC, lambda m: reasons.append(m.message), 9
    )
    guard = graph.start("guard", {"action.type": "twist"})
    graph.wait_until(lambda: estop.publish(Bool(data=True)) or "estop" in reasons)
    guard.send_signal(signal.SIGINT)
    assert guard.wait(30) == 0 and "incompatible" not in guard.output


def test_a_signal_to_a_node_that_is_already_leaving_is_no_failure(graph):
    goal = graph.start("goal")
    graph.wait_until(lambda: graph.node.count_publishers("goal_bearing"))
    graph.wait_until(lambda: goal.terminate() or goal.poll() is not None, interval=0.001)
    assert goal.returncode == 0


def test_the_goal_node_follows_a_list_and_rviz(graph):
    distances, bearings = [], []
    graph.node.create_subscription(Float32, "goal_distance", lambda m: distances.append(m.data), 1)
    graph.node.create_subscription(Float32, "goal_bearing", lambda m: bearings.append(m.data), 1)
    odometry = graph.node.create_publisher(Odometry, "odom", 1)
    rviz = graph.node.create_publisher(PoseStamped, "goal_pose", 1)
    graph.start("goal", {"goal.source": "list", "goal.points": [3, 4, 0, -2]})

    def shows(distance, bearing):
        odometry.publish(Odometry())
        return distances[-1:] + bearings[-1:] == pytest.approx([distance, bearing], abs=1e-3)

    assert graph.wait_until(lambda: shows(5, 0.927))
    assert graph.call(Trigger, "new_goal").success
    assert graph.wait_until(lambda: shows(2, -1.571))
    goal = PoseStamped()
    goal.pose.position.x = 1.0
    assert graph.wait_until(lambda: rviz.publish(goal) or shows(1, 0))
