"""Steps and minutes to 85% success in Gazebo: from nothing, or from the randomised arena.

Training stops at the first update whose last 100 episodes hold 85 successes.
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
from benchmarks.simulator_client import use_checkout_gazebo
from ros_ppo.resources import shipped

ROS_PPO = [sys.executable, "-m", "ros_ppo"]
TARGET, WINDOW = 0.85, 100


def reached(rows):
    return [row for row in rows if row["episodes"] >= WINDOW and row["success_rate"] >= TARGET]


def train_in_gazebo(run_dir, *flags):
    command = [*ROS_PPO, "demo", "--sim", "gazebo", "--episodes", "0", "--run-dir", run_dir, *flags]
    with subprocess.Popen(command) as demo:
        while demo.poll() is None and not reached(metrics(run_dir)):
            time.sleep(1)
        demo.send_signal(signal.SIGINT)
    if not (rows := metrics(run_dir)):
        sys.exit("the run made no update")
    row = (reached(rows) or rows[-1:])[0]
    return {
        "reached": bool(reached(rows)),
        **{name: row[name] for name in ("step", "episodes", "success_rate")},
        "minutes": round(row["wall_time"] / 60, 1),
        "steps_per_second": round(row["step"] / row["wall_time"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--transfer", action="store_true", help="train in the arena first")
    parser.add_argument("--folder", help="keep the runs here; a finished arena run is used again")
    args = parser.parse_args()
    use_checkout_gazebo()
    with tempfile.TemporaryDirectory() as temporary:
        folder, flags = Path(args.folder or temporary), ["--seed", args.seed]
        if args.transfer:
            arena, file = folder / "arena", shipped("config/transfer.yaml")
            if not (arena / "summary.json").exists():
                train = ["demo", "--params-file", file, "--run-dir", arena, *flags]
                subprocess.run([*ROS_PPO, *train], check=True)
            subprocess.run([*ROS_PPO, "eval", arena, "--sim", "gazebo"], check=True)
            flags += ["-p", f"init_from:={json.dumps(str(arena))}"]
        result = train_in_gazebo(folder / "gazebo", *flags)
    print(json.dumps({"seed": args.seed, "transfer": args.transfer, **result}))


if __name__ == "__main__":
    main()
