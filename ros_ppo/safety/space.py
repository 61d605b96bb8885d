"""The limits on where one robot's base may go: its scan, and the geofence."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.robot.drives import twists_of
from ros_ppo.robot.sweep import Pose, moved
from ros_ppo.safety import reasons
from ros_ppo.safety.braking import Braking, Rules, stoppable_share, stopping_seconds
from ros_ppo.safety.odometer import Odometer
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_ROBOT = np.arange(1)
_FENCE_TESTS, _AT_ONCE = 32, 1000


class SpaceLimits:
    """A command must also be safe for a quicker base, and one that changes its speeds together."""

    def __init__(self, settings: Settings) -> None:
        self._fence, self._rules = settings.guard.geofence, Rules.of(settings)
        self._described = Odometer(settings, rates := self._rules.accelerations)
        self._others = (
            Odometer(settings, _AT_ONCE * rates),
            Odometer(settings, rates, together=True),
        )
        self._timeout = settings.control.sensor_timeout
        self._braking = Braking(settings) if settings.guard.stop_gap else None
        # numba compiles at the first call, which must not happen while the robot moves.
        if self._braking:
            self._braking.compile()
        self.on_pose((0.0, 0.0, 0.0), 0.0, 0.0)
        self.limit(np.ones(2), 0.0, operator=False)
        self.forget()

    def forget(self) -> None:
        for each in (self._described, *self._others):
            each.forget()
        self._forget_scans()

    def commanded(self, command: Array, now: float) -> None:
        for each in (self._described, *self._others):
            each.commanded(command, now)

    def on_scan(self, scan: Scan, captured: float, now: float) -> None:
        if self._braking:
            pose = np.array([self._described.pose_at(captured, now)])
            self._braking.see(_ROBOT, scan._replace(metres=scan.metres[None]), pose, captured)

    def on_pose(self, pose: Pose, captured: float, now: float) -> bool:
        """Return whether the robot is suddenly in another place."""
        for each in self._others:
            each.measured(pose, captured, now)
        if jumped := self._described.measured(pose, captured, now):
            self._forget_scans()
        return jumped

    def limit(self, command: Array, now: float, *, operator: bool) -> tuple[Array, str]:
        """Return the safe part of a command, and a reason if it cannot go that way at all."""
        (pose, velocity), reason = self._described.ahead(now), ""
        if self._fence and not (share := self._share_in_fence(pose, twists_of(command))):
            return 0 * command, reasons.GEOFENCE
        if self._fence:
            command = share * command
        if self._braking:
            states = np.array([(pose, velocity), *(each.ahead(now) for each in self._others)])
            if now - self._described.measured_at() > self._timeout:
                states[:, 0] = pose  # With no odometry, the models drift apart.
            batch = command[None], states[:, :1].copy(), states[:, 1:].copy()
            (command,), (reason,) = self._braking.limit(*batch, now, operator=operator)
        return command, str(reason)

    def _forget_scans(self) -> None:
        if self._braking:
            self._braking.forget(_ROBOT)

    def _share_in_fence(self, pose: Pose, twist: Array) -> float:
        """The base's origin must not leave the fence, nor go further out of it."""
        reaction = self._rules.least_age + self._rules.hold
        times = np.linspace(0, stopping_seconds(self._rules, twist, reaction), _FENCE_TESTS)
        places = np.array([moved(pose, twist, time)[:2] for time in times])
        outside = np.hypot(*(places - places.clip(self._fence[:2], self._fence[2:])).T)
        leaving = outside > outside[0]
        free = float(times[leaving.argmax() - 1]) if leaving.any() else math.inf
        return float(stoppable_share(self._rules, twist, reaction, free))
