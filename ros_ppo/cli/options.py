"""The options that set parameters."""

from __future__ import annotations

import argparse

from ros_ppo.deployment import Sources
from ros_ppo.settings.files import parse_assignments

_FLAGS = {"steps": "total_steps", "run_dir": "run_dir", "seed": "seed", "model": "model"}
_MOST_EPISODES = 1_000_000


def episode_count(text: str) -> int:
    if not 0 <= int(text) <= _MOST_EPISODES:
        raise argparse.ArgumentTypeError(f"must be from 0 to {_MOST_EPISODES}")
    return int(text)


def add_parameter_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--params-file",
        action="append",
        default=[],
        dest="params_files",
        metavar="FILE",
        help="a ROS parameter file; may be repeated, and the later wins",
    )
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


def given_sources(args: argparse.Namespace) -> Sources:
    """Return the parameter files, and the parameters set on the command line itself."""
    flags = {name: getattr(args, flag, None) for flag, name in _FLAGS.items()}
    given = {name: value for name, value in flags.items() if value is not None}
    return Sources(args.params_files, {**parse_assignments(args.assignments), **given})
