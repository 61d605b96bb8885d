"""Real Nav2 with its MPPI controller, or `ros-ppo deploy`, on the same trips over real topics.

The arena plays the robot in real time, since Nav2's loops keep the wall clock. Its odometry is
exact, for either driver. A trip succeeds within `episode.goal_radius` of the goal, in
`episode.max_steps` periods, with no contact. Where the goal has a heading, the robot must also be
within `goal.yaw_tolerance` of it. Needs Nav2.

Trust a run only if `commands_hz` is near the driver's rate, which a busy machine changes. Check a
new build of MPPI on a floor with no people first: under GCC 12, `-ffast-math` gives its sines the
wrong sign unless `-fsigned-zeros` follows.
"""

import argparse
import json
import math
import re
import statistics
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import yaml
from ament_index_python import get_package_prefix
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist
from nav2_msgs.action import FollowPath, NavigateToPose
from nav2_msgs.srv import ClearEntireCostmap
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from benchmarks.nav2_rig import (
    NAV2_PARAMS,
    body_in_nav2,
    in_executor,
    options,
    pose_in,
    reply_to,
    sections_of,
    send_goal,
)
from benchmarks.navigation import CROSSING, REPORTED_SEED, name_of
from benchmarks.rig import Graph, Process
from ros_ppo.resources import shipped
from ros_ppo.robot.body import body_of
from ros_ppo.robot.drives import accelerations_of, twists_of
from ros_ppo.sensors.fields import pose_of
from ros_ppo.settings import load_settings
from ros_ppo.settings.files import parse_assignments, read_parameters
from ros_ppo.sim.arena.world import Arena

MPPI_PARAMS = Path(__file__).with_name("nav2_mppi.yaml")
WORLD = {"use_sim_time": True, "arena.speed": 1.0, "arena.odometry_drift": 0.0}
WORLD |= {"action.type": "twist"}
_SERVERS = {
    "map_server": "nav2_map_server",
    "controller_server": "nav2_controller",
    "planner_server": "nav2_planner",
    "behavior_server": "nav2_behaviors",
    "bt_navigator": "nav2_bt_navigator",
}
_SETTLE_SECONDS = 0.1  # From a reset to the goal, so that no driver acts on the last trip's scan.
_QUIET_SECONDS = 0.3  # Before a reset, so that the last trip's commands have arrived.
_AT_START = 0.01  # Metres.
_PATH_SPACING = 0.05  # Metres, as from Nav2's planners. MPPI's critics count a path's points.


class Trip(NamedTuple):
    start: tuple
    goal: tuple
    heading: float | None


def trips_of(settings):
    """Yield the trip after each reset, from a copy of the arena that the node plays."""
    arena = Arena(settings, seed=settings.seed)
    while True:
        arena.reset()
        x, y, *heading = arena.scene.trips[0].goal.tolist()
        yield Trip(tuple(arena.poses[0, :2]), (x, y), heading[0] if heading else None)


class Service:
    """Make it early, since DDS can lose the reply to a client that is new."""

    def __init__(self, graph, kind, name):
        self._graph, self._client = graph, graph.node.create_client(kind, name)

    def __call__(self):
        client = self._client
        self._graph.wait_until(client.service_is_ready)
        return reply_to(self._graph, lambda: client.call_async(client.srv_type.Request()))


