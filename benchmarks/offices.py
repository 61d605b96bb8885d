"""Draws a floor of offices, all with doors of one width, as a ROS map. Nothing trains in it."""

import argparse
from pathlib import Path

import cv2
import numpy as np

CELL, WALL, DEPTH = 0.025, 0.125, 4.0


def offices(rng, door, length=30.0):
    """Return the free floor: two rows of rooms with desks and cabinets, along a corridor."""
    corridor = rng.uniform(1.5, 1.9)
    free = np.zeros(_cells(2 * DEPTH + corridor + 4 * WALL, length + 2 * WALL), bool)

    def paint(side, x, y, width, depth, value):
        """`y` runs from the corridor's wall into a row of rooms."""
        left, low, columns, rows = _cells(x + WALL, DEPTH + WALL - y - depth, width, depth)
        free[::side][low : low + rows, left : left + columns] = value

    paint(1, 0, -WALL - corridor, length, corridor, True)
    for side in (1, -1):
        walls = np.linspace(0, length + WALL, 9) + np.pad(rng.uniform(-0.6, 0.6, 7), 1)
        for x, width in zip(walls, np.diff(walls) - WALL, strict=False):
            paint(side, x, 0, width, DEPTH, True)
            paint(side, x + rng.uniform(0, width - 1.6), DEPTH - 0.8, 1.6, 0.8, False)
            paint(side, x + rng.choice([0, width - 0.45]), rng.uniform(1.2, 2), 0.45, 1.0, False)
            paint(side, x + rng.uniform(0.1, width - door - 0.1), -2 * WALL, door, 3 * WALL, True)
    return free


def _cells(*metres):
    return tuple(round(each / CELL) for each in metres)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the map's YAML file")
    parser.add_argument("--door", type=float, default=0.9, help="metres")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    image = args.output.with_suffix(".pgm")
    cv2.imwrite(str(image), 254 * offices(np.random.default_rng(args.seed), args.door).astype("u1"))
    rules = "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.25\norigin: [0, 0, 0]"
    args.output.write_text(f"image: {image.name}\nresolution: {CELL}\n{rules}\n")


if __name__ == "__main__":
    main()
