"""A policy and its peers on the same trips: in maps, with any body, in crowds, and in BARN."""

import argparse
import functools
import json
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import barn
from benchmarks.controllers import Mppi, PoseTracker, PredictingMppi, PurePursuit
from ros_ppo.acting.actor import Actor
from ros_ppo.learning.evaluation import play
from ros_ppo.navigation.maps import load_map
from ros_ppo.resources import shipped
from ros_ppo.runs.trips import spl
from ros_ppo.sensors.sweeps import sweeps
from ros_ppo.settings.files import parse_assignments
from ros_ppo.settings.layers import Layers
from ros_ppo.sim.arena.task import ArenaTask

PEERS = {"pursuit": PurePursuit, "mppi": Mppi, "predicting": PredictingMppi, "tracker": PoseTracker}
TUNED = Path(__file__).with_name("navigation_peers.json")
JACKAL = Path(__file__).with_name("jackal.yaml")
TUNING_SEED, REPORTED_SEED = 1, 2024
ARRIVED = 0.3, 0.25  # Metres and radians from a goal that has a heading.
_COPIES, _FLOOR_PER_PERSON = 25, 15.0
# A crossing ends within 0.4 m of its goal, or after 40 s. A stop by the guard is no failure.
CROSSING = {"episode.goal_radius": 0.4, "episode.max_steps": 400, "guard.patience": 40.0}
CROSSING |= {"arena.scanner.height": 1.0, "arena.localization_error": 0.0}
CROSSING |= {"collision.topic": "collision"}


def drive(task, actor, count):
    """Return the first trips of the task's seed, in order."""
    period = task.arena.settings.period

    def ending(episode, trip):
        missed = np.greater(trip.get("miss", 0), ARRIVED).any()  # By the true pose.
        return "missed" if episode.ending == "success" and missed else episode.ending

    return [
        trip | {"ending": ending(episode, trip), "seconds": episode.length * period}
        for episode, _, trip in play(actor, task, count, detailed=True)
    ]


def settings_for(args, changes=None):
    file = shipped(f"config/{'crowd' if args.kind in ('crowds', 'people') else 'navigate'}.yaml")
    files = [file, *[JACKAL] * (args.kind == "barn"), *args.params_file]
    return Layers.of(files, (changes or {}) | parse_assignments(args.p)).settings()


def tuned():
    return json.loads(TUNED.read_text())


def name_of(path):
    return path.parent.name if path.stem == "map" else path.stem


def scenes(args):
    """Yield each scene's name, what makes its task, and BARN's optimal times."""
    copies = min(_COPIES, args.trips)
    for path in args.data:
        if args.kind == "barn":
            (worlds, times), settings = (
                barn.load(path),
                settings_for(args, barn.RULES),
            )
            for name, mapped in {"BARN, given the map": True, "BARN, lidar alone": False}.items():
                scene = functools.partial(barn.Barn, settings, copies, worlds, mapped)
                yield (
                    name,
                    lambda s=settings, scene=scene: ArenaTask(s, copies, args.seed, scene()),
                    times,
                )
            continue
        changes = {"map": str(path)}
        if args.kind == "crowds":
            changes = CROSSING | {"arena.crowd.recording": str(path)}
        elif args.kind == "people":
            building = load_map(path)
            floor = building.free.sum() * building.resolution**2
            changes |= {
                "arena.people": round(floor / _FLOOR_PER_PERSON),
                "arena.crowd.yielding": 0.5,
            }
        yield (
            name_of(path),
            functools.partial(ArenaTask, settings_for(args, changes), copies, args.seed),
            None,
        )


def drivers(args):
    """Return what makes each driver for a task."""
    tuning = tuned()["crowds" if args.kind == "people" else args.kind]
    return {path.stem: lambda _, path=path: Actor.load(path) for path in args.model} | {
        name: functools.partial(PEERS[name], trips=args.trips, tuning=tuning[name])
        for name in (tuning if args.peers is None else args.peers)
    }