class Referee:
    """Runs the arena node, and judges each trip by its topics."""

    def __init__(self, graph, params_file, parameters, settings):
        self._graph, self._rules, node = graph, settings.episode, graph.node
        self._yaw_tolerance = settings.goal.yaw_tolerance
        self._limit = settings.episode.max_steps * settings.period
        self.frame, self.position, self.time, self.commands = None, None, 0.0, 0
        self._trip = self.began = self.ending = self.seconds = None
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._reset = Service(graph, Trigger, "reset")
        node.create_subscription(Bool, "collision", self._on_collision, 100)
        node.create_subscription(Odometry, "odom", self._on_odometry, 100)
        node.create_subscription(Twist, settings.action.topic, self._on_command, 100, raw=True)
        own = parameters | {"goal.scan.topic": ""}  # Nobody reads the arena's own routes.
        graph.run("arena", "--ros-args", "--params-file", params_file, *options(own))
        graph.wait_until(lambda: self.frame, timeout=600)

    def begin(self, trip):
        self.wait(_QUIET_SECONDS)
        self._trip = None  # Or the executor's thread could begin the last trip again.
        self.began = self.ending = None
        self._trip = trip
        self._reset()
        # This times out if the node's trips are not those of the copy.
        self._graph.wait_until(lambda: self.began, timeout=10)
        self.wait(_SETTLE_SECONDS)

    def wait(self, seconds):
        until = self.time + seconds - 1e-6
        self._graph.wait_until(lambda: self.time > until)

    def _end(self, ending):
        if self.began and not self.ending:
            self.seconds, self.ending = self.time - self.began, ending

    def _on_collision(self, message):
        if message.data:
            self._end("contact")

    def _on_command(self, _):
        self.commands += 1

    def _on_odometry(self, message):
        header, pose, trip = message.header, message.pose.pose, self._trip
        self.position = place = pose.position.x, pose.position.y
        link = TransformStamped(header=header, child_frame_id=message.child_frame_id)
        link.transform.translation.x, link.transform.translation.y = place
        link.transform.rotation = pose.orientation
        self._tf.publish(TFMessage(transforms=[link]))
        self.frame, self.time = header.frame_id, header.stamp.sec + header.stamp.nanosec * 1e-9
        if not trip:
            return
        turn = 0.0 if trip.heading is None else trip.heading - pose_of(message)[2]
        facing = abs(math.remainder(turn, math.tau)) <= self._yaw_tolerance
        if not self.began:
            self.began = self.time if math.dist(place, trip.start) < _AT_START else None
        elif facing and math.dist(place, trip.goal) <= self._rules.goal_radius:
            self._end("success")
        elif self.time - self.began >= self._limit:
            self._end("timeout")


class Policy:
    """`ros-ppo deploy`, with its guard."""

    def __init__(self, graph, referee, model, params_file, parameters):
        self._graph, self._referee, self.aborts = graph, referee, 0
        self._goals = graph.node.create_publisher(PoseStamped, "goal_pose", 1)
        self._cancel = Service(graph, Trigger, "cancel_goal")
        arguments = "--model", model, "--params-file", params_file, *options(parameters)
        deploy = graph.run("deploy", *arguments)
        _wait_for(graph, lambda: graph.node.count_publishers("cmd_vel_raw"))
        _wait_for(graph, self._goals.get_subscription_count)
        referee.wait(3.0)  # Its nodes connect to their topics once they have found them.
        self.processes = [psutil.Process(deploy.pid)]
        self.processes += self.processes[0].children(recursive=True)

    def drive(self, trip):
        self._goals.publish(pose_in(self._referee.frame, *trip.goal, trip.heading or 0.0))
        _wait_for(self._graph, lambda: self._referee.ending)
        self._cancel()


