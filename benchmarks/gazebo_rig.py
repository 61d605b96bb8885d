"""A robot in Gazebo with its real nodes, which is sent goals and judged by what it truly does."""

import contextlib
import json
import math
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from benchmarks.rig import Graph
from benchmarks.simulator_client import ROOT, use_checkout_gazebo
from ros_ppo.deployment import gazebo_interpreter
from ros_ppo.navigation.goal_state import GoalStatus
from ros_ppo.nodes import goal_status
from ros_ppo.nodes.topics import latched_qos
from ros_ppo.sensors.fields import pose_of, stamp_of
from ros_ppo.sensors.frames import set_yaw
from ros_ppo.settings.files import parse_assignments

SCORED_SEED = 2024
_YAW_TOLERANCE = 0.25
_STILL_SECONDS = 0.5  # After a move, before a goal is sent.
_IN_PLACE = 0.02  # Metres, and radians.
_START_SECONDS, _TRIP_SECONDS = 300, 1800  # On the wall's clock.


def add_arguments(parser):
    parser.add_argument("--seed", type=int, default=SCORED_SEED)
    parser.add_argument("--speed", type=float, default=2.0, help="times real time, at most")
    parser.add_argument("--log", type=Path, help="a file for the nodes' output")
    parser.add_argument("-p", action="append", default=[], metavar="NAME:=VALUE")


def parameters_for(args, own):
    """Return what leaves the goals and the obstacles to a benchmark, with its `own` parameters."""
    parameters = {"use_sim_time": True, "gazebo.speed": args.speed, "arena.sensor_rate_hz": 10.0}
    parameters |= {"gazebo.goal": "", "gazebo.obstacles": ""}
    parameters |= {"goal.source": "rviz", "exit_with_run": False}
    return parameters | own | parse_assignments(args.p)


@contextlib.contextmanager
def running(folder, job, files, parameters, log=None):
    """Start the `gazebo` node and a job of `ros-ppo`, and yield the robot once it can drive."""
    use_checkout_gazebo()
    options = [word for path in files for word in ("--params-file", path)]
    options += [word for k, v in parameters.items() for word in ("-p", f"{k}:={json.dumps(v)}")]
    graph = Graph(folder)
    try:
        gazebo, driver = graph.run("gazebo", "--ros-args", *options), graph.run(*job, *options)

        def wait_for(condition):
            def ready():
                for process in (gazebo, driver):
                    if process.poll() is not None:
                        raise RuntimeError(f"a node ended as it started:\n{process.output}")
                return condition()

            return graph.wait_until(ready, _START_SECONDS, 0.1)

        partition = wait_for(lambda: re.search(r"GZ_PARTITION=(\w+)", gazebo.output))[1]
        python, environment = gazebo_interpreter({**graph.environment, "GZ_PARTITION": partition})
        command = [python or sys.executable, "-m", "benchmarks.gazebo_stage"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=ROOT, env=environment, **pipes) as stage:
            robot = Robot(graph, driver, stage)
            wait_for(lambda: robot.pose and robot.status.waiting_for.startswith("a goal"))
            wait_for(lambda: graph.node.count_publishers("cmd_vel_raw"))
            yield robot
    finally:
        graph.close()
        if log:
            with log.open("a") as file:
                file.writelines(each.output for each in graph.processes)


