"""Loads a policy file, and matches the robot's settings to it."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.foreign import ForeignActor
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.acting.sessions import open_session
from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import RATE, SIZES, meaning_of, trained_spec
from ros_ppo.settings.navigation import ROUTE
from ros_ppo.settings.parameters import with_changes
from ros_ppo.settings.schema import DEFAULT_OBSERVATIONS
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.settings.stored import stored_parameters
from ros_ppo.spec import Spec, conflicts

_log = logging.getLogger(__name__)
_MIN_TIMEOUT_PERIODS = 1.5


def load_policy(settings: Settings) -> tuple[Actor, Settings]:
    """Return the actor in `settings.model`, and settings that give it the inputs it trained on.

    For a file from `ros-ppo export`, settings are adapted where that is safe. For any other file,
    they must already match.
    """
    if not settings.model:
        raise RosPpoError("set the parameter model to an ONNX file, as from `ros-ppo export`")
    session = _open(settings.model)
    ours = "ros_ppo.format" in session.get_modelmeta().custom_metadata_map
    actor = Actor.load(settings.model) if ours else None
    settings = for_deployment(with_changes(settings, _route_of(session, settings)))
    try:
        if settings.sees_by_colour and not (actor and actor.vision):
            raise RosPpoError("ranges has a colour camera, and the model was not trained with one")
        if actor is None:
            return ForeignActor(session, settings), settings
        return actor, _adapted(actor, settings)
    except RosPpoError as error:
        raise _mismatch(str(error)) from None


def route_parameters(settings: Settings) -> dict[str, str]:
    """Return the kind of route that `settings.model` takes, which the goal node must give it."""
    try:
        return _route_of(_open(settings.model), settings) if settings.goal.route == "auto" else {}
    except RosPpoError:
        return {}  # The policy node reports a model that cannot be loaded.


def _route_of(session: Any, settings: Settings) -> dict[str, str]:
    takes_poses = ROUTE in {each.name for each in session.get_inputs()} - set(settings.observations)
    if settings.goal.route != "auto" or takes_poses == settings.follows_poses:
        return {}
    if not takes_poses:
        _log.warning("the policy takes only routes for a small disc: pretrain one for this robot")
    return {"goal.route": "poses" if takes_poses else "bearings"}


def trained_parameters(model: str) -> dict[str, Any]:
    """Return the parameters that an exported policy was trained with. Other files have none."""
    stored = _stored_in(_open(model).get_modelmeta().custom_metadata_map)
    return stored_parameters(stored, Path(model).parent) if stored else {}


def for_deployment(settings: Settings) -> Settings:
    """Return the settings without what only a critic needs."""
    changes = _without_critic_only(settings)
    return with_changes(settings, {**changes, "team.centralized_critic": False})


def with_critic_only(deployed: Settings, original: Settings) -> Settings:
    """Restore the `critic_only` observations, and their costs, that `for_deployment` removed."""
    values = original.flat()
    return with_changes(deployed, {name: values[name] for name in _without_critic_only(original)})


def _without_critic_only(settings: Settings) -> dict[str, Any]:
    """Return changes that turn off `critic_only` observations, and the costs that read them."""
    hidden = {k: each for k, each in settings.enabled_observations.items() if each.critic_only}
    changes: dict[str, Any] = {f"observations.{name}.enabled": False for name in hidden}
    if settings.scan_observations.keys() <= hidden.keys():
        changes["shaping.near_miss"] = 0.0
    if settings.bearing_observation in hidden:
        changes["shaping.off_course"] = 0.0
    topic = settings.guard.scan.topic
    if any(each.topic == topic for each in hidden.values()):  # The guard needs its mounting.
        mounting = settings.mounting(topic)
        changes["guard.scan_yaw"] = mounting.yaw
        changes["guard.scan_upside_down"] = mounting.upside_down
        changes["guard.scan_unknown"] = "far" if settings.unknown_is_clear(topic) else "near"
    return changes


def _open(model: str) -> Any:
    try:
        return open_session(Path(model).expanduser())
    except RosPpoError as error:
        raise RosPpoError(f"cannot load the model {model}: {error}") from None


def _stored_in(metadata: Mapping[str, str]) -> dict[str, Any]:
    try:
        return dict(json.loads(metadata.get("ros_ppo.settings", "{}")))
    except (TypeError, ValueError):
        raise RosPpoError("the model's ros_ppo.settings are damaged: export it again") from None


def check_inputs(actor: Actor, spec: Spec) -> None:
    """Raise unless the observations in `spec` fit the model's inputs."""
    # The model scales its own actions, so the robot's action bounds may differ.
    sensed = Spec(observations=spec.observations, action=actor.spec.action)
    if differences := actor.spec.differences(sensed):
        raise _mismatch("; ".join(differences))