class Mppi:
    """Nav2's controller server. With a map, Nav2's default tree plans, replans and recovers."""

    def __init__(self, graph, referee, settings, files):
        self._graph, self._referee, self._mapped = graph, referee, bool(settings.map)
        self.aborts, node = 0, graph.node
        action = (
            (NavigateToPose, "navigate_to_pose") if self._mapped else (FollowPath, "follow_path")
        )
        self._action = ActionClient(node, *action)
        self._clearers = [
            Service(graph, ClearEntireCostmap, f"{each}_costmap/clear_entirely_{each}_costmap")
            for each in ("local", "global")[: 1 + self._mapped]
        ]
        own = graph.folder / "robot_in_nav2.yaml"
        own.write_text(yaml.safe_dump(robot_in_nav2(settings, referee.frame)))
        tuned = _tuned(_motion_model(settings).lower() if self._mapped else "crowd")
        files = [NAV2_PARAMS, MPPI_PARAMS, own, tuned, *files]
        shared = [word for file in files for word in ("--params-file", file)]
        shared += ["-r", f"cmd_vel:={settings.action.topic}"]
        names = list(_SERVERS) if self._mapped else ["controller_server"]
        started = [self._start(_SERVERS[name], name, shared) for name in names]
        self.processes = [psutil.Process(each.pid) for each in started]
        managed = options({"node_names": names, "autostart": True, "bond_timeout": 0.0})
        manager = self._start("nav2_lifecycle_manager", "lifecycle_manager", managed)
        _wait_for(graph, lambda: re.search("nodes are active|Aborting", manager.output))
        if "Aborting" in manager.output:
            raise RuntimeError(f"Nav2 did not start:\n{_logs(graph)}")

    def drive(self, trip):
        graph, referee = self._graph, self._referee
        while True:
            # As Nav2's tree does before it tries again.
            for clear in self._clearers:
                clear()
            handle = send_goal(graph, self._action, self._goal(trip))
            result = in_executor(graph, handle.get_result_async)
            _wait_for(graph, lambda result=result: referee.ending or result.done())
            if referee.ending:
                break
            self.aborts += 1
        if not result.done():
            reply_to(graph, handle.cancel_goal_async)
            _wait_for(graph, result.done)

    def _goal(self, trip):
        frame = self._referee.frame
        if self._mapped:
            return NavigateToPose.Goal(pose=pose_in(frame, *trip.goal, trip.heading or 0.0))
        # MPPI looks for the robot only near a path's beginning, so the path starts where it is.
        goal, start = FollowPath.Goal(), self._referee.position
        count = math.ceil(math.dist(start, trip.goal) / _PATH_SPACING) + 1
        goal.path.header.frame_id = frame
        points = np.linspace(start, trip.goal, count)
        goal.path.poses = [pose_in(frame, *each) for each in points]
        return goal

    def _start(self, package, name, arguments):
        program, graph = Path(get_package_prefix(package), "lib", package, name), self._graph
        command = [program, "--ros-args", *arguments, "-p", "use_sim_time:=true"]
        graph.processes.append(Process(command, graph.folder / f"{name}.log", graph.environment))
        return graph.processes[-1]


def _tuned(name):
    return MPPI_PARAMS.with_name(f"nav2_mppi_{name}.yaml")


def _motion_model(settings):
    if settings.robot.min_turning_radius:
        return "Ackermann"
    return "Omni" if len(settings.action.low) == 3 else "DiffDrive"


def robot_in_nav2(settings, frame):
    """Return Nav2's parameters for the body, the drive and the limits of ros_ppo's settings."""
    robot, body = settings.robot, body_of(settings.robot)
    low, high = twists_of(np.array([settings.action.low, settings.action.high])).tolist()
    linear, _, angular = accelerations_of(settings).tolist()
    controller = {
        "motion_model": _motion_model(settings),
        "AckermannConstraints": {"min_turning_r": float(robot.min_turning_radius)},
        "CostCritic": {"consider_footprint": bool(len(body.corners))},
        "vx_min": low[0],
        "vx_max": high[0],
        "vy_max": min(high[1], abs(low[1])),
        "wz_max": min(high[2], abs(low[2])),
        "ax_max": linear,
        "ax_min": -linear,
        "ay_max": linear,
        "ay_min": -linear,
        "az_max": angular,
    }
    # Nav2 must not stop before the referee has seen the robot arrive.
    tolerances = {"xy_goal_tolerance": 0.8 * settings.episode.goal_radius}
    tolerances["yaw_goal_tolerance"] = 0.8 * settings.goal.yaw_tolerance
    sections = {
        "map_server": {"yaml_filename": str(settings.map)},
        "controller_server": {"FollowPath": controller, "goal_checker": tolerances},
        "local_costmap/local_costmap": {"global_frame": frame},
        "global_costmap/global_costmap": {"global_frame": frame},
        "behavior_server": {"local_frame": frame, "global_frame": frame},
        "bt_navigator": {"global_frame": frame},
    }
    return body_in_nav2(settings) | sections_of(sections)


