"""`ros-ppo pretrain`."""

from __future__ import annotations

import argparse
from typing import Any

from ros_ppo.cli.options import add_settings_options, episode_count, given_sources
from ros_ppo.cli.processes import interrupt_on_signals
from ros_ppo.deployment import SIMULATOR_FILES


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("pretrain", help="train many simulated robots at once, no ROS")
    add_settings_options(parser)
    parser.add_argument(
        "--episodes", type=episode_count, default=1000, metavar="N", help="to score at the end"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from ros_ppo.learning.pretrain import pretrain

    sources = given_sources(args)
    if not sources.files:
        sources = sources.over(SIMULATOR_FILES["arena"])
    with interrupt_on_signals():
        pretrain(sources.given(), sources.basis.defaults, args.episodes)
    return 0
