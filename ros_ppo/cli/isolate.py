"""`ros-ppo isolate`: an isolated ROS domain for simulators that the user starts."""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.isolation import how_to_join, simulation_environment


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("isolate", help="open a shell that reaches no other host")
    parser.add_argument("--domain-id", type=int, help="the ROS domain; by default an unused one")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="run this instead of a shell")
    parser.set_defaults(run=_isolate)


def _isolate(args: argparse.Namespace) -> int:
    environment = simulation_environment(args.domain_id)
    environment["GZ_PARTITION"] = f"ros_ppo_{environment['ROS_DOMAIN_ID']}"
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        # A start-up file could export the robot's domain or discovery server.
        command = ["bash", "--norc", "--noprofile"]
        environment["PS1"] = r"(isolated) \w\$ "
    environment.pop("BASH_ENV", None)
    print(how_to_join(environment), flush=True)
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        raise RosPpoError(f"cannot start {command[0]}: {error.strerror}") from None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends it to the command too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: os.kill(process.pid, number))
    status = process.wait()
    return status if status >= 0 else 128 - status
