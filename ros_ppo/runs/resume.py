"""The settings of a run that is resumed, or that starts from another run's weights."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.settings import Settings
from ros_ppo.settings.files import read_parameters
from ros_ppo.settings.layers import Layers, Parameters, Rank
from ros_ppo.settings.network import check_weights_fit, network_parameters
from ros_ppo.settings.parameters import from_parameters, with_changes
from ros_ppo.settings.stored import stored_form, stored_settings, tuned_from

# A trained critic's values are correct only for the discount and the rewards that it learned with.
_CRITIC_DEPENDS_ON = ("ppo.gamma", "td7.gamma", "reward.", "shaping.")


def with_run(layers: Layers, node: str | None = None) -> Layers:
    """Add the settings of the run in `run_dir`, or else those inherited from `init_from`.

    Raises if the saved weights do not fit the resulting settings.
    """
    given = layers.parameters(node, Rank.FILE)
    places = from_parameters({k: given[k] for k in ("run_dir", "init_from") if k in given})
    source, parent = places.run_dir, places.init_from
    if source and (checkpoint := Checkpoints(source).newest_intact()):
        trained = stored_settings(checkpoint.record["settings"], source)
        if parent and Path(parent).resolve() != Path(trained.init_from).resolve():
            raise RosPpoError(
                f"{source} already holds a run, which init_from cannot replace: leave out "
                "init_from to resume it, or choose another run_dir"
            )
        edited = _own_file(Path(source))  # It also has `use_sim_time`.
        tuned = tuned_from(checkpoint.record, edited)
        layers = layers.add(Rank.RUN, f"the checkpoint of {source}", stored_form(trained), tuned)
        layers = layers.add(Rank.RUN, str(Path(source, "params.yaml")), edited)
    elif parent:
        source = f"init_from {parent}"
        trained = stored_settings(Checkpoints(parent).chosen()[1].record["settings"], parent)
        inherited = {k: v for k, v in trained.flat().items() if k.startswith(_CRITIC_DEPENDS_ON)}
        inherited |= network_parameters(trained, given)
        layers = layers.preset("presets/fine_tuning", Rank.RUN).add(Rank.RUN, source, inherited)
    else:
        return layers
    check_weights_fit(trained, layers.settings(node), source)
    return layers


class Changes:
    """What the user changed on resuming a run, and what was tuned while it ran."""

    def __init__(self, run_dir: Path, record: Parameters | None, settings: Settings) -> None:
        self.tuned_from: dict[str, Any] = {}
        self.by_user: list[str] = []
        if record:
            trained = stored_settings(record["settings"], run_dir)
            check_weights_fit(trained, settings, str(run_dir))
            changed = _differences(trained, settings)
            self.by_user = list(changed.values())
            tuned = tuned_from(record, _own_file(run_dir))
            self.tuned_from = {k: v for k, v in tuned.items() if k not in changed}

    def tune(self, before: Settings, after: Settings) -> list[str]:
        """Record a live change, and return a line of text for each changed parameter."""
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


def _own_file(run_dir: Path) -> dict[str, Any]:
    path = run_dir.expanduser() / "params.yaml"
    return read_parameters(path) if path.exists() else {}