def compare(args):
    print(
        "| Scene | Driver | Trips | Success | SPL | Contacts | Guard stops | Timeouts | Seconds |"
    )
    for name, make_task, times in scenes(args):
        for driver, make_controller in drivers(args).items():
            task = make_task()
            trips = drive(task, make_controller(task), args.trips)
            endings = Counter(trip["ending"] for trip in trips)
            seconds = np.mean([trip["seconds"] for trip in trips if trip["ending"] == "success"])
            cells = [name, driver, len(trips), f"{endings['success'] / len(trips):.1%}"]
            cells += [
                f"{spl(trips):.3f}",
                *map(endings.__getitem__, ("collision", "guard_stop", "timeout")),
            ]
            cells += [f"{seconds:.1f}"] + (
                [] if times is None else [f"score {barn.score(trips, times):.3f}"]
            )
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def tune(args):
    """Change one value at a time, and keep each change that helps.

    It drives in generated buildings or, for crowds, in the generated square and in any recordings.
    """
    changes = [CROSSING | {"arena.crowd.recording": str(path)} for path in ("", *args.data)]
    places = [settings_for(args, each) for each in (changes if args.kind == "crowds" else [{}])]
    settings, tunings = places[0], tuned()

    def worth(peer, values):
        trips = []
        for place in places:
            task = ArenaTask(place, min(_COPIES, args.trips), TUNING_SEED)
            trips += drive(task, PEERS[peer](task, args.trips, values), args.trips)
        # Arriving counts most, and then the share of the time that top speed would have taken.
        won = [trip for trip in trips if trip["ending"] == "success"]
        pace = sum(trip["shortest"] / trip["seconds"] for trip in won) / settings.action.top_speed
        print(peer, values, Counter(trip["ending"] for trip in trips), f"{pace:.1f}", flush=True)
        return len(won) + 0.2 * pace

    for peer in args.peers or tunings[args.kind]:
        best = tunings[args.kind][peer]
        most = worth(peer, best)
        for name, choices in PEERS[peer].CHOICES.items():
            at = choices.index(best[name])
            for value in {*choices[max(at - 1, 0) : at + 2]} - {best[name]}:
                if (tried := worth(peer, best | {name: value})) > most:
                    most, best[name] = tried, value
        TUNED.write_text(json.dumps(tunings, indent=2) + "\n")


def compute(args):
    """Print the processor time for one command of one robot, along the same 300 steps.

    A policy's time includes its sweeps. Nobody's includes the tracker, which all of them share.
    """
    name, make_task, _ = next(scenes(argparse.Namespace(**vars(args) | {"trips": 1})))
    task = make_task()
    arena, controllers = task.arena, {name: make(task) for name, make in drivers(args).items()}
    spent = {name: [] for name in controllers}
    for _ in range(300):
        for name, controller in controllers.items():
            began = time.process_time()
            if isinstance(controller, Actor) and arena.settings.sweeps_observation:
                motion = arena.odometry, arena.velocities, arena.time
                sweeps(arena.tracker, arena.robots, *motion, arena.settings)
            command = controller.act(task.observation).command
            spent[name].append(time.process_time() - began)
        task.step(command)
    for name, seconds in spent.items():
        print(f"{name}: {np.median(seconds) * 1e6:.0f} µs a command")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.navigation", description=__doc__)
    parser.add_argument("job", choices=("compare", "tune", "compute"))
    parser.add_argument("kind", choices=("maps", "bodies", "crowds", "people", "barn"))
    parser.add_argument("data", nargs="*", type=Path, help="maps, crowds or barn300.npz")
    parser.add_argument("--model", type=Path, action="append", default=[], help="an ONNX policy")
    parser.add_argument("--peers", nargs="*", choices=PEERS, help="by default, all that are tuned")
    parser.add_argument("--trips", type=int, default=500)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--params-file", action="append", default=[], help="such as a body's")
    parser.add_argument("-p", action="append", default=[], metavar="NAME:=VALUE")
    args = parser.parse_args()
    {"compare": compare, "tune": tune, "compute": compute}[args.job](args)


if __name__ == "__main__":
    main()
