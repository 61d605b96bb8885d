"""Decides what the base may do. It is given the time, and knows nothing of ROS."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.safety import reasons
from ros_ppo.safety.motion import NO_COMMAND, Positions, motion_for
from ros_ppo.safety.reasons import Applied
from ros_ppo.safety.space import SpaceLimits
from ros_ppo.sensors.frames import FARTHEST
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_MIN_TIMEOUT_PERIODS = 1.5
_RECHARGED = 1.25
_FULLEST_SHARE = 1.5  # A charge above this is in percent.


class Guard:
    """Pass each input to an `on_...` method, call `decide`, and report the result to `sent`.

    An `on_...` method raises `RosPpoError` for an invalid reading. Report that to `on_fault`.
    """

    def __init__(self, settings: Settings) -> None:
        self._rules, self._settings = settings.guard, settings
        if self._rules.command_timeout < _MIN_TIMEOUT_PERIODS * settings.period:
            raise RosPpoError(
                f"guard.command_timeout is {self._rules.command_timeout} s, too short for "
                f"control.rate_hz {settings.control.rate_hz}: set it to "
                f"{2 * settings.period:.3g} s or more"
            )
        in_space = self._rules.stop_gap or self._rules.geofence
        if settings.action.drives_joints and in_space:
            raise RosPpoError("guard.stop_gap and guard.geofence need a twist, not joints")
        self._space = SpaceLimits(settings) if in_space else None
        self.motion = motion_for(settings)
        self.estop = self._battery_low = False
        self.armed = not self._rules.start_disarmed
        self.missing_base: str | None = None
        self._faults: dict[str, str] = {}
        self._min_battery, self._speed_limit = self._rules.min_battery, math.inf
        self._last = Applied(NO_COMMAND, "")
        self.forget()

    def forget(self) -> None:
        """Drop every time noted so far, as when the clock has jumped or stopped."""
        self._heard = dict.fromkeys(
            ("command", "teleop", "heartbeat", "scan", "pose", "battery"), -math.inf
        )
        self._sent_at = -math.inf
        self.motion.forget()
        if self._space:
            self._space.forget()

    def drop_queued(self) -> None:
        """Drop the inputs that go stale quickly, since they may have waited in a queue."""
        self._heard |= dict.fromkeys(self._heard.keys() - {"battery"}, -math.inf)

    def on_command(self, command: Array, now: float) -> None:
        """Take the policy's command. An empty one asks for a stop."""
        self._command, self._heard["command"] = command, now if command.size else -math.inf

    def on_teleop(self, command: Array, now: float) -> None:
        self._teleop, self._heard["teleop"] = command, now

    def on_heartbeat(self, now: float) -> None:
        self._heard["heartbeat"] = now

    def on_scan(self, scan: Scan, captured: float, now: float) -> None:
        assert self._space is not None
        self._space.on_scan(scan, captured, now)
        self._heard["scan"] = now
        self._clear_faults("scan_blind", "scan_stale")

    def on_pose(self, pose: tuple[float, float, float], captured: float, now: float) -> bool:
        """Return whether the robot is suddenly in another place."""
        if not all(abs(each) < FARTHEST for each in pose):
            raise RosPpoError("the pose is NaN, or far too large")
        assert self._space is not None
        self._heard["pose"] = now
        self._clear_faults("pose_stale")
        return self._space.on_pose(pose, captured, now)

    def on_battery(self, charge: float, now: float) -> None:
        if not 0 <= charge < math.inf:
            raise RosPpoError(f"the percentage is {charge}")
        if charge > _FULLEST_SHARE and self._rules.min_battery < 1:
            self._min_battery = 100 * self._rules.min_battery
        needed = self._min_battery * (_RECHARGED if self._battery_low else 1)
        self._battery_low, self._heard["battery"] = charge < needed, now
        self._clear_faults("battery")

    def on_speed_limit(self, limit: float, *, percentage: bool) -> None:
        """As in Nav2, 0 lifts the limit. One that is negative or NaN holds the robot still."""
        metres = limit * self._settings.action.top_speed / 100 if percentage else limit
        self._speed_limit = math.inf if limit == 0 else metres if metres > 0 else 0.0

    def on_joints(self, names: Sequence[str], positions: Sequence[float], now: float) -> None:
        assert self.motion.joints is not None
        self.motion.joints.receive(names, positions, now)
        self._clear_faults("joints_stale")

    def on_fault(self, hold: str, cause: str) -> None:
        """Hold the robot, for that one of `reasons.HOLDS`, until the input is valid again."""
        self._faults[hold] = cause

    def sent(self, applied: Applied, now: float) -> None:
        if self._space:
            self._space.commanded(applied.command, now)
        self._last, self._sent_at = applied, now
        self.motion.sent(None if applied.stops else applied.command, now)

    def seconds_to_timeout(self, now: float) -> float:
        left = self._heard["command"] + self._rules.command_timeout - now
        return left if left >= 0 else math.inf

    def decide(self, now: float) -> Applied:
        if now < max(self._sent_at, *self._heard.values()):
            self.forget()
        taken_over = now - self._heard["teleop"] <= self._rules.teleop_timeout
        if hold := self._hold(now, taken_over):
            # What was asked before a stop must not come back to life after it.
            self._heard["command"] = self._heard["teleop"] = -math.inf
            return self._stop(hold, now)
        if not taken_over and now - self._heard["command"] > self._rules.command_timeout:
            return self._stop(reasons.SILENT, now)
        wanted = self._teleop if taken_over else self._command
        if wanted.shape != (len(self._settings.action.low),) or not np.isfinite(wanted).all():
            return self._stop(reasons.INVALID, now)

        command = self.motion.ramped(self.motion.bounded(wanted, operator=taken_over), now)
        if not taken_over and (speed := math.hypot(*command[:-1])) > self._speed_limit:
            command = command * self._speed_limit / speed  # It keeps to the same arc.
        if self._space:
            command, blocked = self._space.limit(command, now, operator=taken_over)
            if blocked:
                return self._stop(reasons.TELEOP if taken_over else blocked, now)
        if taken_over:
            return Applied(command, reasons.TELEOP)
        return Applied(
            command, reasons.AS_ASKED if np.allclose(command, wanted) else reasons.LIMITED
        )

    def last_stop(self, now: float) -> Applied:
        """Return what to send as the guard ends."""
        return self._stop(self._last.reason if self._last.stops else reasons.SILENT, now)

    def _clear_faults(self, *holds: str) -> None:
        for hold in holds:
            self._faults.pop(hold, None)

    def _stop(self, reason: str, now: float) -> Applied:
        # If the hold command were repeated, the arm would sag, and a reset could not move it.
        # An operator's new stop repeats it, since something else may be moving the arm.
        held = isinstance(self.motion, Positions) and self.motion.held
        holding = held and (self._last.reason == reason or reason not in reasons.OPERATORS_STOPS)
        cause = self._faults.get(reason, "")
        if reason == "scan_blind" and not cause:
            cause = f"{self._rules.scan.topic}: the scanner is blind in the direction of travel"
        elif reason == "no_base":
            cause = f"it needs {self.missing_base}"
        return Applied(NO_COMMAND if holding else self.motion.stop(now), reason, cause, stops=True)

    def _hold(self, now: float, taken_over: bool) -> str | None:
        rules, timeout = self._rules, self._settings.control.sensor_timeout
        faults, joints = self._faults, self.motion.joints

        def silent(name: str, seconds: float) -> bool:
            return now - self._heard[name] > seconds

        flat = self._battery_low or "battery" in faults or silent("battery", rules.battery_timeout)
        holds = {
            "estop": self.estop,
            "disarmed": not self.armed,
            "heartbeat": rules.heartbeat_timeout and silent("heartbeat", rules.heartbeat_timeout),
            "battery": rules.min_battery and flat and not taken_over,  # The operator may dock it.
            "scan_blind": "scan_blind" in faults,
            "scan_stale": rules.stop_gap and ("scan_stale" in faults or silent("scan", timeout)),
            "pose_stale": rules.geofence and ("pose_stale" in faults or silent("pose", timeout)),
            "joints_stale": joints and ("joints_stale" in faults or joints.age(now) > timeout),
            "no_base": self.missing_base,
        }
        return next((reason for reason, holding in holds.items() if holding), None)
