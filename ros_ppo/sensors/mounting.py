"""Where a scanner sits on the base: TF decides, and the parameter file if TF lacks the frame."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.frames import TransformSource, frame_name, planar
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import Mounting

_SAME_PLACE, _SAME_ANGLE = 0.05, 0.05  # Metres and radians.
_MOST_TILT = math.radians(15)


def mounting_of(
    topic: str, frame: str, settings: Settings, transforms: TransformSource | None
) -> Mounting:
    """Return the mounting of a topic's scanner. Raises if the file contradicts TF."""
    typed, base = settings.mounting(topic), frame_name(settings.action.frame_id)
    known = transforms is not None and frame not in ("", base)
    matrix = transforms.on_base(base, frame) if transforms and known else None
    if matrix is None:
        return typed
    if not np.isfinite(matrix).all():
        raise RosPpoError(f"the transform of {frame} on TF is NaN, or has no rotation")
    if (tilt := math.acos(min(abs(matrix[2, 2]), 1.0))) > _MOST_TILT:
        raise RosPpoError(f"TF says that {frame} is tilted by {tilt:.2f} rad: a scan must be level")
    x, y, yaw = (round(each, 4) for each in planar(matrix))
    found = Mounting(x, y, yaw, bool(matrix[2, 2] < 0))
    # A parameter at its default says nothing, so it cannot contradict.
    turned = abs(math.remainder(typed.yaw - yaw, math.tau)) > _SAME_ANGLE
    for name, value, on_tf, differs in (
        ("scan_yaw", typed.yaw, yaw, turned),
        ("scan_upside_down", typed.upside_down, found.upside_down, not found.upside_down),
        ("arena.scanner.ahead", typed.x, x, abs(typed.x - x) > _SAME_PLACE),
    ):
        if value and differs:
            raise RosPpoError(
                f"{name} is {value}, but TF says {on_tf} for {frame}: correct the one that is wrong"
            )
    return found
