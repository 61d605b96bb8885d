"""A node's command line. Its parameters are read by the rules of `ros-ppo`, not by rclpy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.files import parse_assignments
from ros_ppo.settings.layers import Layers

_FILE, _ASSIGN, _REMAP = ("--params-file",), ("-p", "--param"), ("-r", "--remap")


@dataclass
class NodeArguments:
    """`for_ros` is the command line without the parameters."""

    for_ros: list[str] = field(default_factory=list)
    _options: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def parse(cls, argv: Sequence[str]) -> NodeArguments:
        parsed, words, is_ros = cls(), iter(argv), False
        for word in words:
            is_ros = word == "--ros-args" or (is_ros and word != "--")
            if word in (*_FILE, *_ASSIGN, *_REMAP):
                value = next(words, None)
                if value is None or not is_ros:
                    raise RosPpoError(f"a node takes {word} as: --ros-args {word} {value or '...'}")
                parsed._options.append((word, value))
                parsed.for_ros += [word, value] if word in _REMAP else []
            elif not is_ros and (":=" in word or word.startswith("--")) and word != "--":
                raise RosPpoError(f"a node does not take {word}: write --ros-args -p name:=value")
            else:
                parsed.for_ros.append(word)
        return parsed

    def layers(self, default_name: str) -> tuple[Layers, str]:
        """Return the parameters on the command line, and the node's full name."""
        name = self._remapped(("__node", "__name"), default_name) or default_name
        namespace = self._remapped(("__ns",), default_name).rstrip("/")
        files = [path for option, path in self._options if option in _FILE]
        assignments = parse_assignments(self._rules(_ASSIGN, name))
        return Layers.of(files, assignments), f"{namespace}/{name}"

    def _remapped(self, keys: Sequence[str], node: str) -> str:
        rules = (rule.partition(":=") for rule in self._rules(_REMAP, node))
        return next((value for key, _, value in rules if key in keys), "")

    def _rules(self, options: Sequence[str], node: str) -> list[str]:
        """A rule may start with the name of the node that it is for."""
        rules = (text for option, text in self._options if option in options)
        return [re.sub(f"^{re.escape(node)}:(?!=)", "", rule) for rule in rules]
