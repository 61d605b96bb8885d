"""`ros-ppo gym`."""

from __future__ import annotations

import argparse
from typing import Any

from ros_ppo.cli.options import add_settings_options, given_layers, print_settings


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("gym", help="train on a Gymnasium or PettingZoo task, no ROS")
    parser.add_argument(
        "env_id", metavar="ENV_ID", help="CartPole-v1, module:Name-v0 or mpe2.simple_spread_v3"
    )
    add_settings_options(parser)
    parser.add_argument(
        "--copies", type=int, metavar="N", help="copies stepped side by side (PPO 8, TD7 1)"
    )
    parser.add_argument(
        "--eval-episodes", type=int, default=50, metavar="N", help="greedy episodes at the end (50)"
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from ros_ppo.learning.gym_loop import layers_for, train_gym

    task, layers = args.env_id, given_layers(args)
    if args.print_settings:
        return print_settings(layers_for(task, layers, args.copies)[0].resolve(), trains=True)
    summary = train_gym(task, layers, copies=args.copies, evaluation_episodes=args.eval_episodes)
    print(f"The run is in {summary['run_dir']}")
    return 0
