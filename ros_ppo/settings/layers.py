"""The resolver of settings: ordered, named layers, in which a higher layer wins."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path
from typing import Any, NamedTuple

from ros_ppo.resources import shipped
from ros_ppo.settings.files import read_parameters
from ros_ppo.settings.parameters import from_parameters, uses_sim_time
from ros_ppo.settings.schema import Settings
from ros_ppo.settings.stored import is_stored

Parameters = Mapping[str, Any]
# The user chooses the names in these groups, so a complete file replaces them and does not merge.
_OPEN_GROUPS = ("observations.", "ranges.", "algorithm_parameters.")


class Rank(IntEnum):
    """The order of the layers. Within one rank, the layer that was added later wins."""

    PRESET = auto()  # The command's own defaults.
    RUN = auto()  # What a run or an exported policy stored.
    FILE = auto()  # The user's parameter files.
    PLACE = auto()  # What the simulator, or driving a real robot, needs.
    ARGUMENT = auto()  # `-p`, options and launch arguments.
    COMMAND = auto()  # What the command must set in order to work.


class Layer(NamedTuple):
    rank: Rank
    name: str
    source: Parameters | Path
    tuned_from: Parameters | None = None
    """Only in a resumed run: the starting value of each parameter that was tuned live."""


class Resolved(NamedTuple):
    settings: Settings
    use_sim_time: bool
    origins: Mapping[str, str]
    """For each parameter that a layer sets, the name of that layer."""


@dataclass(frozen=True)
class Layers:
    """`node` arguments are full node names. None is a process that runs with no ROS."""

    layers: tuple[Layer, ...] = ()

    @classmethod
    def of(cls, files: Iterable[str | Path] = (), arguments: Parameters | None = None) -> Layers:
        """Return the layers that a user gave."""
        given = [Layer(Rank.FILE, str(path), Path(path)) for path in files]
        return cls((*given, Layer(Rank.ARGUMENT, "argument", arguments or {})))

    def add(
        self, rank: Rank, name: str, source: Parameters | Path, tuned_from: Parameters | None = None
    ) -> Layers:
        return Layers((*self.layers, Layer(rank, name, source, tuned_from)))

    def preset(self, name: str, rank: Rank = Rank.PRESET) -> Layers:
        """Add the shipped file `config/NAME.yaml`."""
        return self.add(rank, f"config/{name}.yaml", shipped(f"config/{name}.yaml"))

    def fixed(self, parameters: Parameters) -> Layers:
        return self.add(Rank.COMMAND, "set by the command", parameters)

    @property
    def resumes(self) -> bool:
        return any(layer.tuned_from is not None for layer in self.layers)

    def parameters(self, node: str | None = None, lowest: Rank = Rank.PRESET) -> dict[str, Any]:
        """Return what the layers of rank `lowest` and above set, without validation."""
        merged = self._merge(node).items()
        return {name: value for name, (value, layer) in merged if layer.rank >= lowest}

    def resolve(self, node: str | None = None) -> Resolved:
        merged = self._merge(node)
        values = {name: value for name, (value, _) in merged.items()}
        origins = {name: layer.name for name, (_, layer) in merged.items()}
        return Resolved(from_parameters(values), uses_sim_time(values), origins)

    def settings(self, node: str | None = None) -> Settings:
        return self.resolve(node).settings

    def _merge(self, node: str | None) -> dict[str, tuple[Any, Layer]]:
        merged: dict[str, tuple[Any, Layer]] = {}
        tuned_from: Parameters = {}
        for layer in sorted(self.layers, key=lambda each: each.rank):
            source = layer.source
            values = read_parameters(source, node) if isinstance(source, Path) else source
            if is_stored(values):
                merged = {
                    name: entry
                    for name, entry in merged.items()
                    if entry[1].rank >= Rank.FILE or not name.startswith(_OPEN_GROUPS)
                }
            for name, value in values.items():
                # Giving the starting value again, as the same command does, keeps the tuned one.
                if not _is_same_number(value, tuned_from.get(name)):
                    merged[name] = value, layer
            tuned_from = layer.tuned_from or tuned_from
        return merged


def load_settings(path: str | Path | None = None, overrides: Parameters | None = None) -> Settings:
    """Return the defaults, changed by a parameter file and then by `{"ppo.gamma": 0.9}`."""
    return Layers.of([path] if path else [], overrides).settings()


def _is_same_number(value: Any, number: float | None) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return number is not None and float(value) == number
    return False
