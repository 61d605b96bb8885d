"""The parameters that define what a policy's inputs and outputs mean, beyond their shapes.

Topics and a scanner's mounting are left out: they differ between robots that share a policy.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ros_ppo.settings.schema import Settings
from ros_ppo.settings.sensors import SWEEP_FEATURES, ObservationSettings
from ros_ppo.settings.stored import stored_settings
from ros_ppo.spec import Array, ObservationSpec, Spec

RATE = "control.rate_hz"
SIZES = ("width", "height", "grayscale", "beams", "frames")
_BY_TYPE = {
    "image": ("width", "height", "grayscale"),
    "depth": ("width", "height", "max_range", "unknown"),
    "scan": ("beams", "max_range", "field_of_view", "sectors_by", "unknown"),
    "joints": ("joints",),
    "field": ("field", "limit"),
}


def meaning_of(settings: Settings) -> dict[str, Any]:
    """Return those parameters by name, as `Spec.meaning` holds them. Empty ones are left out."""
    action = settings.action
    meaning: dict[str, Any] = {RATE: settings.control.rate_hz}
    meaning["action.type"] = "joints" if action.drives_joints else "twist"
    if action.drives_joints:
        meaning["action.quantity"] = action.known_quantity
        # With none named, the joints that are moved are those that an observation lists.
        listed = [each.joints for each in settings.enabled_observations.values()]
        moved = action.joints or next((j for j in listed if len(j) == len(action.low)), ())
        meaning["action.joints"] = list(moved)
    for name, each in settings.enabled_observations.items():
        own = each.model_dump(mode="json")
        for leaf in ("type", "frames", *_BY_TYPE.get(each.type, ())):
            meaning[f"observations.{name}.{leaf}"] = own[leaf]
    return {name: value for name, value in meaning.items() if value not in ("", [], "auto")}


def known_shape(each: ObservationSettings, settings: Settings) -> tuple[int | None, ...]:
    """Return an observation's shape, with None for a size that only a message shows."""
    if each.type in ("image", "depth"):
        channels = 3 if each.type == "image" and not each.grayscale else 1
        return each.height, each.width, channels * each.frames
    sizes = {"scan": each.beams, "odometry": 7, "last_action": len(settings.action.low)}
    sizes["sweeps"] = SWEEP_FEATURES * len(settings.action.commands)
    if (each.topic, each.field) == (settings.distance.topic, settings.distance.field):
        sizes["field"] = 1
    size = sizes.get(each.type)
    return (size and size * each.frames,)


def spec_of(observation: Array, each: ObservationSettings) -> ObservationSpec:
    """Return the spec of one robot's observation, with its frames stacked."""
    form = {"shape": observation.shape, "dtype": str(observation.dtype)}
    return ObservationSpec.model_validate(form | each.model_dump(include={"frames", "critic_only"}))


def described(spec: Spec, settings: Settings) -> Spec:
    """Return the spec with its `meaning` from the settings, if they have its observations."""
    if not spec.actor_observations.keys() <= settings.enabled_observations.keys():
        return spec.model_copy(update={"meaning": {}})
    return spec.model_copy(update={"meaning": meaning_of(settings)})


def trained_spec(spec: Spec, stored: Mapping[str, Any]) -> Spec:
    """Return a stored spec. If it has no `meaning`, derive that from the stored settings."""
    return spec if spec.meaning else described(spec, stored_settings(stored))


def transferable(spec: Spec) -> Spec:
    """Return the spec without the rate and the fields, which `init_from` allows to change."""
    kept = {k: v for k, v in spec.meaning.items() if k != RATE and not k.endswith(".field")}
    return spec.model_copy(update={"meaning": kept})
