"""Where the robot is, in whichever frame is asked for, or why that is not known."""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ros_ppo.sensors.frames import FARTHEST, Frames, LostError, Pose, matrix_at, planar
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_POSES_KEPT = 64
_JUMP = 0.5  # Metres or radians between two poses, beyond which none lies between them.


class Localisation:
    def __init__(self, settings: Settings, frames: Frames, topic: str) -> None:
        self._frames, self._timeout = frames, settings.control.sensor_timeout
        self._topic = topic
        self._poses: deque[tuple[float, Pose]] = deque(maxlen=_POSES_KEPT)
        self.frame = self._base = ""
        self.trouble: str | None = None
        """Why the last message on the topic could not be used."""

    @property
    def captured(self) -> float:
        return self._poses[-1][0]

    def take(self, pose: Pose, frame: str, base: str, captured: float) -> None:
        """`base` is the robot's own frame, if the message names it."""
        self.trouble = (
            None if all(abs(each) < FARTHEST for each in pose) else "it is NaN, or far too large"
        )
        if self.trouble or frame != self.frame:
            self.forget()
        if not self.trouble:
            self.frame, self._base = frame, base
            self._poses.append((captured, pose))

    def forget(self) -> None:
        self._poses.clear()

    def pose(self, frame: str, now: float, at: float | None = None) -> Pose:
        """Return the latest pose, or the one at a time. Raises `LostError`."""
        if not self._poses or now - self.captured > self._timeout:
            old = f"the last is older than control.sensor_timeout, {self._timeout:g} s"
            why = self.trouble or (old if self._poses else "")
            raise LostError(f"a pose on {self._topic}" + f" ({why})" * bool(why))
        pose = self._poses[-1][1] if at is None else self._pose_at(at)
        return planar(self.between(frame, self.frame, now) @ matrix_at(pose))

    def _pose_at(self, time: float) -> Pose:
        """Interpolate between the two nearest poses, or extrapolate by up to one of their gaps."""
        nearest = sorted(self._poses, key=lambda each: abs(each[0] - time))[:2]
        (first_time, first), (second_time, second) = nearest[0], nearest[-1]
        change = np.subtract(second, first)
        change[2] = math.remainder(change[2], math.tau)
        if first_time == second_time or np.abs(change).max() > _JUMP:
            return first
        x, y, yaw = first + max((time - first_time) / (second_time - first_time), -1.0) * change
        return x, y, yaw

    def between(self, target: str, source: str, now: float) -> Array:
        """Return the matrix that takes points in `source` to `target`. Raises `LostError`."""
        if source and source == self._base != self.frame:
            return matrix_at(self.pose(target, now))
        return self._frames.between(target, source, now)
