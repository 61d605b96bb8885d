"""The speed benchmarks of docs/performance.md, in turn. They need an otherwise idle machine."""

import argparse
import subprocess
import sys

BENCHMARKS = ("components", "throughput", "time_to_greedy")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS, help="run only this one")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed on to it")
    args = parser.parse_args()
    for name in [args.name] if args.name else BENCHMARKS:
        # A process each, so that none inherits another's thread pools or memory.
        if status := subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *args.options]):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
