"""From a launch file's arguments to the nodes that it runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ros_ppo.deployment import NodePlan, demo_layers, demo_nodes, deployed_nodes, training_nodes
from ros_ppo.errors import RosPpoError
from ros_ppo.launching.nav2 import Nav2Plan, nav2_nodes
from ros_ppo.settings.files import parse_assignments
from ros_ppo.settings.layers import Layers

Arguments = Mapping[str, str]


class Argument(NamedTuple):
    """A launch argument. One that is left empty changes nothing."""

    description: str
    parameter: str = ""


ARGUMENTS = {
    "params_file": Argument("A parameter file. Arguments, even ppo.gamma:=0.9, win over it"),
    "namespace": Argument("The namespace of the robot and its nodes"),
    "use_sim_time": Argument("true to follow /clock", "use_sim_time"),
    "run_dir": Argument("Where the run is kept, or resumed from", "run_dir"),
    "total_steps": Argument("Steps to train on", "total_steps"),
    "seed": Argument("The random seed", "seed"),
    "algorithm": Argument("ppo or td7", "algorithm"),
    "goal": Argument("true to start the goal node", "goal.enabled"),
    "only": Argument("collector (with its guard and goal node) or learner, to start one side"),
    "model": Argument("The ONNX file from `ros-ppo export`", "model"),
    "domain_id": Argument("The simulation's ROS domain; by default an unused one"),
    "sims": Argument("How many simulators to run, each with a collector"),
    "gui": Argument("true to open Gazebo's window", "gazebo.gui"),
    "world": Argument("An SDF file in place of the shipped room", "gazebo.world"),
    "nav2_params_file": Argument("Nav2's parameter file, such as nav2_params.yaml"),
    "map": Argument("A map's YAML file. Under Nav2, it also starts the map server and AMCL", "map"),
    "autostart": Argument("false to leave the start-up to RViz's Nav2 panel"),
}
COMMON = ("params_file", "namespace", "use_sim_time", "goal")
TRAINING = (*COMMON, "run_dir", "total_steps", "seed", "algorithm")
SIMULATION = (*TRAINING, "sims", "domain_id")
NAV2 = ("params_file", "namespace", "use_sim_time", "model", "nav2_params_file", "map", "autostart")
_UNDER_NAV2 = {"goal.enabled": True, "goal.source": "nav2", "goal.managed": True}


def demo(arguments: Arguments) -> list[NodePlan]:
    return _simulation(arguments, "arena")


def gazebo(arguments: Arguments) -> list[NodePlan]:
    return _simulation(arguments, "gazebo")


def train(arguments: Arguments) -> list[NodePlan]:
    if (only := arguments.get("only", "")) not in ("", "collector", "learner"):
        raise RosPpoError(f"only:={only} must be collector or learner")
    return training_nodes(_layers(arguments), arguments.get("namespace", ""), only)


def deploy(arguments: Arguments) -> list[NodePlan]:
    return _deployed(arguments, _layers(arguments))


def nav2(arguments: Arguments, installed: set[str]) -> list[NodePlan | Nav2Plan]:
    """`installed` are the ROS packages that can be found."""
    if not (arguments.get("params_file") and arguments.get("nav2_params_file")):
        raise RosPpoError(
            "give two files: params_file:=FILE is ros_ppo's, such as config/navigate.yaml, "
            "and nav2_params_file:=FILE is Nav2's"
        )
    if (autostart := arguments.get("autostart", "").lower()) not in ("", "true", "false"):
        raise RosPpoError(f"autostart:={autostart} must be true or false")
    ours = {n.executable: n for n in _deployed(arguments, _layers(arguments).fixed(_UNDER_NAV2))}
    if ours["policy"].settings.team.robots:
        raise RosPpoError("Nav2 drives one robot: launch it once for each, with no team.robots")
    if not ("guard" in ours and ours["guard"].settings.guard.stop_gap):
        raise RosPpoError(
            "the guard takes the place of Nav2's collision monitor: set guard.stop_gap above 0 in "
            "params_file (ros_ppo's file), with guard.enabled true and control.mode realtime"
        )
    theirs = nav2_nodes(
        ours["goal"],
        arguments["nav2_params_file"],
        installed,
        localize=bool(arguments.get("map")),
        autostart=autostart != "false",
    )
    return [*ours.values(), *theirs]


def whole_number(arguments: Arguments, name: str, lowest: int) -> int | None:
    text = arguments.get(name)
    if text and not (text.isdecimal() and int(text) >= lowest):
        raise RosPpoError(f"{name}:={text} must be a whole number, {lowest} or more")
    return int(text) if text else None


def _deployed(arguments: Arguments, layers: Layers) -> list[NodePlan]:
    nodes = deployed_nodes(layers, arguments.get("namespace", ""))
    if not nodes[0].settings.model:
        raise RosPpoError("give model:=FILE, a file from `ros-ppo export`")
    return nodes


def _simulation(arguments: Arguments, simulator: str) -> list[NodePlan]:
    namespace = arguments.get("namespace", "")
    layers = demo_layers(_layers(arguments), simulator, namespace)
    return demo_nodes(layers, simulator, namespace, whole_number(arguments, "sims", 1) or 1)


def _layers(arguments: Arguments) -> Layers:
    overrides: dict[str, Any] = {}
    for name, text in arguments.items():
        if name not in ARGUMENTS:
            overrides |= parse_assignments([f"{name}:={text}"])
        elif text and ARGUMENTS[name].parameter:
            overrides[ARGUMENTS[name].parameter] = text  # Not read as YAML: a path stays as typed.
    given = [arguments["params_file"]] if arguments.get("params_file") else []
    return Layers.of(given, overrides)
