"""Trips by camera through `ros-ppo deploy`, in a furnished Gazebo world that we did not make.

A trip counts if the robot truly arrives within a minute and touches no part of the meshes.
With `--teach RUN`, the trips are driven by `ros-ppo train` from that run, with depth as teacher.
"""

import argparse
import json
import math
import os
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_srvs.srv import Trigger

from benchmarks.aws_worlds import World
from benchmarks.rig import Graph
from ros_ppo.navigation.goal_state import GoalStatus
from ros_ppo.nodes import goal_status
from ros_ppo.nodes.topics import latched_qos
from ros_ppo.resources import shipped
from ros_ppo.sensors.fields import pose_of, stamp_of
from ros_ppo.settings.files import parse_assignments
from ros_ppo.settings.layers import Layers

TIME_LIMIT, REST_SECONDS = 60.0, 0.6
SCORED_SEED, TAUGHT_SEED = 2024, 1


class Robot:
    """What the robot truly does. Gazebo's odometry is its true pose."""

    def __init__(self, graph, world, partition):
        self._graph, self._world, self._partition = graph, world, partition
        self.status, self.pose, self.time, self.trail = GoalStatus("waiting"), None, 0.0, []
        node = graph.node
        node.create_subscription(Odometry, "odom", self._on_odometry, 100)
        node.create_subscription(
            goal_status.TYPE, goal_status.TOPIC, self._on_status, latched_qos()
        )
        self._goals = node.create_publisher(PoseStamped, "goal_pose", 1)

    def _on_odometry(self, message):
        self.pose, self.time = pose_of(message), stamp_of(message)
        self.trail.append(self.pose)

    def _on_status(self, message):
        self.status = goal_status.from_message(message)

    def rest(self):
        until = self.time + REST_SECONDS
        self._graph.wait_until(lambda: self.time > until)

    def place(self, x, y, yaw):
        """Move it, which also makes every node forget what it saw."""
        gz = Path(os.environ.get("ROS_PPO_GAZEBO_PYTHON", "/usr/bin/python3")).with_name("gz")
        turn = f"orientation {{z: {math.sin(yaw / 2)} w: {math.cos(yaw / 2)}}}"
        request = f'name: "robot" position {{x: {x} y: {y} z: -0.0005}} {turn}'
        command = [
            gz,
            "service",
            "-s",
            "/world/room/set_pose",
            "--timeout",
            "5000",
            "--req",
            request,
        ]
        command += ["--reqtype", "gz.msgs.Pose", "--reptype", "gz.msgs.Boolean"]
        environment = {
            "GZ_PARTITION": self._partition,
            "GZ_IP": "127.0.0.1",
            "PATH": f"{gz.parent}:{os.defpath}",
        }
        while math.dist(self.pose[:2], (x, y)) > 0.02:
            subprocess.run(command, env=environment, capture_output=True, check=True)
            self.rest()

    def drive_to(self, goal, radius, running):
        message, trip, began = PoseStamped(), self.status.trip, self.time
        message.pose.position.x, message.pose.position.y = goal
        self.trail = []
        self._goals.publish(message)

        def ending():
            if self.status.trip > trip and self.status.state in ("arrived", "refused", "failed"):
                return self.status.state
            if self._world.touches(*self.pose[:2]):
                return "touched"
            return "timeout" if self.time - began > TIME_LIMIT or not running() else None

        ended, seconds = self._graph.wait_until(ending, 1800, 0.05), self.time - began
        if ended != "arrived" and running():
            self._graph.call(Trigger, "cancel_goal")
        self.rest()
        if any(self._world.touches(x, y) for x, y, _ in list(self.trail)):
            return "touched", seconds
        there = math.dist(self.pose[:2], goal) < radius + 0.05
        return "missed" if ended == "arrived" and not there else ended, seconds


def measure(args):
    files = [args.params_file, *([shipped("config/teach.yaml")] if args.teach else [])]
    parameters = {"use_sim_time": True, "gazebo.speed": args.speed, "arena.sensor_rate_hz": 10.0}
    parameters |= {"gazebo.goal": "", "gazebo.obstacles": "", "gazebo.contact_topic": ""}
    parameters |= {"goal.source": "rviz", "exit_with_run": False, **parse_assignments(args.p)}
    settings = Layers.of(files, parameters).settings()
    world, results, started = World(args.world, settings), [], time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        parameters["gazebo.world"] = str(world.write(folder))
        options = [word for path in files for word in ("--params-file", path)]
        options += [word for k, v in parameters.items() for word in ("-p", f"{k}:={json.dumps(v)}")]
        graph = Graph(folder)
        try:
            gazebo = graph.run("gazebo", "--ros-args", *options)
            if args.teach:
                job = ["train", "-p", f"init_from:={args.teach}", "--run-dir", args.model]
            else:
                job = ["deploy", "--model", args.model]
            driver = graph.run(*job, *options)
            found = graph.wait_until(lambda: re.search(r"GZ_PARTITION=(\w+)", gazebo.output), 300)
            robot, trips = (
                Robot(graph, world, found[1]),
                world.trips(TAUGHT_SEED if args.teach else args.seed),
            )
            graph.wait_until(
                lambda: robot.pose and robot.status.waiting_for.startswith("a goal"), 300
            )
            graph.wait_until(lambda: graph.node.count_publishers("cmd_vel_raw"), 300)
            while driver.poll() is None and (args.teach or len(results) < args.trips):
                start, goal, metres = next(trips)
                robot.place(*start)
                ending, seconds = robot.drive_to(
                    goal, settings.episode.goal_radius, lambda: driver.poll() is None
                )
                results.append((ending, seconds))
                where = ", ".join(f"{each:.2f}" for each in robot.pose)
                print(
                    f"{len(results)}: {ending} after {seconds:.1f} s of {metres:.1f} m, at {where}",
                    flush=True,
                )
        finally:
            graph.close()
            if args.log:
                args.log.write_text("".join(each.output for each in graph.processes))
    won = [seconds for ending, seconds in results if ending == "arrived"]
    return {
        **Counter(ending for ending, _ in results),
        "trips": len(results),
        "mean_seconds": round(sum(won) / max(len(won), 1), 1),
        "robot_minutes": round(sum(seconds for _, seconds in results) / 60, 1),
        "wall_seconds": round(time.monotonic() - started),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", help="small_house.world or small_warehouse.world")
    parser.add_argument("model", help="an ONNX file or, with --teach, the new run's directory")
    parser.add_argument("--params-file", default=str(shipped("config/camera.yaml")))
    parser.add_argument("--teach", metavar="RUN")
    parser.add_argument("--trips", type=int, default=100)
    parser.add_argument("--seed", type=int, default=SCORED_SEED)
    parser.add_argument("--speed", type=float, default=2.0, help="times real time, at most")
    parser.add_argument("--log", type=Path, help="a file for the nodes' output")
    parser.add_argument("-p", action="append", default=[], metavar="NAME:=VALUE")
    print(json.dumps(measure(parser.parse_args())))


if __name__ == "__main__":
    main()
