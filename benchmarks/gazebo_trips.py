"""Trips through `ros-ppo deploy` in Gazebo, with physics: on maps, or in BARN's test worlds.

`maps`: the arena's trips, with their unmapped boxes. A trip counts if the goal node reports that
the robot arrived, it touched nothing, and a second later it stands within 0.3 m and 0.25 rad.

`barn`: a skid-steered Jackal, with no map, must come within 1 m of the goal in 100 s and touch
nothing. As in the challenge, the clock starts once it has moved 0.1 m. These things differ:

- The simulator is the new Gazebo with DART and 20 ms steps, and not Gazebo Classic with ODE.
- The robot is built from a Jackal's measurements, and is not Clearpath's model. Its hull is the
  whole footprint, wheels included. Its tyres are spheres that slip in proportion to the force.
  It accelerates as `robot.max_acceleration` says.
- Its odometry is its true pose, and not an estimate from the wheels and an IMU.
- Its lidar is rendered, and sees each cylinder as a prism that is within 1.3 mm of it. The range,
  the noise and the place are those of `arena.scanner`. Scans and poses come at 10 Hz.
- The nodes run on simulated time, at `--speed`. They are not restarted between trials: the
  cylinders are replaced, and the robot is moved, which makes the nodes forget what they saw.
- A trial also fails if the goal node gives up, or if the robot does not start within 100 s.
"""

import argparse
import itertools
import json
import math
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import barn, gazebo_rig, gazebo_scenery, jackal
from ros_ppo.navigation.guidance import Guide
from ros_ppo.navigation.planner import lengths
from ros_ppo.resources import shipped
from ros_ppo.settings.layers import Layers
from ros_ppo.sim.trip_source import draw_trip

JACKAL = Path(__file__).with_name("jackal.yaml")
GOAL_RADIUS, REST_SECONDS = 0.3, 1.0
_LONG_MOVE = 1.5  # Metres. The nodes take a shorter move for driving, and keep what they saw.


class Course:
    """One Gazebo world and one `deploy`, in which the obstacles are replaced for each trip."""

    def __init__(self, args, files, own):
        self._args, self._files = args, [shipped("config/navigate.yaml"), *files, *args.params_file]
        self._parameters = gazebo_rig.parameters_for(args, own)
        self.settings = Layers.of(self._files, self._parameters).settings()
        if not self.settings.camera_topics:
            self._parameters["gazebo.camera_topic"] = ""
        # Gazebo finds a model, or a mesh that it has loaded, by its name. So none is used twice.
        self._names, self._standing = (f"obstacles_{n}" for n in itertools.count()), None

    def start(self, folder, building, fit_wheels=None):
        world = gazebo_scenery.write_bare_world(building, self.settings, folder, fit_wheels)
        job = ["deploy", "--model", self._args.model]
        parameters = self._parameters | {"gazebo.world": str(world)}
        return gazebo_rig.running(folder, job, self._files, parameters, self._args.log)

    def set_up(self, robot, start, goal, model):
        """Stand the robot at the start, among the obstacles whose SDF `model(name)` returns."""
        if not robot.running:
            raise RuntimeError(f"deploy has ended:\n{robot.driver.output[-4000:]}")
        if self._standing:
            robot.stage("remove", self._standing)
        if math.dist(robot.pose[:2], start[:2]) < _LONG_MOVE:
            robot.place(*[*goal, 0.0][:3])
        robot.place(*start)
        self._standing = name = next(self._names)
        robot.stage("add", name, model(name))
        robot.rest()


