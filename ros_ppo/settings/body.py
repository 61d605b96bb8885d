"""Parameters of the robot's body and drive."""

from __future__ import annotations

import functools
from typing import Annotated, Literal

import numpy as np
import yaml
from pydantic import Field, field_validator, model_validator

from ros_ppo.settings.group import Group, NonNegative, Positive
from ros_ppo.spec import Array

_LARGEST = 10.0  # Metres from the base's origin.
_MOST_CORNERS = 256
_ROUNDING = 0.002  # Metres by which a typed corner may lie outside a convex outline.


class RobotSettings(Group):
    """The mobile base. The guard, collisions, routes, networks and both simulators read it."""

    radius: Annotated[Positive, Field(le=_LARGEST)] = 0.12
    """Of a round body, in metres."""
    footprint: Annotated[str, Field(max_length=20_000)] = ""
    """A convex outline in the base's frame, as in Nav2: `"[[x, y], ...]"`. It replaces `radius`."""
    height: Annotated[Positive, Field(le=_LARGEST)] = 0.5
    """Metres from the floor to its top, or to its highest sensor. It passes under the rest."""
    drive: Literal["auto", "differential", "omni", "ackermann"] = "auto"
    """`auto` is `omni` for an action with three dimensions, and `differential` for two."""
    min_turning_radius: NonNegative = 0.0
    """Metres, for `ackermann`, at the base's origin: the middle of the rear axle."""
    wheelbase: Annotated[NonNegative, Field(le=_LARGEST)] = 0.0
    """Metres between a car's axles. `action.type: ackermann` needs it for the steering angle."""
    max_acceleration: tuple[Positive, Positive] | tuple[()] = ()
    """`[m/s², rad/s²]`, braking too. Empty is no limit in simulators, and 1 and 3 in the guard."""

    @property
    def steers(self) -> bool:
        """Whether it is a car whose steering angle can be worked out."""
        return bool(self.min_turning_radius and self.wheelbase)

    @field_validator("footprint", mode="before")
    @classmethod
    def _as_text(cls, footprint: object) -> object:
        return str(footprint) if isinstance(footprint, list | tuple) else footprint or ""

    @field_validator("footprint")
    @classmethod
    def _check_footprint(cls, footprint: str) -> str:
        corners_of(footprint)
        return footprint

    @model_validator(mode="after")
    def _check(self) -> RobotSettings:
        if (self.drive == "ackermann") != bool(self.min_turning_radius):
            raise ValueError("drive ackermann and a min_turning_radius above 0 need each other")
        return self


@functools.lru_cache(maxsize=16)
def corners_of(footprint: str) -> Array:
    """Return a footprint's `[corners, 2]`, anticlockwise. An empty footprint has none."""
    try:
        corners = np.array(yaml.load(footprint, _NoAliases) or np.zeros((0, 2)), float)
    except (yaml.YAMLError, TypeError, ValueError, RecursionError):
        raise ValueError('write it as "[[x, y], [x, y], ...]", in metres') from None
    if not corners.size:
        return np.zeros((0, 2))
    if corners.shape[1:] != (2,) or not 3 <= len(corners) <= _MOST_CORNERS:
        raise ValueError(f'it needs 3 to {_MOST_CORNERS} corners, as "[[x, y], [x, y], ...]"')
    if not (np.abs(corners) <= _LARGEST).all():
        raise ValueError(f"each corner must be within {_LARGEST:g} m of the base's origin")
    points = corners @ (1, 1j)
    points = points[points != np.roll(points, 1)]  # The first corner is often repeated at the end.
    area = (points.conj() * np.roll(points, -1)).imag.sum() / 2
    points = points if area > 0 else points[::-1]
    sides = np.roll(points, -1) - points
    inwards = ((np.append(points, 0)[:, None] - points) * abs(sides) / sides).imag
    if abs(area) < _ROUNDING**2 or inwards[:-1].min() < -_ROUNDING:
        raise ValueError("it must be convex: list the outermost corners, in order round the body")
    if inwards[-1].min() < 0:
        raise ValueError("it must contain the base's origin, (0, 0)")
    return np.column_stack([points.real, points.imag])


class _NoAliases(yaml.BaseLoader):
    def fetch_alias(self) -> None:
        raise yaml.YAMLError  # A few aliases can stand for billions of values.
