"""The settings that trained weights depend on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.meaning import meaning_of
from ros_ppo.settings.schema import Settings

# Every other parameter of `policy` shapes the networks.
_TRAINING_ONLY = ("policy.initial_std", "policy.noise_correlation", "policy.hints")
# These belong to a topic, so a new run does not inherit them if the user names another topic.
_WIRING = ("topic", "field", "message_type", "qos", "joints", "scan_yaw", "scan_upside_down")


def network_parameters(trained: Settings, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that a new run inherits with the weights. `given` are the user's."""
    parameters = _networks(trained)
    parameters |= {f"algorithm_parameters.{k}": v for k, v in trained.algorithm_parameters.items()}
    for name, observation in trained.observations.items():
        if observation.hint:
            continue
        prefix = f"observations.{name}."
        rewired = given.get(f"{prefix}topic", observation.topic) != observation.topic
        for key, value in observation.model_dump(mode="json").items():
            if key not in _WIRING or (not rewired and not key.startswith("scan_")):
                parameters[prefix + key] = value
    return parameters


def check_weights_fit(trained: Settings, wanted: Settings, source: str) -> None:
    """Refuse a change after which the weights would not load, or would mean something else."""
    before, after = _depended_on(trained), _depended_on(wanted)
    conflicts = [
        f"{name} is {after[name]}, not {value}"
        for name, value in before.items()
        if _class_name(after.get(name, value)) != _class_name(value)
    ]
    if conflicts:
        raise RosPpoError(
            f"the weights of {source} cannot take these settings: {'; '.join(conflicts)}. "
            "Leave them out, or train a new run"
        )


def _networks(settings: Settings) -> dict[str, Any]:
    own = ("algorithm", f"{settings.algorithm}.hidden_size", "team.centralized_critic")
    return {
        name: value
        for name, value in settings.flat().items()
        if name in own or (name.startswith("policy.") and name not in _TRAINING_ONLY)
    }


def _depended_on(settings: Settings) -> dict[str, Any]:
    parameters = _networks(settings)
    parameters["policy.memory"] = settings.policy.memory_kind(has_camera=settings.has_camera)
    if parameters["policy.memory"] == "none":
        del parameters["policy.memory_size"], parameters["policy.remember_action"]
    if not settings.team.robots:
        del parameters["team.centralized_critic"]
    for name, value in meaning_of(settings).items():
        # Another robot may have the same numbers elsewhere in its messages.
        if name.startswith("observations.") and not name.endswith(".field"):
            parameters[name] = value
    for name, observation in settings.enabled_observations.items():
        parameters[f"observations.{name}.encoder"] = observation.encoder
        parameters[f"observations.{name}.clearances"] = observation.clearances
    return parameters


def _class_name(value: Any) -> Any:
    """The file that holds a user's class may have moved."""
    return value.rpartition(":")[2] if isinstance(value, str) else value