def on_map(args, path):
    course = Course(args, [], {"map": str(path.resolve())})
    settings, rng, results = course.settings, np.random.default_rng(args.seed), []
    guide, time_limit = Guide(settings), settings.episode.max_steps * settings.period
    count = settings.arena.obstacles
    trips = [draw_trip(rng, guide.routes, settings, count, args.side) for _ in range(args.trips)]
    with tempfile.TemporaryDirectory() as folder, course.start(folder, guide.building) as robot:
        costs = gazebo_rig.Costs(robot)
        for number, trip in enumerate(trips, 1):
            course.set_up(
                robot, *trip[:2], lambda name, t=trip: gazebo_scenery.boxes(name, t.boxes)
            )
            results.append(robot.make_trip(trip.goal, GOAL_RADIUS, time_limit, REST_SECONDS))
            metres = lengths(np.ascontiguousarray(trip.route[:, :2]))[-1]
            gazebo_rig.print_trip(f"{path} {number}", *results[-1], metres, robot.pose)
        print(json.dumps({"map": str(path), **_summary(results), **costs.figures()}), flush=True)
    return results


def on_maps(args):
    results = [each for path in args.maps for each in on_map(args, path)]
    if len(args.maps) > 1:
        print(json.dumps(_summary(results)))


def barn_trial(robot):
    """Return the ending and the seconds, by the challenge's rules."""

    def first_time(condition):
        return next((time for time, pose in list(robot.trail) if condition(pose[:2])), None)

    def verdict():
        started = first_time(lambda at: math.dist(at, barn.START[:2]) >= barn.FIRST_MOTION)
        finished = first_time(lambda at: math.dist(at, barn.GOAL) <= barn.GOAL_RADIUS)
        seconds = (finished or robot.time) - (started or sent)
        return "timeout" if seconds > barn.TIME_LIMIT else finished and "finished", seconds

    sent = robot.time
    ending, _ = robot.drive(barn.GOAL, lambda _: verdict()[0])
    seconds = verdict()[1]
    robot.rest(REST_SECONDS)
    if ending in ("arrived", "finished"):  # The goal node's word does not count here.
        ending, seconds = verdict()
        return "arrived" if ending == "finished" else ending or "missed", seconds
    return ending, seconds


def in_barn(args):
    course, data = Course(args, [JACKAL], jackal.BODY | jackal.SCANNER), np.load(args.data)
    grids, metres, results, scores = data["cylinders"], data["path_length"], [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        course.start(folder, None, jackal.fit_wheels) as robot,
    ):
        costs = gazebo_rig.Costs(robot)
        for trial, world in itertools.product(range(1, args.trials + 1), args.worlds):

            def model(name, world=world):
                centres, mesh = barn.centres(grids[world]), Path(folder, f"world_{world}.obj")
                return gazebo_scenery.cylinders(name, centres, barn.RADIUS, mesh)

            course.set_up(robot, barn.START, barn.GOAL, model)
            ending, seconds = barn_trial(robot)
            results.append((ending, seconds))
            best = barn.optimal_time(metres[world])
            scores.append(barn.trial_score(ending == "arrived", seconds, best))
            name = f"world {world}, trial {trial}"
            gazebo_rig.print_trip(name, ending, seconds, metres[world], robot.pose)
        score = round(float(np.mean(scores)), 4)
        print(json.dumps({**_summary(results), "score": score, **costs.figures()}))


def _summary(results):
    figures = {"arrived": 0, "touched": 0, **gazebo_rig.summary(results)}
    return figures | {"other_failures": len(results) - figures["arrived"] - figures["touched"]}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.gazebo_trips",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    kinds = parser.add_subparsers(required=True)
    maps, worlds = kinds.add_parser("maps"), kinds.add_parser("barn")
    maps.add_argument("maps", nargs="+", type=Path, metavar="MAP", help="a ROS map's YAML file")
    maps.add_argument("--trips", type=int, default=50, help="on each map")
    maps.add_argument("--side", type=float, default=0.0, help="of every box; by default, random")
    worlds.add_argument("data", type=Path, help="barn300.npz")
    worlds.add_argument("--trials", type=int, default=2, help="in each world")
    worlds.add_argument("--worlds", type=int, nargs="+", default=barn.TEST_WORLDS)
    for each, run in ((maps, on_maps), (worlds, in_barn)):
        each.add_argument("--model", required=True, help="an ONNX policy")
        each.add_argument("--params-file", action="append", default=[], help="over navigate.yaml")
        gazebo_rig.add_arguments(each)
        each.set_defaults(run=run)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
