"""Parses the command line and runs a command or a node."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.sections import NODES

_COMMAND_MODULES = (
    "pretrain",
    "training",
    "evaluation",
    "deploy",
    "gym",
    "doctor",
    "results",
    "bag",
    "isolate",
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        if arguments and arguments[0] in NODES:
            return int(importlib.import_module(f"ros_ppo.nodes.{arguments[0]}").main(arguments[1:]))
        args = _parser().parse_args(arguments)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("ros_ppo").setLevel(logging.INFO)
        return int(args.run(args))
    except RosPpoError as error:
        print(f"error: {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        print(
            f"error: {error}: source your ROS installation, or see the README for what to install",
            file=sys.stderr,
        )
    except MemoryError as error:
        print(f"error: these settings need more memory than is free: {error}", file=sys.stderr)
    except BrokenPipeError:  # As under `| head`. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ros-ppo",
        description="Reinforcement learning for robots, over ROS 2 topics.",
        epilog=f"`ros-ppo NODE --ros-args ...` runs one node: {', '.join(NODES)}.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMAND_MODULES:
        importlib.import_module(f"ros_ppo.cli.{name}").add_commands(subparsers)
    return parser
