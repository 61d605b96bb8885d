"""What an arm's actions mean, which joints they move, and where those joints are."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import ObservationSettings, Source


def takes_positions(settings: Settings) -> bool:
    """Return whether a stop holds the current position, or else sends zeros. Raises if unknown."""
    action = settings.action
    if action.known_quantity != "auto":
        return action.known_quantity.startswith("position")
    raise RosPpoError(
        f"cannot tell whether zeros on {action.topic} would stop or move the joints: set "
        "action.quantity to velocity, effort, position or position_change"
    )


def commanded_joints(settings: Settings) -> ObservationSettings:
    """Return the joints that actions move, in order, and where their states are published."""
    action = settings.action
    observed = [each for each in settings.enabled_observations.values() if each.type == "joints"]
    listed = {each.joints for each in observed if len(each.joints) == len(action.low)}
    if not action.joints and len(listed) != 1:
        raise RosPpoError(
            f"to hold and limit the joints on {action.topic}, set action.joints to their names in "
            "the controller's order (or action.quantity to velocity, if that is what it takes)"
        )
    names = action.joints or listed.pop()
    sources: list[Source] = [
        action.joint_states,
        *(each for each in observed if set(names) <= set(each.joints or names)),
        action.joint_states.model_copy(update={"topic": "joint_states"}),
    ]
    source = next(each for each in sources if each.topic)
    return ObservationSettings(
        type="joints",
        joints=names,
        topic=source.topic,
        qos=source.qos,
        message_type=source.message_type,
    )


class JointPositions:
    """The last valid position of each joint. They may come in separate messages."""

    def __init__(self, settings: Settings) -> None:
        self.source = commanded_joints(settings)
        self.values = np.zeros(len(self.source.joints))
        self.forget()

    def forget(self) -> None:
        self._heard = np.full(len(self.values), -math.inf)

    def receive(self, names: Sequence[str], positions: Sequence[float], now: float) -> None:
        given = dict(zip(names, positions, strict=False))
        for index, name in enumerate(self.source.joints):
            if name in names:
                if len(names) != len(positions) or not math.isfinite(given[name]):
                    raise RosPpoError(f"the joint {name} has no finite position")
                self.values[index], self._heard[index] = given[name], now

    def age(self, now: float) -> float:
        """Return the seconds since the oldest of the joints' positions."""
        return now - float(self._heard.min()) if now >= self._heard.max() else math.inf
