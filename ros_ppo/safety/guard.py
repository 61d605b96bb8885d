"""Decides what the base may do. It is given the time, and knows nothing of ROS."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.safety import reasons
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_FULL_RANGE_SECONDS = 0.1
_MIN_TIMEOUT_PERIODS = 1.5
_RECHARGED = 1.25
_BACKING_SPEED = 0.1


def backing_speed(settings: Settings) -> float:
    """Return the speed at which the robot reverses, which the guard must allow."""
    if settings.episode.reset != "none" or not settings.episode.back_away:
        return 0.0
    return min(_BACKING_SPEED, max(abs(settings.action.low[0]), abs(settings.action.high[0])))


class Applied(NamedTuple):
    command: Array
    reason: str


class Guard:
    """Give it each input through an `on_...` method, and ask `decide` what to send."""

    def __init__(self, settings: Settings) -> None:
        self._rules, self._settings = settings.guard, settings
        if self._rules.command_timeout < _MIN_TIMEOUT_PERIODS * settings.period:
            raise RosPpoError(
                f"guard.command_timeout is {self._rules.command_timeout} s, too short for "
                f"control.rate_hz {settings.control.rate_hz}: set it to "
                f"{2 * settings.period:.3g} s or more"
            )
        if settings.action.type == "array" and (self._rules.stop_distance or self._rules.geofence):
            raise RosPpoError("guard.stop_distance and guard.geofence need a twist, not an array")
        # The limits always admit standing still, and the reverse after a collision.
        self._low = np.minimum(settings.action.low, 0.0)
        self._high = np.maximum(settings.action.high, 0.0)
        self._low[0] = min(self._low[0], -backing_speed(settings))
        whole_range = (self._high - self._low) / _FULL_RANGE_SECONDS
        self._acceleration = np.array(self._rules.max_acceleration or whole_range)
        self._zero = np.zeros(len(self._low))
        self.estop = self._battery_low = False
        self.armed = not self._rules.start_disarmed
        self.forget()

    def forget(self) -> None:
        """Drop every time noted so far, as when the clock has jumped or stopped."""
        self._heard = dict.fromkeys(
            ("command", "teleop", "heartbeat", "scan", "pose", "battery"), -math.inf
        )
        self._output, self._output_time = self._zero, -math.inf

    def on_command(self, command: Array, now: float) -> None:
        self._command, self._heard["command"] = command, now

    def on_teleop(self, command: Array, now: float) -> None:
        self._teleop, self._heard["teleop"] = command, now

    def on_heartbeat(self, now: float) -> None:
        self._heard["heartbeat"] = now

    def on_scan(self, angles: Array, ranges: Array, now: float) -> None:
        if len(ranges):
            self._near = angles[ranges < self._rules.stop_distance] + self._rules.scan_yaw
            self._heard["scan"] = now

    def on_pose(self, pose: tuple[float, float, float], now: float) -> None:
        if all(map(math.isfinite, pose)):
            self._pose, self._heard["pose"] = pose, now

    def on_battery(self, charge: float, now: float) -> None:
        if math.isfinite(charge):
            needed = self._rules.min_battery * (_RECHARGED if self._battery_low else 1)
            self._battery_low, self._heard["battery"] = charge < needed, now

    def sent(self, command: Array, now: float) -> None:
        """Note what went to the base, which the acceleration limit starts from."""
        self._output, self._output_time = command, now

    def seconds_to_timeout(self, now: float) -> float:
        left = self._heard["command"] + self._rules.command_timeout - now
        return left if left >= 0 else math.inf

    def decide(self, now: float) -> Applied:
        if now < max(self._output_time, *self._heard.values()):
            self.forget()
        taken_over = now - self._heard["teleop"] <= self._rules.teleop_timeout
        if hold := self._hold(now, taken_over):
            # What was asked before a stop must not come back to life after it.
            self._heard["command"] = self._heard["teleop"] = -math.inf
            return Applied(self._zero, hold)
        if taken_over:  # The operator may reverse, to free the robot.
            high = np.maximum(self._high, -self._low)
            wanted, low, reason = self._teleop, -high, reasons.TELEOP
        elif now - self._heard["command"] > self._rules.command_timeout:
            return Applied(self._zero, reasons.SILENT)
        else:
            wanted, low, high, reason = self._command, self._low, self._high, reasons.AS_ASKED
        if wanted.shape != self._zero.shape or not np.isfinite(wanted).all():
            return Applied(self._zero, reasons.INVALID)

        allowed = np.clip(wanted, low, high)
        command = self._ramped(allowed, now)
        if blocked := self._blocked(allowed):
            return Applied(self._zero, reasons.TELEOP if taken_over else blocked)
        if self._blocked(command):  # Only momentum points that way, so drop it at once.
            command[:-1] = 0
        if not taken_over and not np.allclose(command, wanted):
            reason = reasons.LIMITED
        return Applied(command, reason)

    def _hold(self, now: float, taken_over: bool) -> str | None:
        rules, timeout = self._rules, self._settings.control.sensor_timeout

        def silent(name: str, seconds: float) -> bool:
            return now - self._heard[name] > seconds

        flat = self._battery_low or silent("battery", rules.battery_timeout)
        holds = {
            "estop": self.estop,
            "disarmed": not self.armed,
            "heartbeat": rules.heartbeat_timeout and silent("heartbeat", rules.heartbeat_timeout),
            "battery": rules.min_battery and flat and not taken_over,  # To drive it to the dock.
            "scan_stale": rules.stop_distance and silent("scan", timeout),
            "pose_stale": rules.geofence and silent("pose", timeout),
        }
        return next((reason for reason, holding in holds.items() if holding), None)

    def _ramped(self, wanted: Array, now: float) -> Array:
        if not wanted.any():
            return self._zero.copy()
        change = self._acceleration * min(now - self._output_time, self._settings.period)
        return np.clip(wanted, self._output - change, self._output + change)

    def _blocked(self, command: Array) -> str | None:
        """Turning on the spot, and driving away from the trouble, are always allowed."""
        forward, sideways = command[0], command[1] if len(command) == 3 else 0.0
        if not (forward or sideways):
            return None
        direction = math.atan2(sideways, forward)
        rules = self._rules
        if rules.stop_distance:
            ahead = np.cos(self._near - direction) >= math.cos(min(rules.stop_angle, math.pi))
            if ahead.any():
                return reasons.OBSTACLE
        if rules.geofence:
            x, y, yaw = self._pose
            excess = np.array([x, y]) - np.clip([x, y], rules.geofence[:2], rules.geofence[2:])
            if excess @ (math.cos(yaw + direction), math.sin(yaw + direction)) > 0:
                return reasons.GEOFENCE
        return None
