"""The options that set parameters."""

from __future__ import annotations

import argparse

from ros_ppo.deployment import NodePlan
from ros_ppo.settings.files import parameter_file_text, parse_assignments
from ros_ppo.settings.layers import Layers, Resolved

_FLAGS = {"steps": "total_steps", "run_dir": "run_dir", "seed": "seed", "model": "model"}
_MAX_EPISODES = 1_000_000


def episode_count(text: str) -> int:
    if not 0 <= int(text) <= _MAX_EPISODES:
        raise argparse.ArgumentTypeError(f"must be from 0 to {_MAX_EPISODES}")
    return int(text)


def add_parameter_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--params-file",
        action="append",
        default=[],
        dest="params_files",
        metavar="FILE",
        help="a ROS parameter file; may be repeated, and later files override earlier ones",
    )
    parser.add_argument(
        "-p",
        action="append",
        default=[],
        dest="assignments",
        metavar="NAME:=VALUE",
        help="set a parameter; may be repeated",
    )
    parser.add_argument(
        "--print-settings",
        action="store_true",
        help="print each setting and where it came from, and run nothing",
    )


def add_settings_options(parser: argparse.ArgumentParser) -> None:
    add_parameter_options(parser)
    parser.add_argument("--steps", metavar="N", help="steps to train on (total_steps)")
    parser.add_argument("--run-dir", metavar="DIR", help="where the run is kept, or resumed from")
    parser.add_argument("--seed", metavar="S", help="the random seed")


def given_layers(args: argparse.Namespace) -> Layers:
    """Return the parameter files, and the parameters set on the command line itself."""
    flags = {name: getattr(args, flag, None) for flag, name in _FLAGS.items()}
    given = {name: value for name, value in flags.items() if value is not None}
    return Layers.of(args.params_files, {**parse_assignments(args.assignments), **given})


def print_settings(resolved: Resolved | NodePlan, *, trains: bool = False) -> int:
    """Print a parameter file, and return the exit status. `trains` loads the user's algorithm."""
    settings, origins = resolved.settings, resolved.origins
    if trains and (":" in settings.algorithm or settings.algorithm_parameters):
        from ros_ppo.algorithms import algorithm_class, with_own_parameters

        settings = with_own_parameters(settings, algorithm_class(settings.algorithm))
    print(
        parameter_file_text(settings, use_sim_time=resolved.use_sim_time, origins=origins), end=""
    )
    return 0
