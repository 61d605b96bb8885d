"""`ros-ppo pretrain`."""

from __future__ import annotations

import argparse
from typing import Any

from ros_ppo.cli.options import add_settings_options, episode_count, given_layers, print_settings
from ros_ppo.cli.processes import interrupt_on_signals
from ros_ppo.deployment import SIMULATOR_PRESETS


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("pretrain", help="train many simulated robots at once, no ROS")
    add_settings_options(parser)
    parser.add_argument(
        "--episodes", type=episode_count, default=1000, metavar="N", help="for the final score"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from ros_ppo.learning.pretrain import layers_for, pretrain

    layers = given_layers(args)
    if not args.params_files:
        layers = layers.preset(SIMULATOR_PRESETS["arena"])
    if args.print_settings:
        return print_settings(layers_for(layers).resolve(), trains=True)
    with interrupt_on_signals():
        pretrain(layers, args.episodes)
    return 0
