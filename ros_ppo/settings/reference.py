"""The reference page of the parameters, made from their definitions."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator

from pydantic.fields import FieldInfo

from ros_ppo.settings.group import Group
from ros_ppo.settings.parameters import TUNABLE, allowed_values, describe
from ros_ppo.settings.schema import Settings, flatten
from ros_ppo.settings.sensors import ObservationSettings, Source

_INTRODUCTION = """\
# Parameters

<!-- Generated from ros_ppo/settings by `make docs`. Edit the definitions, not this page. -->

One file serves every node, and every parameter has a default. Names may be nested or dotted:

```yaml
/**:
  ros__parameters:
    total_steps: 1e6
    ppo:
      learning_rate: 3e-4
    action.low: [0.0, -1.5]
```

- A section for one node, such as `/robot_1/collector:`, wins over `/**:`. On the command line,
  `-p name:=value` and launch arguments win over the file.
- A misspelt name or a value out of range stops the node, with a line that names it.
- ROS cannot read a list that mixes integers and decimals, such as `[0, -1.5]`. `ros-ppo demo`,
  `ros-ppo train` and the launch files accept it; for a bare node, write `[0.0, -1.5]`.
- ROS has no empty list: write `""`.
- Parameters marked **Live** can be changed while training, with `ros2 param set`.
"""
_NAME = "NAME"


def reference_page() -> str:
    defaults = Settings()
    values = defaults.flat() | flatten(
        {"observations": {_NAME: ObservationSettings().model_dump(mode="json")}}
    )
    fields = describe([_NAME])
    lines = [_INTRODUCTION]
    for prefix, summary in _sections(defaults):
        lines += [f"## {prefix or 'General'}", "", summary, ""]
        lines += ["| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
        lines += [
            _row(name, field, values[name])
            for name, field in fields.items()
            if _section_of(name) == prefix and not _is_shared_by_sources(name)
        ]
        lines.append("")
    lines += ["## Topics that are read", "", _sources(), ""]
    lines += ["| Name | Default | Allowed | Meaning |", "|---|---|---|---|"]
    lines += [
        _row(f"GROUP.{name}", field, field.default)
        for name, field in Source.model_fields.items()
        if name != "topic"
    ]
    return "\n".join(lines) + "\n"


def _sections(defaults: Settings) -> Iterator[tuple[str, str]]:
    yield "", "The run as a whole."
    for name, value in defaults:
        if isinstance(value, Group):
            yield name, _one_line(inspect.getdoc(value))
        elif name == "observations":
            present = " and ".join(
                f"`{key}` (type `{each.type}`, from `{each.topic}`)" for key, each in value.items()
            )
            yield name, f"{inspect.getdoc(ObservationSettings)} By default there are {present}."


def _section_of(name: str) -> str:
    return name.split(".")[0] if "." in name else ""


def _source_names() -> list[str]:
    names = [name for name in describe([_NAME]) if name.endswith(".message_type")]
    return [name.removesuffix(".message_type") for name in names]


def _is_shared_by_sources(name: str) -> bool:
    group, _, leaf = name.rpartition(".")
    return group in _source_names() and leaf != "topic" and leaf in Source.model_fields


def _sources() -> str:
    names = ", ".join(f"`{name}`" for name in _source_names())
    return f"Beside `topic`, each of these groups has the parameters below: {names}."


def _row(name: str, field: FieldInfo, default: object) -> str:
    meaning = _one_line(field.description) + (" **Live.**" if name in TUNABLE else "")
    cells = [f"`{name}`", f"`{json.dumps(default)}`", allowed_values(field), meaning]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
