"""Reads numbers from messages by attribute, so messages from rclpy and from bags both work."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array

_NOT_READINGS = ("header", "layout", "covariance")
_SLOWEST_SWEEP = 1.0  # Seconds. Some drivers write their rate in place of the time.
_NUMBER = (int, float, np.number, np.bool_)


def numbers(message: Any, path: str = "") -> Array:
    """Return the numbers at a path such as `pose.position` or `data[2]`, as a flat vector."""
    return np.array(_found(message, path), np.float32)


def number(message: Any, path: str = "") -> float:
    found = _found(message, path)
    if len(found) != 1:
        raise RosPpoError(f"expected one number, found {len(found)}: set the source's `field`")
    return found[0]


def _found(message: Any, path: str) -> list[float]:
    if hasattr(message, "radiation_type") and path in ("", "range"):
        metres = range_of(message)
        reading = [message.max_range if metres == math.inf else metres]
        # With no path the reading comes fifth, after the sensor's constants.
        others = [] if path else _flattened(message)
        return others[:4] + reading + others[5:]
    value = message
    for name, index in _parts(path):
        try:
            value = getattr(value, name) if name else value[int(index)]
        except (AttributeError, IndexError, TypeError):
            known = ", ".join(_field_names(value))
            raise RosPpoError(
                f"{type(message).__name__} has no field {path}" + (f": try {known}" * bool(known))
            ) from None
    found = _flattened(value)
    if not found:
        raise RosPpoError(f"{type(message).__name__} has no numbers in {path or 'it'}")
    return found


@functools.cache
def _parts(path: str) -> list[tuple[str, str]]:
    return re.findall(r"([^.\[\]]+)|\[(-?\d+)\]", path)


def _field_names(message: Any) -> list[str]:
    if hasattr(message, "get_fields_and_field_types"):
        return list(message.get_fields_and_field_types())
    names = getattr(message, "__dataclass_fields__", ())
    return [name for name in names if name.islower() and not name.startswith("_")]


def _flattened(value: Any) -> list[float]:
    if isinstance(value, _NUMBER):
        return [float(value)]
    if isinstance(value, str):
        return []
    if names := _field_names(value):
        value = [getattr(value, name) for name in names if name not in _NOT_READINGS]
    return [number for part in value for number in _flattened(part)]


def is_ranging(message_type: str) -> bool:
    """Return whether a type, named as by ROS, Python or a bag, is a `LaserScan` or a `Range`."""
    return message_type.endswith(("LaserScan", "Range"))


def range_of(message: Any) -> float:
    """Return a `Range` as REP 117 means it: infinity is clear, and 0 is too near to measure."""
    if message.range == -math.inf:
        return 0.0
    if not message.range > 0:
        raise RosPpoError(f"the range is unknown: it reads {message.range:g}")
    return float(message.range)


def stamp_of(message: Any) -> float | None:
    """Return the header's stamp in seconds, or None if there is none or it was left at zero."""
    header = getattr(message, "header", None)
    return (header.stamp.sec + header.stamp.nanosec * 1e-9 or None) if header else None


def sweep_seconds(message: Any) -> float:
    """Return the time from a scan's first ray, at which it is stamped, to its last."""
    if not hasattr(message, "time_increment"):
        return 0.0
    seconds = abs(message.time_increment) * (len(message.ranges) - 1) or message.scan_time
    return float(seconds) if 0 < seconds <= _SLOWEST_SWEEP else 0.0


def pose_of(message: Any) -> tuple[float, float, float]:
    """Return `(x, y, yaw)` of an `Odometry` or any kind of `Pose`."""
    pose = message
    while hasattr(pose, "pose"):
        pose = pose.pose
    if not hasattr(pose, "orientation") or not hasattr(pose, "position"):
        raise RosPpoError(f"{type(message).__name__} holds no pose")
    q = pose.orientation
    yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2)
    return pose.position.x, pose.position.y, yaw


def twist_of(message: Any) -> Array:
    """Return the forward, leftward and angular speeds in an `Odometry`."""
    return command_of(message.twist, 3)


def command_of(message: Any, size: int, wheelbase: float = 0.0) -> Array:
    """Return the command in a twist, an `AckermannDriveStamped` or a `Float64MultiArray`."""
    if hasattr(message, "drive"):
        if not wheelbase:
            raise RosPpoError("a steering angle needs robot.wheelbase")
        speed, steering = message.drive.speed, np.tan(message.drive.steering_angle)
        return np.array([speed, *[0.0] * (size - 2), speed * steering / wheelbase])
    if hasattr(message, "data"):
        return np.array(message.data, np.float64)
    twist = getattr(message, "twist", message)
    sideways = [twist.linear.y] if size == 3 else []
    return np.array([twist.linear.x, *sideways, twist.angular.z])


def limited(values: Array, limit: float) -> Array:
    """Cut a field off at its limit. NaN and infinity stay, so that a later check refuses them."""
    if not limit:
        return values
    return np.where(np.isfinite(values), values.clip(-limit, limit), values)


def odometry_observation(poses: Array, speeds: Array) -> Array:
    """Return float32 `[..., 7]`: x, y, the cosine and sine of the heading, and the speeds.

    `poses` are `[..., (x, y, yaw)]`, and `speeds` `[..., (forward, leftward, angular)]`.
    """
    yaw = poses[..., 2:]
    return np.concatenate([poses[..., :2], np.cos(yaw), np.sin(yaw), speeds], -1, dtype=np.float32)
