"""Transforms between frames, as 4x4 matrices, and whether they are recent enough to drive by."""

from __future__ import annotations

import contextlib
import math
import re
from typing import Any, Protocol

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.stamps import StampClock, usable_within
from ros_ppo.settings import Settings
from ros_ppo.settings.robot import ActionSettings
from ros_ppo.spec import Array

Pose = tuple[float, float, float]
_JUMP = 0.15  # Metres or radians.
FARTHEST = 1e8  # Metres from a frame's origin. Map projections stay below a tenth of it.
_MAX_FRAMES = 10_000


class LostError(RosPpoError):
    """A pose or a transform is missing. The text names what to wait for."""


class TransformSource(Protocol):
    def latest(self, target: str, source: str) -> tuple[Array, float | None]:
        """Return the transform from `source` to `target`, and its stamp unless it is static.

        Raises `LookupError`, whose text says why there is none.
        """

    def on_base(self, base: str, frame: str) -> Array | None:
        """Return the transform from a sensor's frame to the base's, if TF has that frame.

        Raises `LostError` while the transform may still arrive.
        """


class TransformTree:
    """The newest transform from each frame to its parent. It replaces tf2's buffer."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Array, float | None]] = {}

    def add(self, message: Any, *, static: bool) -> None:
        """Take a `TransformStamped`."""
        child, header = frame_name(message.child_frame_id), message.header
        if child in self._links or len(self._links) < _MAX_FRAMES:
            stamp = None if static else header.stamp.sec + header.stamp.nanosec * 1e-9
            self._links[child] = frame_name(header.frame_id), matrix_of(message.transform), stamp

    def add_all(self, message: Any, *, static: bool) -> None:
        """Take a `TFMessage`."""
        for transform in message.transforms:
            self.add(transform, static=static)

    def latest(self, target: str, source: str) -> tuple[Array, float | None]:
        from_source, from_target = self._ancestors(source), self._ancestors(target)
        shared = next((frame for frame in from_source if frame in from_target), None)
        if shared is None:
            raise LookupError("nothing on TF joins them")
        (up, up_stamp), (down, down_stamp) = from_source[shared], from_target[shared]
        stamp = min(up_stamp, down_stamp)
        return np.linalg.inv(down) @ up, stamp if math.isfinite(stamp) else None

    def on_base(self, base: str, frame: str) -> Array | None:
        """If TF lacks `base`, use the frame that the sensor is fixed to, such as `r1/base_link`."""
        with contextlib.suppress(LookupError):
            return self.latest(base, frame)[0]
        above = self._ancestors(frame)
        fixed_to = [name for name, (_, stamp) in above.items() if stamp == math.inf][-1]
        bases = [name for name in above if re.search("base(_link|_footprint)?$", name)]
        if bases or fixed_to != frame and fixed_to in self._links:
            return above[bases[0] if bases else fixed_to][0]
        return None

    def _ancestors(self, frame: str) -> dict[str, tuple[Array, float]]:
        """Return the transform to each ancestor frame, with the oldest stamp in that chain."""
        matrix: Array = np.eye(4)
        oldest = math.inf
        found = {frame: (matrix, oldest)}
        while frame in self._links and self._links[frame][0] not in found:
            frame, link, stamp = self._links[frame]
            matrix, oldest = link @ matrix, oldest if stamp is None else min(oldest, stamp)
            found[frame] = matrix, oldest
        return found


class Frames:
    """Gives transforms that are recent. An empty frame name matches every frame."""

    def __init__(self, transforms: TransformSource, settings: Settings) -> None:
        self._transforms, self._timeout = transforms, settings.goal.transform_timeout
        self._control = usable_within(settings.control, self._timeout)
        self._latest: dict[tuple[str, str], tuple[StampClock, float, float]] = {}

    def between(self, target: str, source: str, now: float) -> Array:
        """Return the transform from `source` to `target`. Raises `LostError`."""
        if target == source or not (target and source):
            return np.eye(4)
        wanted = f"a transform from {source} to {target}"
        try:
            matrix, stamp = self._transforms.latest(target, source)
        except LookupError as error:
            raise LostError(f"{wanted} ({error})") from None
        if not np.isfinite(matrix).all():
            raise LostError(f"{wanted} (the one on TF is NaN, or has no rotation)")
        if stamp is not None and now - self._made_at((target, source), stamp, now) > self._timeout:
            raise LostError(f"{wanted} (the last is stale: over {self._timeout:g} s old)")
        return matrix

    def _made_at(self, frames: tuple[str, str], stamp: float, now: float) -> float:
        clock, known, made = self._latest.get(frames) or (StampClock(self._control), None, now)
        if stamp != known:
            # AMCL stamps in the future, so the stamp alone would hide that AMCL has stopped.
            made = stamp - min(clock.offset(stamp, now), 0.0)
        self._latest[frames] = clock, stamp, min(made, now)
        return min(made, now)


def static_topics(settings: Settings) -> tuple[str, str]:
    """A robot in a namespace often has its TF there, and its mountings must not be missed."""
    return f"{settings.goal.tf_topic}_static", "tf_static"


def frame_name(frame_id: str) -> str:
    return frame_id.removeprefix("/")  # As ROS 1 wrote them, and tf2 still accepts.


def matrix_of(transform: Any) -> Array:
    """Return the matrix of a `geometry_msgs/Transform`."""
    q, t = transform.rotation, transform.translation
    size = math.hypot(q.x, q.y, q.z, q.w) or math.nan
    x, y, z, w = q.x / size, q.y / size, q.z / size, q.w / size
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), t.x],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), t.y],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), t.z],
            [0, 0, 0, 1],
        ]
    )


def matrix_at(pose: Pose) -> Array:
    """Return the transform from a robot's base to the frame that its pose is given in."""
    x, y, cos, sin = *pose[:2], math.cos(pose[2]), math.sin(pose[2])
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])


def has_jumped(before: Pose, after: Pose, seconds: float, action: ActionSettings) -> bool:
    """Return whether odometry changed by far more than the base can move in that time."""
    turn = after[2] - before[2]
    turned = abs(math.remainder(turn, math.tau)) if math.isfinite(turn) else 0.0
    too_far = math.dist(before[:2], after[:2]) - 2 * seconds * action.top_speed
    return max(too_far, turned - 2 * seconds * action.top_turn_rate) > _JUMP


def set_yaw(quaternion: Any, yaw: float) -> None:
    """Write a rotation about z into a new quaternion message, of ROS or Gazebo."""
    quaternion.z, quaternion.w = math.sin(yaw / 2), math.cos(yaw / 2)


def planar(matrix: Array) -> Pose:
    return float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0])


def on_floor(matrix: Array, points: Array) -> Array:
    """Transform `[n, 2]` or `[n, 3]` points, and return their x and y."""
    return points @ matrix[:2, : points.shape[1]].T + matrix[:2, 3]
