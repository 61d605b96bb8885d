"""Seconds from starting a command to 90% success over the last 100 episodes in the arena."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

CONTENDERS = {
    "ours": "ros_ppo, over ROS",
    "matched": "Stable-Baselines3, our network and settings",
    "defaults": "Stable-Baselines3, its defaults",
}
_COLORS = {"ours": "#1b7837", "matched": "#e08214", "defaults": "#666666"}
_SEEDS, _LIMIT = 5, 600


def race(contender, seed, limit):
    """Return `seconds` (infinite if `limit` passed first) and the `curve` on the way."""
    with tempfile.TemporaryDirectory() as folder:
        output = progress = Path(folder, "output")
        command = ["benchmarks.sb3_peer", contender]
        if contender == "ours":
            command = ["ros_ppo", "demo", "--run-dir", f"{folder}/run", "--episodes", "0"]
            progress = Path(folder, "run", "metrics.jsonl")
        began = time.monotonic()
        with output.open("w") as file:
            command = [sys.executable, "-m", *command, "--seed", str(seed)]
            process = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT)
        try:
            return _follow(process, progress, began, limit)
        except ChildProcessError:
            raise SystemExit(f"{contender} failed:\n{output.read_text()[-2000:]}") from None
        finally:
            process.terminate()
            process.wait()


def _follow(process, progress, began, limit):
    curve, offset, running = [], 0, True
    while running and time.monotonic() - began < limit:
        time.sleep(0.1)
        running = process.poll() is None
        if not progress.exists():
            continue
        with progress.open("rb") as file:
            file.seek(offset)
            lines = file.read().split(b"\n")[:-1]
        offset += sum(len(line) + 1 for line in lines)
        for row in (json.loads(line) for line in lines if line.startswith(b"{")):
            curve.append((time.monotonic() - began, row["step"], row["success_rate"]))
            if row["episodes"] >= 100 and row["success_rate"] >= 0.9:
                return {"seconds": curve[-1][0], "curve": curve}
    if process.returncode:
        raise ChildProcessError
    return {"seconds": math.inf, "curve": curve}


def record(folder, contender, seed, limit):
    """Race, keep the curve in `folder`, and return the seconds."""
    psutil.cpu_times_percent()
    run = race(contender, seed, limit)
    (folder / f"{contender}-{seed}.json").write_text(json.dumps(run))
    seconds, step, success = run["curve"][-1]
    print(
        f"{contender}, seed {seed}: {success:.0%} at {seconds:.1f} s, step {step} "
        f"(other virtual machines took {psutil.cpu_times_percent().steal:.0f}% of the CPU)",
        flush=True,
    )
    return run["seconds"]


def load(folder, contender):
    return [json.loads(path.read_text()) for path in sorted(folder.glob(f"{contender}-*.json"))]


def median(runs):
    return statistics.median(run["seconds"] for run in runs)


def plot(folder):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for contender, label in CONTENDERS.items():
        for number, run in enumerate(load(folder, contender)):
            seconds, _, success = zip(*run["curve"], strict=True)
            style = {"color": _COLORS[contender], "label": None if number else label}
            axes.plot(seconds, [100 * each for each in success], linewidth=1.2, **style)
    axes.axhline(90, color="black", linestyle=":", linewidth=1)
    axes.set(xlabel="Seconds since the command was started", xlim=0, ylim=(0, 100))
    axes.set(ylabel="Success, last 100 episodes (%)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    figure.savefig(folder / "time_to_success.png", dpi=120)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(_SEEDS))
    parser.add_argument("--patience", type=float, default=5, help="the defaults' limit, in ours")
    parser.add_argument("--output", type=Path, default=Path("runs/benchmarks"))
    args = parser.parse_args(argv)
    args.output.mkdir(parents=True, exist_ok=True)
    # The close rivals take turns, so that a drift in the machine's speed falls on both.
    close = [each for each in args.contenders if each != "defaults"]
    for seed in args.seeds:
        for contender in close:
            record(args.output, contender, seed, _LIMIT)
    if "defaults" in args.contenders:
        ours, out_of_time = load(args.output, "ours"), 0
        limit = min(args.patience * median(ours), 3600) if ours else _LIMIT
        for seed in args.seeds:
            if out_of_time <= len(args.seeds) / 2:  # Or the rest could not change the median.
                out_of_time += math.isinf(record(args.output, "defaults", seed, limit))
    for contender in args.contenders:
        seconds = median(load(args.output, contender))
        text = f"{seconds:.1f} s" if math.isfinite(seconds) else "not reached in time"
        print(f"{CONTENDERS[contender]}: median {text}")
    plot(args.output)


if __name__ == "__main__":
    main()
