"""Reads and writes ROS parameter files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.parameters import from_parameters
from ros_ppo.settings.schema import Settings, flatten
from ros_ppo.settings.stored import is_stored, stored_parameters


def load_settings(
    path: str | Path | None = None, overrides: Mapping[str, Any] | None = None
) -> Settings:
    """Return the defaults, changed by a parameter file and then by `{"ppo.gamma": 0.9}`."""
    return from_parameters({**(read_parameters(path) if path else {}), **(overrides or {})})


def read_parameters(path: str | Path, node: str = "/learner") -> dict[str, Any]:
    """Return what a file gives the node of that full name. Specific sections win over wildcards."""
    try:
        with Path(path).expanduser().open("rb") as file:
            document = yaml.safe_load(file)
    except (OSError, yaml.YAMLError) as error:
        raise RosPpoError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    sections = dict(_sections(document or {}, "", path))
    parameters: dict[str, Any] = {}
    for pattern in sorted(sections, key=lambda pattern: len(pattern.replace("*", ""))):
        expression = re.escape(pattern).replace(r"/\*\*", r"(/\w+)*").replace(r"\*", r"\w+")
        if re.fullmatch(expression, node):
            parameters.update(flatten(sections[pattern]))
    return stored_parameters(parameters) if is_stored(parameters) else parameters


def _sections(tree: Any, name: str, path: str | Path) -> Iterable[tuple[str, dict[str, Any]]]:
    if not isinstance(tree, dict):
        raise RosPpoError(
            f"{path}: {name.lstrip('/') or 'the text'} must be indented under `/**:` and then "
            "`ros__parameters:` (two underscores)"
        )
    for key, value in tree.items():
        if key == "ros__parameters" and name and isinstance(value or {}, dict):
            yield name, value or {}
        else:
            yield from _sections(value, f"{name}/{str(key).strip('/')}", path)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `name:=value` arguments."""
    parameters = {}
    for assignment in assignments:
        name, separator, text = assignment.partition(":=")
        if not separator:
            raise RosPpoError(f"-p {assignment}: write it as name:=value")
        try:
            parameters[name] = yaml.safe_load(text) if text else ""
        except yaml.YAMLError:
            raise RosPpoError(f"-p {assignment}: the value is not valid YAML") from None
    return parameters


def parameter_file_text(settings: Settings, *, use_sim_time: bool | None = None) -> str:
    """Return a parameter file that rcl reads back as exactly these settings."""
    values = settings.flat()
    if use_sim_time is not None:
        values["use_sim_time"] = use_sim_time
    lines = ["/**:", "  ros__parameters:"]
    for name, value in values.items():
        lines.append(f"    {name}: {_as_yaml('' if value == [] else value)}")
    return "\n".join(lines) + "\n"


def _as_yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    # Text is always quoted, or rcl would read a folder called 1e3 as a number.
    style = '"' if isinstance(value, str) else None
    text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=float("inf"))
    return text.removesuffix("...\n").strip()
