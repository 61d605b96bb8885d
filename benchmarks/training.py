"""Steps and minutes until `ros-ppo demo` reaches a success rate, over its last 100 episodes.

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

ROS_PPO = [sys.executable, "-m", "ros_ppo"]
WINDOW = 100


def train_until(target, run_dir, *flags):
    """Stop at the first update that reaches `target`. Return that one's figures, or the last's."""

    def reached():
        rows = metrics(run_dir)
        return [row for row in rows if row["episodes"] >= WINDOW and row["success_rate"] >= target]

    command = [*ROS_PPO, "demo", "--episodes", "0", "--run-dir", run_dir, *flags]
    with subprocess.Popen(command) as demo:
        while demo.poll() is None and not reached():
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", type=float, default=0.85)
    parser.add_argument("--run-dir", help="keep the run here")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(train_until(args.target, args.run_dir or Path(folder, "run"), *flags)))


if __name__ == "__main__":
    main()
