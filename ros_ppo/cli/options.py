"""The options that set parameters."""

from __future__ import annotations

import argparse
from typing import Any

from ros_ppo.settings.files import parse_assignments, read_parameters


def add_parameter_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--params-file", metavar="FILE", help="a ROS parameter file")
    parser.add_argument(
        "-p",
        action="append",
        default=[],
        dest="assignments",
        metavar="NAME:=VALUE",
        help="set a parameter; may be repeated",
    )


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    add_parameter_options(parser)
    parser.add_argument("--steps", metavar="N", help="steps to train on (total_steps)")
    parser.add_argument("--run-dir", metavar="DIR", help="where the run is kept, or resumed from")
    parser.add_argument("--seed", metavar="S", help="the random seed")


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    """Return the parameters set on the command line itself."""
    flags = {"total_steps": args.steps, "run_dir": args.run_dir, "seed": args.seed}
    given = {name: value for name, value in flags.items() if value is not None}
    return {**parse_assignments(args.assignments), **given}


def given_parameters(args: argparse.Namespace) -> dict[str, Any]:
    return {**(read_parameters(args.params_file) if args.params_file else {}), **overrides(args)}
