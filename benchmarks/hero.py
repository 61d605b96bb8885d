"""Draws the README's picture from a run of `ros-ppo pretrain`."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.directory import read_rows
from ros_ppo.runs.evaluations import SCORE_SEED
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.task import ArenaTask

FRAMES = 6


def drive(run_dir, seed):
    """Return the camera's frames in one greedy episode."""
    settings = load_settings(run_dir / "params.yaml")
    task, runner = ArenaTask(settings, seed=SCORE_SEED + seed), PolicyRunner(1, 1, settings.reward)
    runner.actor, frames = Checkpoints(run_dir).chosen()[1].actor(), []
    while not runner.episodes:
        frames.append(task.arena.frames()[0])
        runner.observe(task.step(runner.act(task.observation)))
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
    checks = [row for row in rows if "greedy_success_rate" in row]
    minutes = [row["wall_time"] / 60 for row in checks]
    axes.plot(
        minutes, [100 * row["greedy_success_rate"] for row in checks], marker="o", clip_on=False
    )
    axes.set(xlabel="Minutes on two cores", ylabel="Greedy success (%)")
    axes.set(xlim=0, ylim=(0, 100))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(args.output, dpi=100)


if __name__ == "__main__":
    main()