class DeployedPolicy(PolicyRunner):
    """Acts greedily, and refuses observations that do not fit the model's inputs."""

    def __init__(self, actor: Actor, settings: Settings) -> None:
        robots = len(settings.team.robots) or 1
        super().__init__(robots, robots, settings.reward)
        self.actor, self._checked = actor, False

    @property
    def in_episode(self) -> bool:
        return bool(self._lengths.any())

    def missing(self, spec: Spec) -> str | None:
        if not self._checked:
            check_inputs(self.actor, spec)
            self._checked = True
        return None


def _adapted(actor: Actor, settings: Settings) -> Settings:
    """Return the settings with the scales and the rate that the actor was trained with."""
    stored = _stored_in(actor.metadata)
    trained = (trained_spec(actor.spec, stored) if stored else actor.spec).for_actor().meaning
    settings = _with_observations(actor.spec, trained, settings)
    action = actor.spec.action
    size = len(action.commands[0]) if action.commands else action.size
    if size != len(settings.action.low):
        raise RosPpoError(f"action.low has {len(settings.action.low)} dimensions, not {size}")
    if settings.sweeps_observation and action.commands:
        # The sweeps must follow the model's own commands, as the guard will limit them.
        limited = np.clip(action.commands, settings.action.low, settings.action.high)
        choices = {"action.levels": [], "action.choices": limited.ravel().tolist()}
        settings = with_changes(settings, choices)
    given, changes = meaning_of(settings), {}
    for name, value in trained.items():
        if name.endswith(".field"):  # A field path is valid only for the same topic.
            topic = name.removesuffix("field") + "topic"
            if stored.get(topic) == settings.flat().get(topic) and given.get(name) != value:
                changes[name] = value
        elif name not in given or conflicts(value, given[name]):
            if not _can_adapt(name, value, given.get(name), settings):
                found = given.get(name, "not set")
                raise RosPpoError(f"{name} is {found}, but it was trained with {value}")
            changes[name] = value
    for name, value in changes.items():
        _log.info("%s is set to %s, which the policy was trained with", name, value)
    if settings.unknown_is_clear(settings.guard.scan.topic):  # This describes the scanner's driver.
        changes["guard.scan_unknown"] = "far"
    return with_changes(settings, changes)


def _with_observations(spec: Spec, trained: dict[str, Any], settings: Settings) -> Settings:
    """Add or drop `last_action`, which needs no sensor. The other observations must match."""
    changes: dict[str, Any] = {}
    for name, each in settings.enabled_observations.items():
        if name not in spec.observations and each.type == "last_action":
            changes[f"observations.{name}.enabled"] = False
    for name in spec.observations.keys() - settings.enabled_observations.keys():
        if trained.get(f"observations.{name}.type") == "last_action":
            changes[f"observations.{name}.type"] = "last_action"
            changes[f"observations.{name}.enabled"] = True
    settings = with_changes(settings, changes)
    wanted, given = sorted(spec.observations), list(settings.enabled_observations)
    if wanted != given:
        raise RosPpoError(f"the observations are {', '.join(given)}, not {', '.join(wanted)}")
    return settings


def _can_adapt(name: str, trained: Any, given: Any, settings: Settings) -> bool:
    if name == RATE:  # The period of a lock-step simulator and the guard's timeout stay fixed.
        in_time = settings.guard.command_timeout * trained >= _MIN_TIMEOUT_PERIODS
        return not settings.lockstep and (in_time or not settings.guarded)
    if not name.startswith("observations."):  # The guard and the base also use these.
        return False
    _, observation, leaf = name.split(".")
    if leaf in SIZES:  # If the user chose another size, the model is probably the wrong one.
        default = DEFAULT_OBSERVATIONS.get(observation, ObservationSettings())
        return bool(given == getattr(default, leaf))
    if leaf == "joints":  # The order must not change if commands use it too.
        sets_the_action = settings.action.drives_joints and not settings.action.joints
        return not given or (sorted(trained) == sorted(given) and not sets_the_action)
    return leaf != "type"


def _mismatch(problem: str) -> RosPpoError:
    return RosPpoError(f"this robot does not match the model: {problem}")
