"""Trips by camera through `ros-ppo deploy`, in a furnished Gazebo world that we did not make.

A trip counts if the robot truly arrives within a minute and touches no part of the meshes.
With `--teach RUN`, the trips are driven by `ros-ppo train` from that run, with depth as teacher.
"""

import argparse
import json
import tempfile
import time

from benchmarks import gazebo_rig
from benchmarks.aws_worlds import World
from ros_ppo.resources import shipped
from ros_ppo.settings.layers import Layers

TIME_LIMIT, REST_SECONDS = 60.0, 0.6
SLACK = 0.05  # Metres beyond the goal's radius.
TAUGHT_SEED = 1


def measure(args):
    files = [args.params_file, *([shipped("config/teach.yaml")] if args.teach else [])]
    parameters = gazebo_rig.parameters_for(args, {"gazebo.contact_topic": ""})
    settings = Layers.of(files, parameters).settings()
    world, results, started = World(args.world, settings), [], time.monotonic()
    trips = world.trips(TAUGHT_SEED if args.teach else args.seed)
    radius = settings.episode.goal_radius + SLACK
    if args.teach:
        job = ["train", "-p", f"init_from:={args.teach}", "--run-dir", args.model]
    else:
        job = ["deploy", "--model", args.model]
    with tempfile.TemporaryDirectory() as folder:
        parameters["gazebo.world"] = str(world.write(folder))
        with gazebo_rig.running(folder, job, files, parameters, args.log) as robot:
            while robot.running and (args.teach or len(results) < args.trips):
                start, goal, metres = next(trips)
                robot.place(*start)
                result = robot.make_trip(goal, radius, TIME_LIMIT, REST_SECONDS, world.touches)
                results.append(result)
                gazebo_rig.print_trip(len(results), *result, metres, robot.pose)
    return {**gazebo_rig.summary(results), "wall_seconds": round(time.monotonic() - started)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", help="small_house.world or small_warehouse.world")
    parser.add_argument("model", help="an ONNX file or, with --teach, the new run's directory")
    parser.add_argument("--params-file", default=str(shipped("config/camera.yaml")))
    parser.add_argument("--teach", metavar="RUN")
    parser.add_argument("--trips", type=int, default=100)
    gazebo_rig.add_arguments(parser)
    print(json.dumps(measure(parser.parse_args())))


if __name__ == "__main__":
    main()
