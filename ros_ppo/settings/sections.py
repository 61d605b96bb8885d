"""The sections of a parameter file: which nodes read each one, and whether any node does."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.parameters import declared_by_ros
from ros_ppo.settings.ros_yaml import Entry, read_entries
from ros_ppo.settings.schema import Settings
from ros_ppo.settings.stored import is_stored

NODES = ("collector", "learner", "guard", "policy", "goal", "ranges", "arena", "gazebo")
Sections = dict[str, dict[str, Any]]

_MARKER = "ros__parameters"
_PATTERN = re.compile(r"(/(\w+|\*|\*\*))+", re.ASCII)
# The node that acts on a group of parameters. Any node's section may hold the other groups.
_ACTS_ON = {
    **dict.fromkeys(("ppo", "td7", "replay", "augment", "demonstrations"), "learner"),
    **{node: node for node in ("guard", "goal", "arena", "gazebo")},
}
_READ_BY_OTHERS = ("guard.enabled", "goal.enabled")


def read_sections(path: str | Path) -> Sections:
    """Return the parameters under each node name or pattern, the least specific first."""
    found: dict[str, dict[str, Entry]] = {}
    for entry in read_entries(path):
        place = entry.keys.index(_MARKER) if _MARKER in entry.keys else 0
        name = ".".join(entry.keys[place + 1 :])
        if entry.value is None and not name and (place or len(entry.keys) == 1):
            continue  # The section's contents are commented out.
        if not (place and name):
            raise RosPpoError(
                f"{path}, line {entry.line}: {'/'.join(entry.keys) or 'the text'} must be indented "
                f"under `/**:` and then `{_MARKER}:` (two underscores)"
            )
        pattern = "".join(f"/{key.strip('/')}" for key in entry.keys[:place])
        if not _PATTERN.fullmatch(pattern):
            raise RosPpoError(f"{path}: {pattern} is not a node's name: `/**` is for every node")
        first = found.setdefault(pattern, {}).setdefault(name, entry)
        if first.value != entry.value:
            raise RosPpoError(
                f"{path} sets {name} twice, on lines {first.line} and {entry.line}: keep one"
            )
    return {
        pattern: {name: entry.value for name, entry in found[pattern].items()}
        for pattern in sorted(found, key=lambda pattern: len(pattern.replace("*", "")))
    }


def matches(pattern: str, node: str) -> bool:
    """Return whether a section is for the node of that full name."""
    parts = node.strip("/").split("/")
    reached = {0}
    for word in pattern.strip("/").split("/"):
        if word == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(parts) and word in ("*", parts[i])}
    return len(parts) in reached


def check_sections(path: str | Path, sections: Sections, node: str) -> None:
    """Refuse a ros_ppo section that no node would read. Sections of other packages are allowed."""
    own_name = _last(node)
    for pattern, parameters in sections.items():
        name = _last(pattern)
        if matches(pattern, node) and name not in NODES:
            continue
        if name in NODES:
            _check_reader(path, sections, pattern)
        # If this node was renamed, an unknown name may belong to another renamed node.
        elif "*" not in name and own_name in NODES and _is_for_ros_ppo(name, parameters):
            nearest = difflib.get_close_matches(name, NODES, 1, 0.0)[0]
            if nearest == own_name or nearest not in name:
                raise RosPpoError(
                    f"{path} has a section {pattern}, and no node has that name: "
                    f"write /**/{nearest}, or /** for every node"
                )
    named = [pattern for pattern in sections if _last(pattern) == own_name]
    if f"/{own_name}" in named and not any(matches(pattern, node) for pattern in named):
        raise RosPpoError(
            f"{path}: the section /{own_name} does not reach the node {node}: "
            f"write /**/{own_name}, which is for any namespace"
        )


def _check_reader(path: str | Path, sections: Sections, pattern: str) -> None:
    if is_stored(sections[pattern]):  # From `ros2 param dump`.
        return
    for name in sections[pattern]:
        reader = _ACTS_ON.get(name.split(".")[0], _last(pattern))
        if reader == _last(pattern) or name in _READ_BY_OTHERS:
            continue
        if not any(name in each for other, each in sections.items() if _last(other) == reader):
            raise RosPpoError(
                f"{path}: {name} is under {pattern}, where the {reader} node does not see it: "
                "move it under /**"
            )


def _is_for_ros_ppo(node: str, parameters: Mapping[str, Any]) -> bool:
    names = [name for name in parameters if not declared_by_ros(name)]
    ours = [name for name in names if name.split(".")[0] in Settings.model_fields]
    # A driver may have a `device` or a `model` too.
    distinctive = set(ours) - {"device", "model", "map"}
    misspelt = difflib.get_close_matches(node, NODES, 1, 0.8)
    return bool(ours and misspelt) or (bool(distinctive) and 2 * len(ours) > len(names))


def _last(name: str) -> str:
    return name.rpartition("/")[2]
