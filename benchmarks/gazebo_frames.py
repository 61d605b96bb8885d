"""Records consecutive frames from Gazebo's camera, on a scripted drive, for other benchmarks."""

import math
from pathlib import Path

import numpy as np

from benchmarks.simulator_client import CAMERA, SimulatorClient, pixels, use_checkout_gazebo

PATH = Path(__file__).parent / "data" / "gazebo_frames.npz"
FRAMES = 64


def main():
    use_checkout_gazebo()
    with SimulatorClient("gazebo", {"control.mode": "lockstep", "seed": 1}) as client:
        client.connect()
        while True:
            client.reset()
            drive = [client.step(0.15, 0.6 + 0.4 * math.sin(step / 5)) for step in range(FRAMES)]
            if not any(reading["collision"].data for reading in drive):
                break
    np.savez_compressed(PATH, frames=[pixels(reading[CAMERA]) for reading in drive])


if __name__ == "__main__":
    main()
