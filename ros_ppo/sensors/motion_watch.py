"""Feeds one robot's tracker from the messages of its scanner and its odometry."""

from __future__ import annotations

import contextlib
import math
from collections import deque

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.robot.sweep import Pose, moved
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import pose_of, sweep_seconds, twist_of
from ros_ppo.sensors.frames import FARTHEST
from ros_ppo.sensors.scanner import ScanFeed
from ros_ppo.sensors.scans import Geometry, Scan
from ros_ppo.sensors.sweeps import sweeps
from ros_ppo.sensors.tracker import Tracker, moving
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array

_ROBOT = np.arange(1)
_POSES_KEPT = 256


class MotionWatch:
    """Call `update` often, so that what moves is already known when an episode begins."""

    def __init__(self, scans: ScanFeed, odometry: Feed, settings: Settings) -> None:
        self._scans, self.odometry, self._settings = scans, odometry, settings
        self._tracker, self._scanned = Tracker.empty(), -math.inf
        self._poses = deque[tuple[float, Pose, Array]](maxlen=_POSES_KEPT)
        # numba compiles at the first call, which must not happen while the robot moves.
        at_rest, ranges = np.zeros((1, 3)), np.ones((1, 4), np.float32)
        self._tracker.see(_ROBOT, Scan(ranges, Geometry(0, 1, 0, 0), Mounting()), at_rest, 0.0)
        sweeps(self._tracker, _ROBOT, at_rest, at_rest, 0.0, settings)
        self.forget()

    def forget(self) -> None:
        self._tracker.forget(_ROBOT)
        self._poses.clear()

    def update(self) -> None:
        """Take any new messages. `read` reports those that are not valid."""
        if self.odometry.message and self._scans.message and not self._settings.lockstep:
            with contextlib.suppress(RosPpoError):
                self._take_messages()

    def read(self) -> Array:
        """Return the `sweeps` observation. In lock-step, each call is one period later."""
        self._take_messages()
        now, pose, twist = self._poses[-1]
        return sweeps(self._tracker, _ROBOT, np.array([pose]), twist[None], now, self._settings)[0]

    def moving(self) -> Array:
        """Return `[things, (x, y, vx, vy, radius)]` in the odometry's frame."""
        now = self._poses[-1][0] if self._poses else 0.0
        things: Array = moving(self._tracker, 0, (0.0, 0.0, 0.0), now)
        return things

    def _take_messages(self) -> None:
        last, scans = self._poses[-1][0] if self._poses else 0.0, self._scans
        lockstep = self._settings.lockstep
        now = last + self._settings.period if lockstep else self.odometry.captured
        if now < last:
            self.forget()
        if not self._poses or now > last:
            self._poses.append((now, *self._motion()))
        began = now if lockstep else scans.began
        if began != self._scanned or not math.isfinite(self._tracker.times[0]):
            scan, self._scanned = scans.scan(), began
            time, pose, twist = min(self._poses, key=lambda each: abs(each[0] - began))
            poses = np.array([moved(pose, twist, began - time)])
            seconds = sweep_seconds(scans.message) * bool(scans.message.time_increment)
            turn = twist[2] * seconds / len(scan.metres)
            self._tracker.see(_ROBOT, scan._replace(metres=scan.metres[None]), poses, began, turn)

    def _motion(self) -> tuple[Pose, Array]:
        message, topic = self.odometry.message, self.odometry.source.topic
        if not hasattr(message, "child_frame_id"):
            raise RosPpoError(f"sweeps need an Odometry on {topic}, not a {type(message).__name__}")
        x, y, yaw = map(float, pose_of(message))
        if not (np.abs([x, y, yaw, *(twist := twist_of(message))]) < FARTHEST).all():
            raise RosPpoError(f"the odometry on {topic} is NaN, or far too large")
        return (x, y, yaw), twist
