"""`ros-ppo deploy`: drives a robot with an exported policy."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import Any

from ros_ppo.cli.options import add_parameter_options, given_sources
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

    nodes = deployed_nodes(given_sources(args), args.namespace)
    if not nodes[0].settings.model:
        raise RosPpoError("give --model FILE, a file from `ros-ppo export`")
    # A model that does not fit is refused before any node starts.
    run_nodes([replace(nodes[0], settings=load_policy(nodes[0].settings)[1]), *nodes[1:]])
    return 0
