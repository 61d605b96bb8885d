"""`ros-ppo import-bag`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ros_ppo.cli.options import add_parameter_options, given_layers, print_settings
from ros_ppo.deployment import node_plan
from ros_ppo.errors import RosPpoError
from ros_ppo.runs.files import output_path


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("import-bag", help="turn recorded driving into demonstrations")
    parser.add_argument("bags", nargs="+", type=Path, metavar="BAG", help="MCAP or sqlite3")
    parser.add_argument(
        "--output", type=Path, required=True, metavar="FILE", help="for demonstrations.path"
    )
    add_parameter_options(parser)
    parser.add_argument("--namespace", default="", help="the robot's namespace in the recording")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from ros_ppo.recordings.importing import import_bag
    from ros_ppo.runs.segment_files import write_segments

    plan = node_plan(given_layers(args), "collector", args.namespace)
    if args.print_settings:
        return print_settings(plan)
    output = output_path(args.output, "recording")
    bags = [import_bag(path, plan.settings, args.namespace) for path in args.bags]
    try:
        specs = [(path, bag.spec) for path, bag in zip(args.bags, bags, strict=True) if bag.spec]
        for path, spec in specs[1:]:
            if lines := specs[0][1].differences(spec):
                raise RosPpoError(f"{path} differs from the bags before it: {'; '.join(lines)}")
        segments = [(f"bag {n}", segment) for n, bag in enumerate(bags) for segment in bag.segments]
        if not segments:
            raise RosPpoError("no step could be kept: see above, and check control.mode")
        write_segments(output, specs[0][1], segments)
    finally:  # Print after writing, so that a closed pipe cannot lose the recording.
        print("\n".join(bag.summary for bag in bags), flush=True)
    print(f"Wrote {args.output}. Train with demonstrations.path set to it.")
    return 0
