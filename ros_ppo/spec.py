"""The shapes and bounds of observations and actions."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

__all__ = ["ActionSpec", "ObservationSpec", "Spec"]

Array = NDArray[Any]
Arrays = dict[str, Array]
_Value = TypeVar("_Value")
MODEL_FORMAT = "1"
"""The version of an exported policy, in its metadata as `ros_ppo.format`."""
HINT = "hint:"
"""The prefix of each hint's name among a collector's observations. See `settings.hints`."""


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ObservationSpec(_Frozen):
    """A vector `[size]` or an image `[height, width, channels]`.

    `frames` readings are stacked along the last axis, oldest first, and `shape` includes them.
    """

    shape: tuple[PositiveInt] | tuple[PositiveInt, PositiveInt, PositiveInt]
    dtype: Literal["uint8", "float32"] = "float32"
    frames: PositiveInt = 1
    critic_only: bool = False

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    def viewable(self, image: Array) -> Array:
        """Return the newest frame of such an image as RGB bytes."""
        frame = image[..., -(self.shape[-1] // self.frames) :]
        if self.dtype != "uint8":
            frame = (np.clip(frame, 0, 1) * 255).astype(np.uint8)
        return np.array(frame if frame.shape[-1] == 3 else frame[..., :1].repeat(3, -1))


class ActionSpec(_Frozen):
    """Continuous, between `low` and `high`; or (multi-)discrete, with `choices` in each dimension.

    Policies and buffers hold continuous actions in [-1, 1]. `commands` gives what each choice of a
    discrete action sends to the robot.
    """

    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    choices: tuple[PositiveInt, ...] = ()
    commands: tuple[tuple[float, ...], ...] = ()
    masked: bool = False

    @model_validator(mode="after")
    def _check(self) -> ActionSpec:
        if bool(self.choices) == bool(self.low) or len(self.low) != len(self.high):
            raise ValueError("an action needs either `low` and `high` of one length, or `choices`")
        for index, (low, high) in enumerate(zip(self.low, self.high, strict=True)):
            if low >= high:
                raise ValueError(f"action dimension {index}: low {low} must be below high {high}")
        return self

    @property
    def discrete(self) -> bool:
        return bool(self.choices)

    @property
    def size(self) -> int:
        return len(self.choices or self.low)

    def to_command(self, action: Array) -> Array:
        """Return what the robot receives for a policy's `[..., size]` action."""
        if self.discrete:
            return np.array(self.commands)[action[..., 0]] if self.commands else action
        low, high, middle, reach = _bounds(self.low, self.high)
        return np.minimum(np.maximum(middle + action * reach, low), high)

    def from_command(self, command: Array) -> Array:
        """Return the action nearest to a `[..., size]` command."""
        if self.commands:
            distances = np.square(command[..., None, :] - np.array(self.commands)).sum(-1)
            return distances.argmin(-1)[..., None]
        if self.discrete:
            return command
        low, high = np.array(self.low), np.array(self.high)
        return np.clip(2 * (command - low) / (high - low) - 1, -1, 1).astype(np.float32)


@functools.cache
def _bounds(low: tuple[float, ...], high: tuple[float, ...]) -> tuple[Array, ...]:
    return np.array(low), np.array(high), np.add(high, low) / 2, np.subtract(high, low) / 2


def under(prefix: str, named: Mapping[str, _Value]) -> dict[str, _Value]:
    """Return the entries whose names begin with `prefix`, by the rest of their names."""
    return {k.removeprefix(prefix): v for k, v in named.items() if k.startswith(prefix)}


class Spec(_Frozen):
    """What a policy sees and does. A team has several `agents`, which share it.

    `meaning` has the parameters that define the observations' scales and order, if known.
    """

    observations: dict[str, ObservationSpec]
    action: ActionSpec
    agents: PositiveInt = 1
    meaning: dict[str, bool | int | float | str | list[str]] = {}

    @property
    def actor_observations(self) -> dict[str, ObservationSpec]:
        return {key: each for key, each in self.observations.items() if not each.critic_only}

    @property
    def has_images(self) -> bool:
        return any(each.is_image for each in self.observations.values())

    @property
    def first_camera(self) -> str | None:
        return next((key for key, each in self.actor_observations.items() if each.is_image), None)

    def for_actor(self) -> Spec:
        """Return what one deployed robot needs: no team, and no critic-only observation."""
        seen = self.actor_observations
        meaning = {
            name: value
            for name, value in self.meaning.items()
            if not name.startswith("observations.") or name.split(".")[1] in seen
        }
        return Spec(observations=seen, action=self.action, meaning=meaning)

    def differences(self, other: Spec) -> list[str]:
        """Return a line of text for each way in which `other` differs from this spec."""
        expected, found = (each.model_dump(exclude={"meaning"}) for each in (self, other))
        return _differences(expected, found, "") + [
            f"{name} is {other.meaning[name]}, not {value}"
            for name, value in self.meaning.items()
            if conflicts(value, other.meaning.get(name, value))
        ]


def conflicts(one: Any, other: Any) -> bool:
    """Return whether two values of a parameter in `Spec.meaning` mean different things."""
    if isinstance(one, list) and isinstance(other, list):
        # Joints with no name in common are those of another robot of the fleet.
        return one != other and (len(one) != len(other) or not set(one).isdisjoint(other))
    if isinstance(one, float) and isinstance(other, float):  # 6.283 is a full circle.
        return not math.isclose(one, other, rel_tol=1e-3)
    return bool(one != other)


def _differences(expected: Mapping[str, Any], found: Mapping[str, Any], prefix: str) -> list[str]:
    lines = []
    for key in sorted({*expected, *found}):
        if key not in found:
            lines.append(f"{prefix}{key} is missing")
        elif key not in expected:
            lines.append(f"{prefix}{key} is not expected")
        elif isinstance(expected[key], dict):
            lines += _differences(expected[key], found[key], f"{prefix}{key}.")
        elif expected[key] != found[key]:
            lines.append(f"{prefix}{key} is {found[key]}, not {expected[key]}")
    return lines
