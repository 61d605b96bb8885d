"""A sensor's mounting on the base: from TF, or from the parameters if TF lacks the frame."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.frames import TransformSource, frame_name, planar
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array

_SAME_PLACE, _SAME_ANGLE = 0.05, 0.05  # Metres and radians.
_MAX_TILT = math.radians(15)


def mounting_of(
    topic: str, frame: str, settings: Settings, transforms: TransformSource | None
) -> Mounting:
    """Return the mounting of a topic's scanner. Raises if the file contradicts TF."""
    configured, matrix = settings.mounting(topic), _on_base(frame, settings, transforms)
    if matrix is None or settings.is_merged(topic):
        return configured
    if (tilt := math.acos(min(abs(matrix[2, 2]), 1.0))) > _MAX_TILT:
        raise RosPpoError(f"TF says that {frame} is tilted by {tilt:.2f} rad: a scan must be level")
    x, y, yaw = (round(each, 4) for each in planar(matrix))
    found = Mounting(x, y, yaw, bool(matrix[2, 2] < 0))
    # A parameter at its default counts as not set, so it cannot contradict TF.
    turned = abs(math.remainder(configured.yaw - yaw, math.tau)) > _SAME_ANGLE
    for name, value, on_tf, differs in (
        ("scan_yaw", configured.yaw, yaw, turned),
        ("scan_upside_down", configured.upside_down, found.upside_down, not found.upside_down),
        ("arena.scanner.ahead", configured.x, x, abs(configured.x - x) > _SAME_PLACE),
    ):
        if value and differs:
            raise RosPpoError(
                f"{name} is {value}, but TF says {on_tf} for {frame}: correct the one that is wrong"
            )
    return found


def pose_on_floor(
    frame: str, settings: Settings, transforms: TransformSource | None
) -> Array | None:
    """Return the transform from a sensor's frame to the base's, with heights from the floor.

    The floor is at `base_footprint` where TF has that frame, and otherwise at the base's origin.
    """
    if (matrix := _on_base(frame, settings, transforms)) is None or transforms is None:
        return None
    matrix, base = matrix.copy(), frame_name(settings.action.frame_id)
    with contextlib.suppress(LookupError):
        floor = "".join(base.rpartition("/")[:2]) + "base_footprint"
        matrix[2, 3] = transforms.latest(floor, frame)[0][2, 3]
    return matrix


def _on_base(frame: str, settings: Settings, transforms: TransformSource | None) -> Array | None:
    base = frame_name(settings.action.frame_id)
    matrix = transforms.on_base(base, frame) if transforms and frame not in ("", base) else None
    if matrix is not None and not np.isfinite(matrix).all():
        raise RosPpoError(f"the transform of {frame} on TF is NaN, or has no rotation")
    return matrix
