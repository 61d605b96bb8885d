"""Checks, over ROS, that each Gazebo frame is one period after the last and shows its command.

The robot turns left or right at random. The turn is read twice: from the odometry, and from the
pixels alone, so that a stale picture under a fresh stamp would be caught. A view of bare wall
shows no turn, and is counted apart.
"""

import argparse
import json
import math
import subprocess
import sys
import time
from collections import Counter

import cv2
import numpy as np

from benchmarks.simulator_client import (
    CAMERA,
    SimulatorClient,
    nanoseconds,
    pixels,
    use_checkout_gazebo,
)
from ros_ppo.sensors.fields import pose_of

PERIOD, PHYSICS_STEP = 0.1, 0.02
# Radians. A reversal that came one more physics step late would be out by 0.04.
TOLERANCE = 0.015
EPISODE_STEPS = 500


def seen_turn(before, after):
    """Return the turn, in radians, that best maps one frame of a 90 degree camera to the next."""
    half = before.shape[1] / 2
    lens = np.array([[half, 0, half - 0.5], [0, half, half - 0.5], [0, 0, 1]])

    def error(turn):
        homography = lens @ cv2.Rodrigues(np.array([0.0, turn, 0.0]))[0] @ np.linalg.inv(lens)
        size = before.shape[1::-1]
        turned = cv2.warpPerspective(before, homography, size, borderMode=cv2.BORDER_REPLICATE)
        return cv2.norm(turned, after)

    return 0.0 if np.array_equal(before, after) else min((-0.06, 0.06, -0.1, 0.1), key=error)


def has_upright_edge(frame):
    jumps = np.abs(np.diff(frame.astype(int), axis=1)).max(axis=2) > 10
    return jumps.sum(axis=0).max() >= 5


def reset_in_the_open(client):
    """A bare wall from close by looks the same at every heading."""
    while True:
        reading = client.reset()
        if max(map(abs, pose_of(reading["odom"])[:2])) < 0.7:
            return reading


def count_faults(client, steps, seed=0):
    faults = Counter(uneven_stamps=0, wrong_turns=0, wrong_frames=0, bare_frames=0)
    turns = np.random.default_rng(seed).choice([-1.0, 1.0], steps).tolist()
    for step, turn in enumerate(turns):
        if step % EPISODE_STEPS == 0:
            before, last_turn = reset_in_the_open(client), 0.0
        after = client.step(0.0, turn)
        stamps = [nanoseconds(each[CAMERA].header.stamp) for each in (before, after)]
        faults["uneven_stamps"] += stamps[1] - stamps[0] != round(PERIOD * 1e9)
        # DiffDrive sets the wheels after the first physics step of a period.
        expected = last_turn * PHYSICS_STEP + turn * (PERIOD - PHYSICS_STEP)
        turned = math.remainder(pose_of(after["odom"])[2] - pose_of(before["odom"])[2], math.tau)
        faults["wrong_turns"] += abs(turned - expected) > TOLERANCE
        frames = pixels(before[CAMERA]), pixels(after[CAMERA])
        if all(map(has_upright_edge, frames)):
            faults["wrong_frames"] += turn * seen_turn(*frames) <= 0
        else:
            faults["bare_frames"] += 1
        before, last_turn = after, turn
    return dict(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--load", type=int, default=0, help="busy processes to run alongside")
    args = parser.parse_args()
    use_checkout_gazebo()
    with SimulatorClient("gazebo", {"control.mode": "lockstep"}) as client:
        client.connect()
        spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
        load = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(args.load)]
        start = time.monotonic()
        faults = count_faults(client, args.steps)
        rate = round(args.steps / (time.monotonic() - start))
        for process in load:
            process.kill()
    print(json.dumps({**vars(args), **faults, "steps_per_second": rate}))


if __name__ == "__main__":
    main()
