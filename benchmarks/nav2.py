"""Sends goal after goal to real Nav2, started by `nav2.launch.py`, with AMCL.

The arena plays the robot, among boxes that the map does not show. A goal counts if Nav2 says that
it was reached, the robot truly is there, and it touched nothing. Needs Nav2, and ros_ppo built with
colcon.
"""

import argparse
import json
import math
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import yaml
from action_msgs.msg import GoalStatus

from benchmarks.goals import REST_SECONDS, goals_among_boxes
from benchmarks.nav2_rig import NAV2_PARAMS, Nav2, Robot, body_in_nav2
from benchmarks.rig import Graph
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.settings.files import parameter_file_text, parse_assignments, read_parameters

OURS = ("goal", "guard", "policy")
AMCL_SLACK = 0.2  # Metres beyond the goal's radius: the robot stops where it believes it is.


def drive_to(graph, robot, nav2, goal, heading, settings):
    robot.touched = False
    result = nav2.send(*goal, heading)
    graph.wait_until(result.done, timeout=1800, interval=0.05)
    ended = robot.time
    graph.wait_until(lambda: robot.time > ended + REST_SECONDS, interval=0.05)
    if robot.touched:
        return "touched"
    if result.result().status != GoalStatus.STATUS_SUCCEEDED:
        return f"error {result.result().result.error_code}"
    there = math.dist(robot.position, goal) < settings.episode.goal_radius + AMCL_SLACK
    return "arrived" if there else "missed"


def measure(graph, robot, nav2, settings, args):
    processes = {name: nav2.process(name) for name in OURS}

    def busy():
        return np.array([sum(each.cpu_times()[:2]) for each in processes.values()])

    places, rng = goals_among_boxes(settings, robot), np.random.default_rng(args.seed)
    goals = (each for each in places if math.dist(each, robot.position) < args.farthest)
    endings, used, seconds, wall = Counter(), 0, 0.0, time.monotonic()
    for number in range(1, args.goals + 1):
        goal, began, before = next(goals), robot.time, busy()
        ending = drive_to(graph, robot, nav2, goal, rng.uniform(-math.pi, math.pi), settings)
        endings[ending] += 1
        used, seconds = used + busy() - before, seconds + robot.time - began
        shares = (np.r_[used, used.sum()] / seconds).round(3).tolist()
        cores = dict(zip([*OURS, "all"], shares, strict=True))
        print(f"{number}: {ending} after {robot.time - began:.1f} s; so far {cores}", flush=True)
    return {
        **endings,
        "goals": args.goals,
        "metres": round(robot.driven),
        "seconds": round(seconds),
        "wall_seconds": round(time.monotonic() - wall),
        "cores": cores,  # Seconds of CPU time for each second of the robot's time.
        "goal_node_megabytes": round(processes["goal"].memory_info().rss / 1e6),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("map", help="a ROS map's YAML file")
    parser.add_argument("model", help="an ONNX file from `ros-ppo export`")
    parser.add_argument("--goals", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--farthest", type=float, default=6.0, help="metres to the next goal")
    parser.add_argument("--wall-clock", action="store_true", help="as on a robot, with no /clock")
    parser.add_argument("--params-file", default=str(shipped("config/navigate.yaml")))
    parser.add_argument("--body", help="a ros_ppo parameter file that goes after that one")
    parser.add_argument("--nav2-params-file", type=Path, default=NAV2_PARAMS)
    parser.add_argument("--log-dir", help="keep the nodes' logs in this folder")
    parser.add_argument(
        "-p", dest="assignments", action="append", default=[], metavar="NAME:=VALUE"
    )
    args = parser.parse_args()
    # Nav2 replans by the wall clock, so the simulation does not run faster than that.
    shared = {"map": args.map, "use_sim_time": not args.wall_clock}
    shared |= parse_assignments(args.assignments)
    world = {"seed": args.seed, "arena.obstacles": 6, **shared}
    ours = load_settings(args.params_file, read_parameters(args.body) if args.body else {})
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{name}.yaml") for name in ("params_file", "nav2_params_file")}
        files["params_file"].write_text(parameter_file_text(ours))
        settings = load_settings(files["params_file"], world)
        theirs = yaml.safe_load(args.nav2_params_file.read_text())
        theirs |= body_in_nav2(settings) if args.body else {}
        files["nav2_params_file"].write_text(yaml.safe_dump(theirs, sort_keys=False))
        graph = Graph(args.log_dir or folder)
        try:
            robot = Robot(graph, files["params_file"], world)
            with Nav2(graph, robot, model=args.model, **files, **shared) as nav2:
                nav2.wait_until_active()
                print(json.dumps(measure(graph, robot, nav2, settings, args)))
        finally:
            graph.close()


if __name__ == "__main__":
    main()
