"""The score table of docs/algorithms.md. Runs that have finished are read, not repeated."""

from __future__ import annotations

import argparse
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from ros_ppo.learning.gym_loop import train_gym
from ros_ppo.runs.directory import read_summary


class Task(NamedTuple):
    env_id: str
    steps: int
    seeds: int
    target: str
    parameters: dict[str, Any] = {}
    episodes: int = 50


_HIDDEN = "benchmarks.hidden_velocity:HiddenVelocity-v0"


def _td7(width: int, **more: Any) -> dict[str, Any]:
    """Smaller than the paper's 256 wide with batches of 256, which takes hours on one core."""
    sizes = {"hidden_size": width, "batch_size": 128, **more}
    return {"algorithm": "td7", **{f"td7.{name}": value for name, value in sizes.items()}}


# The paper, too, scores the policy that did best in training, not the last one.
_ASSESSED = {"checkpoint_after": 200_000, "checkpoint_episodes": 2}
TASKS = {
    "cartpole": Task("CartPole-v1", 100_000, 3, "490"),
    "pendulum": Task("Pendulum-v1", 200_000, 3, "-200", episodes=100),
    "hidden-gru": Task(_HIDDEN, 100_000, 2, "450", {"policy.memory": "gru"}),
    "hidden-none": Task(_HIDDEN, 100_000, 2, "far below hidden-gru"),
    "td7-pendulum": Task("Pendulum-v1", 20_000, 3, "-200", _td7(64), episodes=100),
    "hopper": Task("Hopper-v4", 1_000_000, 2, "2383", episodes=20),
    "halfcheetah": Task("HalfCheetah-v4", 1_000_000, 2, "1443", episodes=20),
    "spread": Task("mpe2.simple_spread_v3", 1_000_000, 2, "benchmarks.mappo_peer", episodes=500),
    "td7-hopper": Task(
        "Hopper-v4", 300_000, 1, "2358", _td7(128, n_step=3, **_ASSESSED), episodes=20
    ),
    "td7-halfcheetah": Task(
        "HalfCheetah-v4", 300_000, 1, "12025", _td7(256, **_ASSESSED), episodes=20
    ),
}


def run(task: Task, seed: int, run_dir: Path) -> dict[str, Any]:
    if "eval_return" in (summary := read_summary(run_dir)):
        return summary
    given = {**task.parameters, "total_steps": task.steps, "seed": seed, "run_dir": str(run_dir)}
    return train_gym(task.env_id, given, evaluation_episodes=task.episodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(TASKS)}")
    parser.add_argument("--seeds", type=int, nargs="+", help="in place of each task's own")
    parser.add_argument("--output", type=Path, default=Path("runs/scores"))
    args = parser.parse_args()
    if unknown := set(args.tasks) - set(TASKS):
        parser.error(f"no such task: {', '.join(sorted(unknown))}")
    print("| Task | Steps | Greedy, each seed | Mean | Last 100 in training | Target |")
    print("|---|---|---|---|---|---|")
    for name in args.tasks or TASKS:
        task = TASKS[name]
        seeds = args.seeds or range(task.seeds)
        summaries = [run(task, seed, args.output / f"{name}-{seed}") for seed in seeds]
        greedy, training = (
            ", ".join(f"{each[key]:.1f}" for each in summaries)
            for key in ("eval_return", "episode_return")
        )
        mean = statistics.fmean(each["eval_return"] for each in summaries)
        row = f"| {name} | {task.steps} | {greedy} | {mean:.1f} | {training} | {task.target} |"
        print(row, flush=True)


if __name__ == "__main__":
    main()
