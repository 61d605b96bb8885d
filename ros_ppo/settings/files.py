"""Reads and writes ROS parameter files."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.ros_yaml import read_argument
from ros_ppo.settings.schema import Settings
from ros_ppo.settings.sections import check_sections, matches, read_sections
from ros_ppo.settings.stored import is_stored, stored_form, stored_parameters

# A command that runs with no ROS reads the sections of all these nodes.
_IN_ONE_PROCESS = ("/arena", "/collector", "/learner")
_log = logging.getLogger(__name__)


def read_parameters(path: str | Path, node: str | None = None) -> dict[str, Any]:
    """Return what a file gives the node of that full name. Specific sections win over wildcards.

    With no node, return what it gives the arena, the collector and the learner, in that order.
    """
    sections, nodes = read_sections(path), [node] if node else _IN_ONE_PROCESS
    for each in nodes:
        check_sections(path, sections, each)
    # A section for several of the nodes counts once, with the first.
    used = dict.fromkeys(p for each in nodes for p in sections if matches(p, each))
    for each in nodes:
        ending = "/" + each.rpartition("/")[2]
        named = [pattern for pattern in sections if pattern.endswith(ending)]
        if named and not used.keys() & named:
            _warn_once(f"{path}: {each} takes nothing from {', '.join(named)}: another namespace")
    parameters = {name: value for pattern in used for name, value in sections[pattern].items()}
    return stored_parameters(parameters, Path(path).parent) if is_stored(parameters) else parameters


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `name:=value` arguments."""
    parameters = {}
    for assignment in assignments:
        name, separator, text = assignment.partition(":=")
        if not separator:
            raise RosPpoError(f"-p {assignment}: write it as name:=value")
        parameters.update(read_argument(name, text))
    return parameters


@functools.cache
def _warn_once(text: str) -> None:
    _log.warning(text)


def parameter_file_text(
    settings: Settings,
    *,
    use_sim_time: bool | None = None,
    origins: Mapping[str, str] | None = None,
) -> str:
    """Return a file that rcl reads back as exactly these settings. `origins` become comments."""
    values = stored_form(settings) if origins is None else settings.flat()
    if use_sim_time is not None:
        values["use_sim_time"] = use_sim_time
    lines = ["/**:", "  ros__parameters:"]
    for name, value in values.items():
        comment = "" if origins is None else f"  # {origins.get(name, 'default')}"
        lines.append(f"    {name}: {_as_yaml('' if value == [] else value)}{comment}")
    return "\n".join(lines) + "\n"


def _as_yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    # Text is always quoted, or rcl would read a folder called 1e3 as a number.
    style = '"' if isinstance(value, str) else None
    text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=float("inf"))
    return text.removesuffix("...\n").strip()
