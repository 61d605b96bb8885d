"""Runs a job's nodes under `ros2 launch`, and ends them together."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown, TimerAction
from launch_ros.actions import Node
from launch_ros.descriptions import ParameterFile

from ros_ppo.deployment import NodePlan, replacement_guard
from ros_ppo.errors import RosPpoError
from ros_ppo.isolation import how_to_join, simulation_environment
from ros_ppo.launching.jobs import ARGUMENTS, Arguments, whole_number
from ros_ppo.launching.nav2 import Nav2Plan

_EXIT_SECONDS = "60"  # A learner first finishes its update.
_LAST_STOP_SECONDS = 3.0
_OTHERS_EXIT_SECONDS = 6.0
Plan = NodePlan | Nav2Plan
Job = Callable[[Arguments], Sequence[Plan]]


def launch_description(job: Job, names: Sequence[str], *, simulated: bool = False) -> Any:
    """Declare the named arguments and run the job. A `simulated` one cannot reach a robot."""

    def start(context: Any) -> list[Any]:
        given = context.launch_configurations
        arguments = {name: text for name, text in given.items() if name in names or "." in name}
        if not arguments["namespace"].startswith("/"):  # Follow a PushRosNamespace around this.
            arguments["namespace"] = f"{given.get('ros_namespace', '')}/{arguments['namespace']}"
        plans = job(arguments)
        if not simulated:
            return _Nodes(plans, os.environ).start()
        environment = simulation_environment(whole_number(arguments, "domain_id", 0))
        return [LogInfo(msg=how_to_join(environment)), *_Nodes(plans, environment).start()]

    declared = [
        DeclareLaunchArgument(name, default_value="", description=ARGUMENTS[name].description)
        for name in names
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


class _Nodes:
    def __init__(self, plans: Sequence[Plan], environment: Mapping[str, str]) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="ros_ppo-"))
        atexit.register(shutil.rmtree, self._folder, ignore_errors=True)
        self._environment = environment
        self._running = {self._node(each, partial(self._on_exit, each)): each for each in plans}
        self._failed = False

    def start(self) -> list[Any]:
        return list(self._running)

    def _node(self, plan: Plan, on_exit: Callable[..., list[Any]] | None = None) -> Any:
        program = self._of_nav2(plan) if isinstance(plan, Nav2Plan) else self._ours(plan)
        return Node(**program, namespace=plan.namespace, output="screen", on_exit=on_exit)

    def _ours(self, plan: NodePlan) -> dict[str, Any]:
        program: dict[str, Any] = {"package": "ros_ppo", "executable": plan.executable}
        python, environment = plan.interpreter(self._environment)
        if python:
            program = {"executable": python, "arguments": ["-m", "ros_ppo", plan.executable]}
        return program | {
            "exec_name": plan.executable,
            "parameters": [str(plan.write_parameters(self._folder))],
            "env": environment,
            "sigterm_timeout": _EXIT_SECONDS,
        }

    def _of_nav2(self, plan: Nav2Plan) -> dict[str, Any]:
        # Nav2's files may hold substitutions, such as $(find-pkg-share ...).
        file = ParameterFile(plan.write_parameters(self._folder), allow_substs=True)
        return {
            "package": plan.package,
            "executable": plan.executable,
            "name": plan.name,
            "parameters": [file, dict(plan.changes)],
            "remappings": list(plan.remappings.items()),
            "env": dict(self._environment),
        }

    def _on_exit(self, plan: Plan, event: Any, context: Any) -> list[Any]:
        del self._running[event.action]
        if context.is_shutdown or self._failed:
            return []
        if event.returncode:
            self._failed = True
            problem = f"the {plan.executable} node ended with status {event.returncode}"
            fail = OpaqueFunction(function=_fail, args=[problem])
            if isinstance(plan, Nav2Plan) or plan.executable != "guard" or event.returncode > 0:
                return [fail]
            later = TimerAction(period=_LAST_STOP_SECONDS, actions=[fail])
            return [self._node(replacement_guard(plan)), later]
        done = Shutdown(reason=f"the {plan.executable} node is done")
        if plan.executable == "policy" or not self._running:
            return [done]
        # At the end of a run, the other nodes exit by themselves.
        return [TimerAction(period=_OTHERS_EXIT_SECONDS, actions=[done])]


def _fail(_context: Any, problem: str) -> None:
    """End the launch. Only an exception gives it a failing exit status."""
    raise RosPpoError(problem)
