"""`ros-ppo doctor`: checks the live graph against the settings."""

from __future__ import annotations

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from ros_ppo.cli.options import add_parameter_options, given_layers, print_settings
from ros_ppo.cli.processes import node_arguments
from ros_ppo.deployment import node_plan
from ros_ppo.doctor.findings import Finding
from ros_ppo.errors import RosPpoError


def add_commands(subparsers: Any) -> None:
    doctor = subparsers.add_parser("doctor", help="check a running robot, and move nothing")
    add_parameter_options(doctor)
    doctor.add_argument("--namespace", default="", help="the robot's namespace")
    doctor.add_argument("--seconds", type=float, default=5.0, help="how long to listen (5)")
    doctor.set_defaults(run=_doctor)


def _doctor(args: argparse.Namespace) -> int:
    from ros_ppo.nodes.doctor import Doctor
    from ros_ppo.nodes.runtime import run

    if not 1 <= args.seconds <= 3600:
        raise RosPpoError("--seconds must be from 1 to 3600")
    plan = node_plan(given_layers(args), "collector", args.namespace)
    if args.print_settings:
        return print_settings(plan)
    findings: list[Finding] = []
    print(f"Listening for {args.seconds:g} s. Nothing will move.", flush=True)
    with tempfile.TemporaryDirectory(prefix="ros_ppo-") as folder:
        arguments = node_arguments(plan, Path(folder))
        if status := run(partial(Doctor, args.seconds, findings.append), arguments):
            return status
    if not findings:  # A signal stopped the node.
        raise KeyboardInterrupt
    for level, subject, text, remedy in findings:
        print(f"{level:8}{subject}: {text}" + (f"\n{'':8}remedy: {remedy}" if remedy else ""))
    errors, warnings = (sum(f.level == level for f in findings) for level in ("error", "warning"))
    print(f"Errors: {errors}. Warnings: {warnings}.")
    return int(errors > 0)
