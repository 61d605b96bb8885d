"""The settings of a run that is resumed, or that starts from another run's weights."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.settings import Settings
from ros_ppo.settings.files import read_parameters
from ros_ppo.settings.network import check_weights_fit, network_parameters
from ros_ppo.settings.parameters import TUNABLE, from_parameters, with_changes
from ros_ppo.settings.stored import is_stored, stored_settings

Parameters = Mapping[str, Any]
# Steps that suit a blank network would throw a trained one off what it knows.
_GENTLE = {"ppo.learning_rate": 1e-4, "ppo.target_kl": 0.01, "td7.learning_rate": 1e-4}
# The critic's values are wrong under any others.
_VALUED_BY = ("ppo.gamma", "td7.gamma", "reward.", "shaping.")


@dataclass(frozen=True)
class Basis:
    """What a run's settings are where the user gives none."""

    defaults: Parameters = field(default_factory=dict)
    # What each parameter that was tuned live had been. Giving that again does not undo the tuning.
    tuned_from: Parameters = field(default_factory=dict)
    resumes: bool = False

    def under(self, given: Parameters) -> dict[str, Any]:
        """Return the parameters that result, given the user's."""
        beneath = self.defaults
        if is_stored(given):  # It is whole, and has exactly its own observations.
            beneath = {k: v for k, v in beneath.items() if not k.startswith("observations.")}
        return {**beneath, **{k: v for k, v in given.items() if not self._repeats(k, v)}}

    def _repeats(self, name: str, value: Any) -> bool:
        if name in self.tuned_from:
            with contextlib.suppress(TypeError, ValueError):
                return bool(float(value) == self.tuned_from[name])
        return False


def run_settings(given: Parameters, defaults: Parameters | None = None) -> Settings:
    """Return the settings to train with. `given` are the user's, and `defaults` the command's."""
    return from_parameters(run_basis(given, defaults or {}).under(given))


def run_basis(given: Parameters, defaults: Parameters) -> Basis:
    """Find what lies under the user's parameters, and refuse what saved weights cannot take.

    For a run that is resumed, that is its own settings. For a new one it is `defaults`, changed
    by the networks and observations of any run in `init_from`, and by gentle steps.
    """
    places = from_parameters({k: given[k] for k in ("run_dir", "init_from") if k in given})
    if places.run_dir and (checkpoint := Checkpoints(places.run_dir).newest_intact()):
        trained = stored_settings(checkpoint.record["settings"])
        basis, source = _resumed(Path(places.run_dir), checkpoint.record), places.run_dir
        if places.init_from and Path(places.init_from) != Path(trained.init_from):
            raise RosPpoError(
                f"{source} already holds a run, which init_from cannot replace: leave out "
                "init_from to resume it, or choose another run_dir"
            )
    elif places.init_from:
        trained = stored_settings(Checkpoints(places.init_from).chosen()[1].record["settings"])
        basis = Basis({**defaults, **_fine_tuning(trained), **network_parameters(trained, given)})
        source = f"init_from {places.init_from}"
    else:
        return Basis(defaults)
    check_weights_fit(trained, from_parameters(basis.under(given)), source)
    return basis


def _fine_tuning(trained: Settings) -> dict[str, Any]:
    return {k: v for k, v in trained.flat().items() if k.startswith(_VALUED_BY)} | _GENTLE


class Changes:
    """What the user changed on resuming a run, and what was tuned while it ran."""

    def __init__(self, run_dir: Path, record: Parameters | None, settings: Settings) -> None:
        self.tuned_from: dict[str, Any] = {}
        self.by_user: list[str] = []
        if record:
            trained = stored_settings(record["settings"])
            check_weights_fit(trained, settings, str(run_dir))
            changed = _differences(trained, settings)
            self.by_user = list(changed.values())
            self.tuned_from = {
                k: v for k, v in _tuned_from(run_dir, record).items() if k not in changed
            }

    def tune(self, before: Settings, after: Settings) -> list[str]:
        """Note a live change, and return it in words."""
        changed, values = _differences(before, after), before.flat()
        for name in changed:
            self.tuned_from.setdefault(name, values[name])
        return list(changed.values())

    def untuned(self, settings: Settings) -> Settings:
        return with_changes(settings, self.tuned_from)


def _differences(before: Settings, after: Settings) -> dict[str, str]:
    old = before.flat()
    return {
        name: f"{name} changed from {old[name]} to {value}"
        for name, value in after.flat().items()
        if name != "run_dir" and old.get(name, value) != value
    }


def _tuned_from(run_dir: Path, record: Parameters) -> dict[str, Any]:
    """Return the starting value of each parameter that was since tuned live."""
    if "tuned_from" in record:
        return dict(record["tuned_from"])
    # Version 0.1 did not record them, but its `params.yaml` has the starting values.
    started, last = _own_file(run_dir), record["settings"]
    return {
        name: started[name] for name in TUNABLE if started.get(name) not in (None, last.get(name))
    }


def _resumed(run_dir: Path, record: Parameters) -> Basis:
    saved = Basis(stored_settings(record["settings"]).flat(), _tuned_from(run_dir, record))
    # The file has `use_sim_time`, and whatever the user has edited in it.
    return Basis(saved.under(_own_file(run_dir)), saved.tuned_from, resumes=True)


def _own_file(run_dir: Path) -> dict[str, Any]:
    path = run_dir.expanduser() / "params.yaml"
    return read_parameters(path) if path.exists() else {}
