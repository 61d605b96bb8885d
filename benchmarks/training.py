"""Steps and minutes until `ros-ppo demo` reaches a success rate, over its last 100 episodes.

`--greedy` also scores the greedy policy in the arena, after each thousand steps. That measure has
no floor, whereas 100 episodes take thousands of steps however good the policy is.
Arguments that it does not know, such as `--params-file`, go to `demo`.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.rig import metrics
from ros_ppo.acting.actor import Actor, with_weights
from ros_ppo.learning.gym_loop import greedy_scores
from ros_ppo.runs.checkpoints import Checkpoint, Checkpoints
from ros_ppo.settings import load_settings
from ros_ppo.sim.environments import ARENA

ROS_PPO = [sys.executable, "-m", "ros_ppo"]
WINDOW = 100
KEEP_EVERY = 1000
GREEDY_EPISODES = 200


def train_until(target, run_dir, *flags):
    """Stop at the first update that reaches `target`. Return that one's figures, or the last's."""

    def reached():
        rows = metrics(run_dir)
        return [row for row in rows if row["episodes"] >= WINDOW and row["success_rate"] >= target]

    command = [*ROS_PPO, "demo", "--episodes", "0", "--run-dir", run_dir, *flags]
    kept = 0
    with subprocess.Popen(command) as demo:
        while demo.poll() is None and not reached():
            if (rows := metrics(run_dir)) and rows[-1]["step"] // KEEP_EVERY > kept:
                kept = rows[-1]["step"] // KEEP_EVERY
                Checkpoints(run_dir).keep()
            time.sleep(1)
        demo.send_signal(signal.SIGINT)
    if not (rows := metrics(run_dir)):
        sys.exit("the run made no update")
    row = (reached() or rows[-1:])[0]
    early = next((each for each in rows if each["episodes"] >= WINDOW // 2), row)
    return {
        "reached": bool(reached()),
        **{name: row[name] for name in ("step", "episodes", "success_rate")},
        "minutes": round(row["wall_time"] / 60, 1),
        "steps_per_second": round(row["step"] / row["wall_time"]),
        "guard_stop_rate": {"early": early["guard_stop_rate"], "then": row["guard_stop_rate"]},
    }


def greedy_until(target, run_dir):
    """Return the greedy success of the kept checkpoints by step, up to the first at `target`."""
    settings, rates = load_settings(Path(run_dir, "params.yaml")), {}
    for saved in map(Checkpoint.read, sorted(Path(run_dir).glob("checkpoints/saved-*"))):
        actor = Actor(with_weights(saved.graph, saved.weights))
        scores = greedy_scores(actor, ARENA, settings, GREEDY_EPISODES)
        rates[saved.record["step"]] = scores["eval_success_rate"]
        if scores["eval_success_rate"] >= target:
            break
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", type=float, default=0.85)
    parser.add_argument("--run-dir", help="keep the run here")
    parser.add_argument("--greedy", action="store_true", help="also score it greedily")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        run_dir = args.run_dir or Path(folder, "run")
        figures = train_until(args.target, run_dir, *flags)
        if args.greedy:
            figures["greedy"] = greedy_until(args.target, run_dir)
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