class Robot:
    """Gazebo's odometry is its true pose. `trail` has each time and pose since the last goal."""

    def __init__(self, graph, driver, stage):
        self._graph, self.driver, self._stage = graph, driver, stage
        self.status, self.pose, self.time, self.trail = GoalStatus("waiting"), None, 0.0, []
        self._bumped, self._status_time = False, 0.0
        node = graph.node
        node.create_subscription(Odometry, "odom", self._on_odometry, 100)
        node.create_subscription(Bool, "collision", self._on_collision, 100)
        node.create_subscription(
            goal_status.TYPE, goal_status.TOPIC, self._on_status, latched_qos()
        )
        self._goals = node.create_publisher(PoseStamped, "goal_pose", 1)

    def _on_odometry(self, message):
        self.pose, self.time = pose_of(message), stamp_of(message)
        self.trail.append((self.time, self.pose))

    def _on_collision(self, message):
        self._bumped |= message.data

    def _on_status(self, message):
        self._status_time, self.status = self.time, goal_status.from_message(message)

    @property
    def running(self):
        return self.driver.poll() is None

    def stage(self, *job):
        """Call a method of `gazebo_stage.Stage`."""
        print(json.dumps(job), file=self._stage.stdin, flush=True)
        while (line := self._stage.stdout.readline()) != "done\n":
            if not line:
                raise RuntimeError(f"Gazebo could not {job[0]} {job[1]}")

    def rest(self, seconds=_STILL_SECONDS):
        until = self.time + seconds
        self._graph.wait_until(lambda: self.time > until)

    def place(self, *pose):
        """Move it. A long move also makes every node forget what it saw."""
        while not self.stands_at(pose, _IN_PLACE, _IN_PLACE):
            self.stage("move", "robot", *map(float, pose))
            self.rest()

    def stands_at(self, goal, metres, radians=_YAW_TOLERANCE):
        turned = len(goal) < 3 or abs(math.remainder(self.pose[2] - goal[2], math.tau)) <= radians
        return turned and math.dist(self.pose[:2], goal[:2]) <= metres

    def drive(self, goal, judge):
        """Send a goal, with or without a heading, and return how and after how long it ended.

        `judge(seconds)` can end the trip before the goal node does, by returning an ending.
        """
        message, trip, began = PoseStamped(), self.status.trip, self.time
        message.pose.position.x, message.pose.position.y = map(float, goal[:2])
        message.pose.orientation.w = 0.0  # A quaternion of zeros is any heading.
        if len(goal) > 2:
            set_yaw(message.pose.orientation, float(goal[2]))
        self.trail, self._bumped = [], False
        self._goals.publish(message)

        def ending():
            if self._bumped:
                return "touched", self.time
            if self.status.trip > trip and self.status.state in ("arrived", "refused", "failed"):
                return self.status.state, self._status_time
            verdict = judge(self.time - began) if self.running else "timeout"
            return verdict and (verdict, self.time)

        ended, at = self._graph.wait_until(ending, _TRIP_SECONDS, 0.05)
        if self.status.state != "arrived" and self.running:
            self._graph.call(Trigger, "cancel_goal")
        return ended, at - began

    def make_trip(self, goal, radius, time_limit, rest, touches=lambda x, y: False):
        """It has `arrived` if the goal node says so, and it is truly there `rest` seconds later.

        `touches` finds contact with what Gazebo only draws.
        """

        def judge(seconds):
            if touches(*self.pose[:2]):
                return "touched"
            return "timeout" if seconds > time_limit else None

        ended, seconds = self.drive(goal, judge)
        self.rest(rest)
        if self._bumped or any(touches(*pose[:2]) for _, pose in list(self.trail)):
            return "touched", seconds
        if ended == "arrived" and not self.stands_at(goal, radius):
            return "missed", seconds
        return ended, seconds


class Costs:
    """Measures what a run takes from now on, to show whether the nodes keep up."""

    def __init__(self, robot):
        self._robot, self._start = robot, (robot.time, time.monotonic(), _cpu_seconds())

    def figures(self):
        seconds, cpu = self._robot.time - self._start[0], _cpu_seconds() - self._start[2]
        # The log has only the 1st, 2nd, 4th and so on. A cancelled goal is a `hold`, and no fault.
        logged = re.findall(r"interrupted \((\w+), (\d+) so far", self._robot.driver.output)
        return {
            "speed": round(seconds / (time.monotonic() - self._start[1]), 2),
            "cpu_per_second": {name: round(each / seconds, 3) for name, each in cpu.items()},
            "interruptions": {kind: int(count) for kind, count in logged if kind != "hold"},
        }


def _cpu_seconds():
    seconds, own = Counter(), psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            command = " ".join(process.cmdline())
            node = re.search(r"-m ros_ppo (\w+)", command)
            name = node[1] if node else "server" if "gz sim" in command else "benchmark"
            seconds[name] += sum(process.cpu_times()[:2])
    return seconds


def summary(results):
    """Return the counts and times of trips that are each an ending and its seconds."""
    won = [seconds for ending, seconds in results if ending == "arrived"]
    return {
        **Counter(ending for ending, _ in results),
        "trips": len(results),
        "mean_seconds": round(sum(won) / max(len(won), 1), 1),
        "robot_minutes": round(sum(seconds for _, seconds in results) / 60, 1),
    }


def print_trip(name, ending, seconds, metres, pose):
    where = ", ".join(f"{each:.2f}" for each in pose)
    print(f"{name}: {ending} after {seconds:.1f} s of {metres:.1f} m, at {where}", flush=True)
