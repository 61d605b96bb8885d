"""Which of Nav2's servers run beside our nodes, and what is changed in their parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ros_ppo.deployment import BEHAVIOR_TOPIC, CONTROLLER_SERVER, NodePlan
from ros_ppo.errors import RosPpoError

# Each server's package, in the order in which Nav2's own launch files activate them.
_LOCALIZATION = {"map_server": "nav2_map_server", "amcl": "nav2_amcl"}
_NAVIGATION = {
    "smoother_server": "nav2_smoother",
    "planner_server": "nav2_planner",
    "route_server": "nav2_route",
    "behavior_server": "nav2_behaviors",
    "bt_navigator": "nav2_bt_navigator",
    "waypoint_follower": "nav2_waypoint_follower",
}
_OPTIONAL = ("smoother_server", "route_server", "waypoint_follower")
_TIMEOUTS = ("default_server_timeout", "default_cancel_timeout", "wait_for_service_timeout")
# Milliseconds. Nav2's usual 20 are too few for a server in Python, and a tree that gives up on a
# reply fails with no error code. This is longer than a bond lasts, so the manager acts first.
_LEAST_TIMEOUT = 5000


@dataclass(frozen=True)
class Nav2Plan:
    package: str
    executable: str
    name: str
    namespace: str
    sections: Mapping[str, Any]
    """The user's parameter file."""
    changes: Mapping[str, Any]
    """Parameters that win over the file."""
    remappings: Mapping[str, str]

    def write_parameters(self, folder: Path) -> Path:
        path = folder / f"nav2-{self.name}.yaml"
        path.write_text(yaml.safe_dump(dict(self.sections), sort_keys=False), encoding="utf-8")
        return path


def nav2_nodes(
    goal: NodePlan, params_file: str, installed: set[str], *, localize: bool, autostart: bool
) -> list[Nav2Plan]:
    """Return the servers and managers for a goal node. `installed` are the ROS packages found."""
    settings, sections = goal.settings, _read(params_file, goal.namespace)
    tf = settings.goal.tf_topic
    remappings = {"/tf": tf, "/tf_static": f"{tf}_static", "cmd_vel": BEHAVIOR_TOPIC}
    navigator = _section(sections, "bt_navigator")
    changes: dict[str, dict[str, Any]] = {
        "map_server": {"yaml_filename": str(Path(settings.map).expanduser())},
        # The local costmap is part of the controller server, which does not run.
        "behavior_server": {
            "local_costmap_topic": "global_costmap/costmap_raw",
            "local_footprint_topic": "global_costmap/published_footprint",
            "local_frame": settings.goal.frame,
        },
        "bt_navigator": {name: _at_least(navigator, name) for name in _TIMEOUTS},
    }

    def plan(package: str, executable: str, name: str, own: Mapping[str, Any]) -> Nav2Plan:
        if package not in installed:
            raise RosPpoError(f"the package {package} was not found: install Nav2, and source it")
        own = {**own, "use_sim_time": goal.use_sim_time}
        return Nav2Plan(package, executable, name, goal.namespace, sections, own, remappings)

    def group(job: str, servers: Mapping[str, str], *first: str) -> list[Nav2Plan]:
        managed = {"node_names": [*first, *servers], "autostart": autostart}
        manager = f"lifecycle_manager_{job}"  # RViz's Nav2 panel waits for these names.
        return [
            *(
                plan(package, name, name, changes.get(name, {}))
                for name, package in servers.items()
            ),
            plan("nav2_lifecycle_manager", "lifecycle_manager", manager, managed),
        ]

    servers = {
        name: package
        for name, package in _NAVIGATION.items()
        if name not in _OPTIONAL or (package in installed and _section(sections, name))
    }
    localization = group("localization", _LOCALIZATION) if localize else []
    return localization + group("navigation", servers, CONTROLLER_SERVER)


def _read(path: str, namespace: str) -> dict[str, Any]:
    """Return the file's sections. As in Nav2's launch files, they follow the namespace."""
    try:
        sections = yaml.safe_load(Path(path).expanduser().read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise RosPpoError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    if not (isinstance(sections, dict) and _section(sections, "planner_server")):
        raise RosPpoError(f"{path} is not Nav2's parameter file: it has no planner_server section")
    prefix = namespace.strip("/")

    def placed(key: str) -> str:
        own = key.startswith("/") or key.split("/")[0] == prefix.split("/")[0]
        return key if own or not prefix else f"{prefix}/{key}"

    return {placed(str(key)): section for key, section in sections.items()}


def _section(sections: Any, node: str) -> dict[str, Any]:
    """Return the parameters that a file gives a node by its name, in any namespace."""
    found: dict[str, Any] = {}
    for key, section in sections.items() if isinstance(sections, dict) else ():
        if str(key).rpartition("/")[2] != node:
            found |= _section(section, node)
        elif isinstance(section, dict) and isinstance(section.get("ros__parameters"), dict):
            found |= section["ros__parameters"]
    return found


def _at_least(navigator: Mapping[str, Any], name: str) -> int:
    if not isinstance(given := navigator.get(name, 0), int):
        raise RosPpoError(f"bt_navigator's {name} is {given!r}: it must be whole milliseconds")
    return max(given, _LEAST_TIMEOUT)