def _wait_for(graph, predicate):
    def died():
        return any(each.poll() is not None for each in graph.processes)

    graph.wait_until(lambda: predicate() or died(), timeout=600, interval=0.03)
    if died():
        raise RuntimeError(f"a node ended:\n{_logs(graph)}")


def _logs(graph):
    return "\n".join(each.output[-2000:] for each in graph.processes)


def play(referee, driver, trip):
    def counters():
        busy = sum(sum(each.cpu_times()[:2]) for each in driver.processes)
        return np.array([referee.time, referee.commands, driver.aborts, busy])

    referee.begin(trip)
    before = counters()
    driver.drive(trip)
    spent = zip(("driving", "commands", "aborts", "cpu"), counters() - before, strict=True)
    return {"ending": referee.ending, "seconds": referee.seconds, **dict(spent)}


def summary(results):
    total = {
        name: sum(each[name] for each in results)
        for name in ("driving", "commands", "aborts", "cpu")
    }
    won = [each["seconds"] for each in results if each["ending"] == "success"]
    return {
        "trips": len(results),
        **Counter(each["ending"] for each in results),
        "mean_seconds": round(statistics.mean(won), 1) if won else None,  # Of the successes.
        "aborts": int(total["aborts"]),
        # These are for each second of the robot's time.
        "commands_hz": round(total["commands"] / total["driving"], 1),
        "cores": round(total["cpu"] / total["driving"], 3),
    }


def measure(args, path):
    """Return the results of the trips in one map or crowd."""
    crowd = path.suffix == ".csv"
    params_file = args.params_file or shipped(f"config/{'crowd' if crowd else 'navigate'}.yaml")
    place = CROSSING | {"arena.crowd.recording": str(path)} if crowd else {"map": str(path)}
    body = read_parameters(args.body) if args.body else {}
    parameters = body | place | {"seed": args.seed} | parse_assignments(args.p) | WORLD
    settings, results = load_settings(params_file, parameters), []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(args.log_dir or scratch, name_of(path))).mkdir(parents=True, exist_ok=True)
        graph, trips = Graph(folder), trips_of(settings)
        try:
            referee = Referee(graph, params_file, parameters, settings)
            if args.model:
                driver = Policy(graph, referee, args.model, params_file, parameters)
            else:
                driver = Mppi(graph, referee, settings, args.nav2_params_file)
            for number in range(1, args.trips + 1):
                results.append(play(referee, driver, next(trips)))
                ending = f"{referee.ending} after {referee.seconds:.1f} s"
                print(f"{name_of(path)} {number}: {ending}", flush=True)
        finally:
            graph.close()
    return results


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nav2_mppi", description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="maps' YAML files, or crowds' CSV files")
    parser.add_argument("--model", help="an ONNX policy, which drives in the place of Nav2")
    parser.add_argument("--trips", type=int, default=20, help="in each map or crowd")
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--jobs", type=int, default=1, help="maps or crowds that run at once")
    parser.add_argument("--params-file", help="by default, crowd.yaml or navigate.yaml")
    parser.add_argument("--body", help="a ros_ppo parameter file that goes after that one")
    parser.add_argument(
        "--nav2-params-file", action="append", default=[], help="changes to Nav2's parameters"
    )
    parser.add_argument("--log-dir", help="keep the nodes' logs in this folder")
    parser.add_argument("-p", action="append", default=[], metavar="NAME:=VALUE")
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        results = list(pool.map(measure, [args] * len(args.data), args.data))
    for path, each in zip(args.data, results, strict=True):
        print(json.dumps({"scene": name_of(path), **summary(each)}))
    print(json.dumps({"scene": "all", **summary(sum(results, []))}))


if __name__ == "__main__":
    main()
