"""Draws bodies at random, and trains and scores each with `config/navigate.yaml` as it is."""

import argparse
import json
import math
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.navigation import REPORTED_SEED, drive
from ros_ppo.learning.pretrain import pretrain
from ros_ppo.resources import shipped
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.settings.layers import Layers
from ros_ppo.sim.arena.task import ArenaTask

DRIVES = ("differential", "omni", "ackermann")


def draw(rng, drive_kind):
    """Return the parameters of a robot that is 0.2 to 1.2 m long, at 0.2 to 2 m/s."""
    length, speed, turn = rng.uniform((0.2, 0.2, 0.8), (1.2, 2.0, 2.0)).round(2).tolist()
    side = round(max(length * rng.uniform(0.5, 1.0), 0.2) / 2, 2)
    rear = round(length * (0.2 if drive_kind == "ackermann" else rng.uniform(0.3, 0.5)), 2)
    front = round(length - rear, 2)
    body = {"robot.drive": drive_kind}
    if drive_kind != "ackermann" and rng.random() < 0.3:
        body["robot.radius"] = front = length / 2
    else:
        body["robot.footprint"] = str(
            [[front, side], [-rear, side], [-rear, -side], [front, -side]]
        )
    if drive_kind == "ackermann":
        body["robot.min_turning_radius"] = radius = round(length * rng.uniform(1.0, 1.6), 2)
        turn = round(speed / radius, 2)
    sideways = [speed / 2] * (drive_kind == "omni")
    body["action.high"] = [speed, *sideways, turn]
    body["action.low"] = [-speed / 2, *(-each for each in sideways), -turn]
    if rng.random() < 0.3:
        body |= {"arena.scanner.ahead": front, "arena.scanner.field_of_view": 1.5 * math.pi}
    return body


def measure(body, args):
    file, began = shipped("config/navigate.yaml"), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        steps = {"total_steps": args.steps} if args.steps else {}
        pretrain(Layers.of([file], body | steps | {"run_dir": folder, "evaluation.checks": 0}), 0)
        actor = Checkpoints(Path(folder)).chosen()[1].actor()
    seconds = time.process_time() - began
    task = ArenaTask(Layers.of([file], body).settings(), min(25, args.trips), REPORTED_SEED)
    endings = Counter(trip["ending"] for trip in drive(task, actor, args.trips))
    return {**endings, "cpu_seconds": round(seconds), **body}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.random_bodies", description=__doc__)
    parser.add_argument("--bodies", type=int, nargs="+", default=range(10), help="their seeds")
    parser.add_argument("--steps", type=int, help="of training; by default, the file's")
    parser.add_argument("--trips", type=int, default=500, help="in unseen generated buildings")
    args = parser.parse_args()
    for seed in args.bodies:
        body = draw(np.random.default_rng(seed), DRIVES[seed % len(DRIVES)])
        print(json.dumps({"body": seed, **measure(body, args)}), flush=True)


if __name__ == "__main__":
    main()
