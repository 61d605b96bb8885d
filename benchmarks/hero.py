"""Draws the README's picture from a run of `ros-ppo demo`."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ros_ppo.acting.actor import Actor, with_weights
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.directory import read_rows
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.env import ArenaEnv

FRAMES = 6


def drive(run_dir, seed):
    """Return the camera's frames in one greedy episode."""
    saved = Checkpoints(run_dir).load()
    actor = Actor(with_weights(saved.graph, saved.weights))
    env = ArenaEnv(load_settings(run_dir / "params.yaml"))
    observation, frames, ends = env.reset(seed=seed)[0], [], ()
    while not any(ends):
        frames.append(env.render())
        action = actor.act({key: each[None] for key, each in observation.items()}).action
        observation, _, *ends, _ = env.step(action)
    return frames


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dir", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the episode to show")
    parser.add_argument("--output", default="docs/images/hero.png")
    args = parser.parse_args()
    figure = Figure(figsize=(9, 3.1), layout="constrained")
    left, right = figure.subfigures(1, 2)
    frames = drive(args.run_dir, args.seed)
    steps = np.linspace(0, len(frames) - 4, FRAMES).astype(int)
    for axes, step in zip(left.subplots(2, FRAMES // 2).flat, steps, strict=True):
        axes.imshow(frames[step])
        axes.set_title(f"step {step}", fontsize=9, pad=2)
        axes.set_axis_off()
    rows, axes = read_rows(args.run_dir / "metrics.jsonl"), right.subplots()
    axes.plot([row["step"] / 1000 for row in rows], [100 * row["success_rate"] for row in rows])
    axes.set(xlabel="Thousands of steps", ylabel="Success, last 100 episodes (%)")
    axes.set(xlim=0, ylim=(0, 100))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(args.output, dpi=100)


if __name__ == "__main__":
    main()
