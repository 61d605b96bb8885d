"""Decides what the base may do. It is given the time, and knows nothing of ROS."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.safety import reasons
from ros_ppo.safety.clearance import Surroundings
from ros_ppo.safety.motion import NO_COMMAND, Positions, backing_speed, motion_for
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_MIN_TIMEOUT_PERIODS = 1.5
_RECHARGED = 1.25
_FULLEST_SHARE = 1.5  # A charge above this is in percent.
_RETRACE_MARGIN = 1.25


class Applied(NamedTuple):
    """An empty `command` is not sent. `cause` says what is wrong with an input."""

    command: Array
    reason: str
    cause: str = ""
    stops: bool = False


class Guard:
    """Give it each input through an `on_...` method, ask `decide`, and say what was `sent`.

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
        if settings.action.drives_joints and (self._rules.stop_distance or self._rules.geofence):
            raise RosPpoError("guard.stop_distance and guard.geofence need a twist, not joints")
        self.motion = motion_for(settings)
        self.estop = self._battery_low = False
        self.armed = not self._rules.start_disarmed
        self.missing_base: str | None = None
        self._faults: dict[str, str] = {}
        self._min_battery = self._rules.min_battery
        self._blind_way: float | None = None
        self._retraceable = 0.0
        self._last = Applied(NO_COMMAND, "")
        self.forget()

    def forget(self) -> None:
        """Drop every time noted so far, as when the clock has jumped or stopped."""
        self._heard = dict.fromkeys(
            ("command", "teleop", "heartbeat", "scan", "pose", "battery"), -math.inf
        )
        self._sent_at = -math.inf
        self.motion.forget()

    def doubt(self) -> None:
        """Drop the inputs that go stale quickly, as when they may have waited in a queue."""
        self._heard |= dict.fromkeys(self._heard.keys() - {"battery"}, -math.inf)

    def on_command(self, command: Array, now: float) -> None:
        """Take the policy's command. An empty one asks for a stop."""
        self._command, self._heard["command"] = command, now if command.size else -math.inf

    def on_teleop(self, command: Array, now: float) -> None:
        self._teleop, self._heard["teleop"] = command, now

    def on_heartbeat(self, now: float) -> None:
        self._heard["heartbeat"] = now

    def on_scan(self, surroundings: Surroundings, now: float) -> None:
        self._scan, self._heard["scan"] = surroundings, now
        self._mended("scan_blind", "scan_stale")

    def on_pose(self, pose: tuple[float, float, float], now: float) -> None:
        if not all(map(math.isfinite, pose)):
            raise RosPpoError("the pose is NaN or infinite")
        self._pose, self._heard["pose"] = pose, now
        self._mended("pose_stale")

    def on_battery(self, charge: float, now: float) -> None:
        if not 0 <= charge < math.inf:
            raise RosPpoError(f"the percentage is {charge}")
        if charge > _FULLEST_SHARE and self._rules.min_battery < 1:
            self._min_battery = 100 * self._rules.min_battery
        needed = self._min_battery * (_RECHARGED if self._battery_low else 1)
        self._battery_low, self._heard["battery"] = charge < needed, now
        self._mended("battery")

    def on_joints(self, names: Sequence[str], positions: Sequence[float], now: float) -> None:
        assert self.motion.joints is not None
        self.motion.joints.receive(names, positions, now)
        self._mended("joints_stale")

    def on_fault(self, hold: str, cause: str) -> None:
        """Hold the robot, for that one of `reasons.HOLDS`, until the input is valid again."""
        self._faults[hold] = cause

    def sent(self, applied: Applied, now: float) -> None:
        if self._last.command.size and backing_speed(self._settings):
            metres = self._last.command[0] * min(now - self._sent_at, self._rules.command_timeout)
            most = _RETRACE_MARGIN * self._settings.episode.back_away
            self._retraceable = min(max(self._retraceable + metres, 0.0), most)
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

        allowed = self.motion.bounded(wanted, operator=taken_over)
        if blocked := self._blocked(allowed, taken_over):
            if blocked == "scan_blind" and not taken_over:
                self._blind_way = _direction(allowed)
            return self._stop(reasons.TELEOP if taken_over else blocked, now)
        command = self.motion.ramped(allowed, now)
        if self._blocked(command, taken_over):  # Only momentum points that way, so drop it at once.
            command[:-1] = 0
        if taken_over:
            return Applied(command, reasons.TELEOP)
        return Applied(
            command, reasons.AS_ASKED if np.allclose(command, wanted) else reasons.LIMITED
        )

    def last_stop(self, now: float) -> Applied:
        """Return what to send as the guard ends."""
        return self._stop(self._last.reason if self._last.stops else reasons.SILENT, now)

    def _mended(self, *holds: str) -> None:
        for hold in holds:
            self._faults.pop(hold, None)

    def _stop(self, reason: str, now: float) -> Applied:
        # Said again, a hold would let an arm sag, and would fight whatever resets it.
        held = isinstance(self.motion, Positions) and self.motion.held
        holding = held and self._last.reason == reason
        cause = self._faults.get(reason, "")
        if reason == "scan_blind" and not cause:
            cause = f"{self._rules.scan.topic}: the scanner is blind in the direction of travel"
        elif reason == "no_base":
            cause = f"it needs {self.missing_base}"
        return Applied(NO_COMMAND if holding else self.motion.stop(now), reason, cause, stops=True)

    def _hold(self, now: float, taken_over: bool) -> str | None:
        rules, timeout = self._rules, self._settings.control.sensor_timeout
        faults, joints, way = self._faults, self.motion.joints, self._blind_way
        if way is not None and (taken_over or not self._scan.blind_towards(way, rules.stop_angle)):
            self._blind_way = None

        def silent(name: str, seconds: float) -> bool:
            return now - self._heard[name] > seconds

        flat = self._battery_low or "battery" in faults or silent("battery", rules.battery_timeout)
        holds = {
            "estop": self.estop,
            "disarmed": not self.armed,
            "heartbeat": rules.heartbeat_timeout and silent("heartbeat", rules.heartbeat_timeout),
            "battery": rules.min_battery and flat and not taken_over,  # To drive it to the dock.
            "scan_blind": "scan_blind" in faults or self._blind_way is not None,
            "scan_stale": rules.stop_distance
            and ("scan_stale" in faults or silent("scan", timeout)),
            "pose_stale": rules.geofence and ("pose_stale" in faults or silent("pose", timeout)),
            "joints_stale": joints and ("joints_stale" in faults or joints.age(now) > timeout),
            "no_base": self.missing_base,
        }
        return next((reason for reason, holding in holds.items() if holding), None)

    def _blocked(self, command: Array, taken_over: bool) -> str | None:
        """Turning on the spot, and driving away from the trouble, are always allowed."""
        rules = self._rules
        if not ((rules.stop_distance or rules.geofence) and command[:-1].any()):
            return None
        direction = _direction(command)
        if rules.stop_distance and (problem := self._in_the_way(command, direction, taken_over)):
            return problem
        if rules.geofence:
            x, y, yaw = self._pose
            excess = np.array([x, y]) - np.clip([x, y], rules.geofence[:2], rules.geofence[2:])
            if excess @ (math.cos(yaw + direction), math.sin(yaw + direction)) > 0:
                return reasons.GEOFENCE
        return None

    def _in_the_way(self, command: Array, direction: float, taken_over: bool) -> str | None:
        rules, scan = self._rules, self._scan
        if scan.obstacle(direction, rules.stop_distance, rules.stop_angle):
            return reasons.OBSTACLE
        blind = scan.blind_towards(direction, rules.stop_angle)
        if not blind and (taken_over or scan.covers(direction)):
            return None
        # Many scanners never see behind them. Backing away retraces floor that was just driven on.
        if -backing_speed(self._settings) <= command[0] < 0 and not command[1:].any():
            return None if self._retraceable else reasons.UNSEEN
        return "scan_blind" if blind else reasons.UNSEEN


def _direction(twist: Array) -> float:
    return math.atan2(twist[1] if len(twist) == 3 else 0.0, twist[0])
