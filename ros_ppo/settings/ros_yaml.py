"""Reads YAML values as ROS does, with limits on a file's size and depth."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ros_ppo.errors import RosPpoError

MOST_BYTES = 256 * 1024
MOST_VALUES = 100_000
MOST_LEVELS = 32

_CORE = "tag:yaml.org,2002:"
_CONSTANTS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **{".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan},
}
_INTEGER = re.compile(r"[-+]?(\d{1,30}|0[xX][\da-fA-F]{1,16})", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_OCTAL = re.compile(r"[-+]?0[0-7]+")


class Entry(NamedTuple):
    """One value, under the keys that lead to it."""

    keys: tuple[str, ...]
    value: Any
    line: int


class _AsTyped:
    """A number that keeps its spelling, so that a folder named 1.10 does not become 1.1."""

    text: str

    def __str__(self) -> str:
        return self.text


class _Integer(_AsTyped, int):
    pass


class _Decimal(_AsTyped, float):
    pass


class _Loader(yaml.SafeLoader):
    # YAML 1.1 would find dates, and numbers in base 60.
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return ""


def read_entries(path: str | Path) -> list[Entry]:
    """Return every value in a file, in order. Blocks that repeat all count, as they do in ROS."""
    with _explained(f"cannot read {path}"):
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES // 1024} KiB")
        reader = _Reader()
        entries = [e for tree in yaml.compose_all(data, _Loader) for e in reader.entries(tree, ())]
    return [each for each in entries if each.keys or each.value is not None]


def read_argument(name: str, text: str) -> dict[str, Any]:
    """Return the parameters that `name:=text` sets: several, if the value is a mapping."""
    with _explained(f"cannot read {name}:={text[:60]}"):
        tree = yaml.compose(text, _Loader)
        if tree is None and not text.strip():
            return {name: ""}
        if tree is None or text[tree.end_mark.index :].strip():
            raise ValueError("YAML takes # for a comment: put the value in quotes")
        return {".".join(each.keys): each.value for each in _Reader().entries(tree, (name,))}


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, yaml.YAMLError) as error:
        problem = re.sub(r' in "<\w+ string>"', "", " ".join(str(error).split()))
        if isinstance(error, yaml.YAMLError):
            problem = f"it is not valid YAML: {problem}"
        raise RosPpoError(f"{failure}: {problem}") from None
    except RecursionError:
        raise RosPpoError(f"{failure}: it is nested more than {MOST_LEVELS} deep") from None


class _Reader:
    """Counts the values that it reads, since a few lines of aliases can expand to billions."""

    def __init__(self) -> None:
        self._values = 0

    def entries(self, node: yaml.Node, keys: tuple[str, ...], level: int = 0) -> list[Entry]:
        self._count()
        if level > MOST_LEVELS:
            raise RecursionError
        if not isinstance(node, yaml.MappingNode) or not node.value:
            is_footprint = bool(keys) and keys[-1].endswith("footprint")
            return [Entry(keys, self._value(node, is_footprint), _line(node))]
        own: list[Entry] = []
        merged: dict[str, Entry] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise ValueError(f"line {_line(key)} has a list or a mapping for a name")
            if key.value != "<<":
                own += self.entries(value, (*keys, key.value), level + 1)
                continue
            for block in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                for entry in self.entries(block, keys, level + 1):
                    merged.setdefault(".".join(entry.keys), entry)
        for entry in own:
            merged.pop(".".join(entry.keys), None)
        return [*merged.values(), *own]

    def _value(self, node: yaml.Node, may_nest: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.MappingNode):
            return None
        self._count(len(node.value))
        if may_nest:  # A shell removes the quotes from a footprint, which leaves a nested list.
            return [self._value(each) for each in node.value]
        if not all(isinstance(each, yaml.ScalarNode) for each in node.value):
            raise ValueError(f"the list on line {_line(node)} is nested: ROS takes only flat ones")
        return [_scalar(each) for each in node.value]

    def _count(self, values: int = 1) -> None:
        self._values += values
        if self._values > MOST_VALUES:
            raise ValueError(f"it stands for more than {MOST_VALUES} values")


def _scalar(node: yaml.ScalarNode) -> Any:
    """Words such as `y` and `off` stay text. A boolean parameter converts them later."""
    text, kind = node.value, node.tag.removeprefix(_CORE)
    if kind not in ("", "str", "int", "float", "bool", "null"):
        raise ValueError(f"line {_line(node)} has the tag {node.tag}, which ROS does not know")
    if node.style or kind == "str":
        return text
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    number: _Integer | _Decimal
    if _INTEGER.fullmatch(text):
        number = _Integer(text, 16 if "x" in text.lower() else 10)
        if _OCTAL.fullmatch(text) and int(text, 8) != number:
            raise ValueError(
                f"ROS reads {text} on line {_line(node)} as {int(text, 8)}: "
                f'write {int(number)} for the number, or "{text}" for the text'
            )
    elif _DECIMAL.fullmatch(text):
        number = _Decimal(text)
    else:
        return text
    number.text = text
    return number


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
