"""The reference page of the parameters, made from their definitions."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterator

from pydantic.fields import FieldInfo

from ros_ppo.settings.group import Group
from ros_ppo.settings.parameters import NAMED_GROUPS, TUNABLE, allowed_values, describe
from ros_ppo.settings.ros_yaml import MOST_BYTES, MOST_LEVELS, MOST_VALUES
from ros_ppo.settings.schema import Settings, flatten
from ros_ppo.settings.sensors import ObservationSettings, Source

_INTRODUCTION = f"""\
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

- A section for one node, such as `/robot_1/collector:`, wins over `/**:`, wherever it stands.
  `--params-file` may be repeated, and the later file wins. `-p name:=value` and launch arguments
  win over every file. Commands, launch files and nodes started by hand all read them alike.
- A misspelt name or a value out of range stops the node, with a line that names it.
- Blocks that repeat all count. One name with two values in a section is refused.
- So is a section that could have no effect: one for a misspelt node, `/guard:` for a guard in a
  namespace, or `guard.*` under another node alone. Other packages' sections may share the file.
- Text stays as typed, even `1.10` or `2026-01-02`. `0100` is refused, since ROS reads it as 64.
- For an empty list, write `[]` or `""`. ROS's own tools take only the second.
- A file may have {MOST_BYTES // 1024} KiB, and stand for {MOST_VALUES:,} values,
  {MOST_LEVELS} levels deep. There may be 64 observations, each of at most 4096 x 2160 pixels
  over all its frames.
- Parameters marked **Live** can be changed while training, with `ros2 param set`.
"""
_NAME = "NAME"
_NAMED = [f"{group}.{_NAME}" for group in (*NAMED_GROUPS, "algorithm_parameters")]
_TABLE_HEAD = "| Name | Default | Allowed | Meaning |\n|---|---|---|---|"


def reference_page() -> str:
    defaults = Settings()
    named = {group: {_NAME: kind().model_dump(mode="json")} for group, kind in NAMED_GROUPS.items()}
    values = defaults.flat() | flatten(named) | {f"algorithm_parameters.{_NAME}": ""}
    fields = describe(_NAMED)
    lines = [_INTRODUCTION]
    for prefix, summary in _sections(defaults):
        lines += [f"## {prefix or 'General'}", "", summary, "", _TABLE_HEAD]
        lines += [
            _row(name, field, values[name])
            for name, field in fields.items()
            if _section_of(name) == prefix and not _is_shared_by_sources(name)
        ]
        lines.append("")
    groups = ", ".join(f"`{name}`" for name in _source_names())
    summary = f"Beside `topic`, each of these groups has the parameters below: {groups}."
    lines += ["## Topics that are read", "", summary, "", _TABLE_HEAD]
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
        elif name == "algorithm_parameters":
            yield name, "See [your own algorithm](own-network.md#give-it-parameters)."
        elif name == "ranges":
            yield name, _one_line(inspect.getdoc(NAMED_GROUPS[name]))
        elif name == "observations":
            present = " and ".join(
                f"`{key}` (type `{each.type}`, from `{each.topic}`)" for key, each in value.items()
            )
            yield name, f"{inspect.getdoc(ObservationSettings)} By default there are {present}."


def _section_of(name: str) -> str:
    return name.split(".")[0] if "." in name else ""


def _source_names() -> list[str]:
    names = [name for name in describe(_NAMED) if name.endswith(".message_type")]
    return [name.removesuffix(".message_type") for name in names]


def _is_shared_by_sources(name: str) -> bool:
    group, _, leaf = name.rpartition(".")
    return group in _source_names() and leaf != "topic" and leaf in Source.model_fields


def _row(name: str, field: FieldInfo, default: object) -> str:
    meaning = _one_line(field.description) + (" **Live.**" if name in TUNABLE else "")
    cells = [f"`{name}`", f"`{json.dumps(default)}`", allowed_values(field), meaning]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
