"""A policy's file as the agent of a robot."""

from __future__ import annotations

import json
import logging
from pathlib import Path
from typing import Any

from ros_ppo.acting.actor import Actor, open_session
from ros_ppo.acting.foreign import ForeignActor
from ros_ppo.acting.runner import PolicyRunner
from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import RATE, SIZES, meaning_of, trained_spec
from ros_ppo.settings.parameters import with_changes
from ros_ppo.settings.schema import DEFAULT_OBSERVATIONS
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.spec import Spec, conflicts

_log = logging.getLogger(__name__)
_MIN_TIMEOUT_PERIODS = 1.5


def load_policy(settings: Settings) -> tuple[Actor, Settings]:
    """Return the actor in `settings.model`, and the settings that show it what it was trained on.

    One that `ros-ppo export` wrote is followed where it can be. Any other must match as it is.
    """
    if not settings.model:
        raise RosPpoError("set the parameter model to an ONNX file, as from `ros-ppo export`")
    try:
        session = open_session(Path(settings.model).expanduser())
        ours = "ros_ppo.format" in session.get_modelmeta().custom_metadata_map
        actor = Actor.load(settings.model) if ours else None
    except RosPpoError as error:
        raise RosPpoError(f"cannot load the model {settings.model}: {error}") from None
    settings = for_deployment(settings)
    try:
        if actor is None:
            return ForeignActor(session, settings), settings
        return actor, _following(actor, settings)
    except RosPpoError as error:
        raise _mismatch(str(error)) from None


def for_deployment(settings: Settings) -> Settings:
    """Return the settings without what only a critic needs."""
    hidden = [name for name, each in settings.observations.items() if each.critic_only]
    changes = {f"observations.{name}.enabled": False for name in hidden}
    return with_changes(settings, {**changes, "team.centralized_critic": False})


class DeployedPolicy(PolicyRunner):
    """Acts greedily, and refuses readings of another size than its inputs."""

    def __init__(self, actor: Actor, settings: Settings) -> None:
        robots = len(settings.team.robots) or 1
        super().__init__(robots, robots, settings.reward)
        self.actor, self._checked = actor, False

    def missing(self, spec: Spec) -> str | None:
        if not self._checked:
            # The model scales its own actions, so the node's bounds may differ.
            sensed = Spec(observations=spec.observations, action=self.actor.spec.action)
            if differences := self.actor.spec.differences(sensed):
                raise _mismatch("; ".join(differences))
            self._checked = True
        return None


def _following(actor: Actor, settings: Settings) -> Settings:
    stored = json.loads(actor.metadata.get("ros_ppo.settings", "{}"))
    trained = (trained_spec(actor.spec, stored) if stored else actor.spec).for_actor().meaning
    settings = _with_observations(actor.spec, trained, settings)
    action = actor.spec.action
    size = len(action.commands[0]) if action.commands else action.size
    if size != len(settings.action.low):
        raise RosPpoError(f"action.low has {len(settings.action.low)} dimensions, not {size}")
    given, changes = meaning_of(settings), {}
    for name, value in trained.items():
        if name.endswith(".field"):  # A path belongs to its topic's type of message.
            topic = name.removesuffix("field") + "topic"
            if stored.get(topic) == settings.flat().get(topic) and given.get(name) != value:
                changes[name] = value
        elif name not in given or conflicts(value, given[name]):
            if not _can_follow(name, value, given.get(name), settings):
                found = given.get(name, "not set")
                raise RosPpoError(f"{name} is {found}, but it was trained with {value}")
            changes[name] = value
    for name, value in changes.items():
        _log.info("%s is set to %s, which the policy was trained with", name, value)
    if settings.unknown_is_clear(settings.guard.scan.topic):  # That is about this robot's driver.
        changes["guard.scan_unknown"] = "far"
    return with_changes(settings, changes)


def _with_observations(spec: Spec, trained: dict[str, Any], settings: Settings) -> Settings:
    """Add or drop the last action, which needs no sensor. The others must be the same."""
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


def _can_follow(name: str, trained: Any, given: Any, settings: Settings) -> bool:
    if name == RATE:  # A lock-step simulator keeps its own period, and the guard its timeout.
        patient = settings.guard.command_timeout * trained >= _MIN_TIMEOUT_PERIODS
        return not settings.lockstep and (patient or not settings.guarded)
    if not name.startswith("observations."):  # The guard and the base go by these too.
        return False
    _, observation, leaf = name.split(".")
    if leaf in SIZES:  # One that the user chose suggests that this is not the model they meant.
        default = DEFAULT_OBSERVATIONS.get(observation, ObservationSettings())
        return bool(given == getattr(default, leaf))
    if leaf == "joints":  # An order that the commands go by as well must stay as it is.
        sets_the_action = settings.action.drives_joints and not settings.action.joints
        return not given or (sorted(trained) == sorted(given) and not sets_the_action)
    return leaf != "type"


def _mismatch(problem: str) -> RosPpoError:
    return RosPpoError(f"this robot does not match the model: {problem}")
