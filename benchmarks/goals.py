"""Sends goal after goal to `ros-ppo deploy`, over real topics, with odometry corrected over TF.

The arena plays the robot on simulated time, among boxes that the map does not show. A goal counts
if the goal node says that it was reached, the robot truly is there, and it touched nothing.
Needs `make tf-env`.
"""

import argparse
import json
import math
import tempfile
import time
from collections import Counter

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from benchmarks.rig import Graph
from ros_ppo.navigation.goal_state import GoalStatus
from ros_ppo.nodes import goal_status
from ros_ppo.nodes.localiser import TRUE_FRAME
from ros_ppo.nodes.topics import latched_qos
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.settings.files import parse_assignments
from ros_ppo.sim.arena.world import Arena
from ros_ppo.sim.trip_source import outlines

SHORTEST_TRIP = 2.0
LOCALISER_SLACK = 0.1  # Metres beyond the goal's radius: the robot stops where it believes it is.
REST_SECONDS = 1.0


class Observer:
    """What the robot truly does, and what the goal node says."""

    def __init__(self, node):
        self.status, self.position, self.time = GoalStatus("waiting"), None, 0.0
        self.driven, self.touched, self.odometry_error = 0.0, False, 0.0
        node.create_subscription(TFMessage, "/tf", self._on_tf, 100)
        node.create_subscription(Bool, "collision", self._on_collision, 100)
        node.create_subscription(
            goal_status.TYPE, goal_status.TOPIC, self._on_status, latched_qos()
        )

    def _on_tf(self, message):
        links = {each.child_frame_id: each for each in message.transforms}
        true, wheels = (links[name].transform.translation for name in (TRUE_FRAME, "base_link"))
        before, self.position = self.position, (true.x, true.y)
        self.driven += math.dist(before or self.position, self.position)
        self.odometry_error = math.dist(self.position, (wheels.x, wheels.y))
        stamp = links[TRUE_FRAME].header.stamp
        self.time = stamp.sec + stamp.nanosec * 1e-9

    def _on_collision(self, message):
        self.touched |= message.data

    def _on_status(self, message):
        self.status = goal_status.from_message(message)


def goals_among_boxes(settings, seen):
    """Yield goals that the robot can reach, from a copy of the arena that the node plays."""
    scene, rng = Arena(settings, seed=settings.seed).scene, np.random.default_rng(settings.seed)
    boxes, planner = scene.walls.boxes[0, : scene.walls.counts[0], :6], scene.routes.planner
    obstacles = outlines(boxes)
    while True:
        for goal in scene.places(0, rng, 16):
            start = np.array(seen.position)
            far = math.dist(start, goal) > SHORTEST_TRIP
            if far and planner.shortest(start, goal, obstacles, planner.radius) < math.inf:
                yield goal.tolist()


def drive_to(graph, seen, sender, goal, settings):
    message, trip, began = PoseStamped(), seen.status.trip, seen.time
    message.header.frame_id = settings.goal.frame
    message.pose.position.x, message.pose.position.y = goal
    message.pose.orientation.w = 0.0  # Any heading will do.
    seen.touched = False
    sender.publish(message)
    graph.wait_until(
        lambda: seen.status.trip > trip and seen.status.state in ("arrived", "refused", "failed"),
        timeout=1800,
    )
    ended, status = seen.time, seen.status
    graph.wait_until(lambda: seen.time > ended + REST_SECONDS)
    there = math.dist(seen.position, goal) < settings.episode.goal_radius + LOCALISER_SLACK
    if seen.touched:
        return "touched", ended - began
    return "missed" if status.state == "arrived" and not there else status.state, ended - began


def measure(parameters, params_file, model, count):
    settings = load_settings(params_file, parameters)
    parameters = {**parameters, "use_sim_time": True}
    options = [word for k, v in parameters.items() for word in ("-p", f"{k}:={json.dumps(v)}")]
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(folder)
        try:
            seen = Observer(graph.node)
            sender = graph.node.create_publisher(PoseStamped, "goal_pose", 1)
            graph.run("arena", "--ros-args", "--params-file", params_file, *options)
            deploy = graph.run("deploy", "--model", model, "--params-file", params_file, *options)
            graph.wait_until(lambda: seen.status.waiting_for == "a goal on goal_pose", timeout=300)
            graph.wait_until(lambda: seen.position and graph.node.count_publishers("cmd_vel_raw"))
            goals, endings, started = goals_among_boxes(settings, seen), Counter(), time.monotonic()
            for number in range(1, count + 1):
                goal = next(goals)
                ending, seconds = drive_to(graph, seen, sender, goal, settings)
                endings[ending] += 1
                print(
                    f"{number}: {ending} after {seconds:.1f} s, to {np.round(goal, 2)}", flush=True
                )
            if endings["arrived"] < count or "interrupted (" in deploy.output:
                print(deploy.output[-4000:])
        finally:
            graph.close()
    return {
        **endings,
        "goals": count,
        "metres": round(seen.driven, 1),
        "odometry_error_at_end": round(seen.odometry_error, 2),
        "wall_seconds": round(time.monotonic() - started),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", help="a ROS map's YAML file")
    parser.add_argument("model", help="an ONNX file from `ros-ppo export`")
    parser.add_argument("--goals", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--speed", type=float, default=3.0, help="times real time")
    parser.add_argument("--params-file", default=str(shipped("config/navigate.yaml")))
    parser.add_argument(
        "-p", dest="assignments", action="append", default=[], metavar="NAME:=VALUE"
    )
    args = parser.parse_args()
    parameters = {
        "map": args.map,
        "seed": args.seed,
        "arena.speed": args.speed,
        "arena.odometry_drift": 0.03,
        "arena.obstacles": 6,
        **parse_assignments(args.assignments),
    }
    print(json.dumps(measure(parameters, args.params_file, args.model, args.goals)))


if __name__ == "__main__":
    main()
