"""`ros-ppo deploy`: drives a robot with an exported policy."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import Any

from ros_ppo.cli.options import add_parameter_options, given_layers, print_settings
from ros_ppo.cli.processes import run_nodes
from ros_ppo.deployment import deployed_nodes
from ros_ppo.errors import RosPpoError


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("deploy", help="drive the robot with an exported policy")
    parser.add_argument("--model", metavar="FILE", help="an ONNX policy, as from `ros-ppo export`")
    parser.add_argument("--namespace", default="", help="the robot's namespace")
    add_parameter_options(parser)
    parser.set_defaults(run=_deploy)


def _deploy(args: argparse.Namespace) -> int:
    from ros_ppo.acting.deployed import load_policy

    nodes = deployed_nodes(given_layers(args), args.namespace)
    policy = nodes[0]
    if policy.settings.model:  # A model that does not fit is refused before any node starts.
        before, settings = policy.settings.flat(), load_policy(policy.settings)[1]
        followed = {k: settings.model for k, v in settings.flat().items() if before.get(k, v) != v}
        policy = replace(policy, settings=settings, origins={**policy.origins, **followed})
    if args.print_settings:
        return print_settings(policy)
    if not policy.settings.model:
        raise RosPpoError("give --model FILE, a file from `ros-ppo export`")
    run_nodes([policy, *nodes[1:]])
    return 0
