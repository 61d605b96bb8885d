"""The limits on commands, and what a stop is, for velocities and for positions."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.robot.drives import drivable
from ros_ppo.safety.joints import JointPositions, takes_positions
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

NO_COMMAND: Array = np.zeros(0)
_FULL_RANGE_SECONDS, _LEAST_RAMP_SECONDS = 0.1, 0.001
_BACKING_SPEED = 0.1
_JOINT_RANGE_SECONDS, _FASTEST_JOINT = 2.0, 1.0
_FRESH_PERIODS = 2.0


def backing_speed(settings: Settings) -> float:
    """Return the speed at which the robot reverses, which the guard must allow."""
    if settings.episode.reset != "none" or not settings.episode.back_away:
        return 0.0
    return min(_BACKING_SPEED, max(abs(settings.action.low[0]), abs(settings.action.high[0])))


def position_limits(settings: Settings) -> tuple[Array, Array]:
    """Return each joint's lowest and highest position."""
    action, guard = settings.action, settings.guard
    absolute = action.quantity != "position_change" and takes_positions(settings)
    low = guard.min_position or (action.low if absolute else ())
    high = guard.max_position or (action.high if absolute else ())
    if not (low and high and np.less(low, high).all()):
        raise RosPpoError("set guard.min_position below guard.max_position for each joint")
    return np.array(low), np.array(high)


def within_limits(wanted: Array, start: Array, low: Array, high: Array) -> Array:
    """Clip positions. A joint that starts beyond a limit is not pulled in, but goes no further."""
    return np.clip(wanted, np.minimum(low, start), np.maximum(high, start))


def motion_for(settings: Settings) -> Motion:
    return Positions(settings) if takes_positions(settings) else Velocities(settings)


class Motion(ABC):
    """Report each command to `sent`. If `joints` is set, give it the joint states."""

    joints: JointPositions | None = None

    def __init__(self, settings: Settings, low: Array, high: Array) -> None:
        self._period, self._low, self._high = settings.period, low, high
        self.forget()

    def forget(self) -> None:
        """Drop every time noted so far."""
        self._sent_at = -math.inf
        self._moving: Array | None = None
        if self.joints:
            self.joints.forget()

    def sent(self, command: Array | None, now: float) -> None:
        """Note what went to the base, or None for a stop. The next ramp starts from it."""
        self._moving, self._sent_at = command, now

    def bounded(self, wanted: Array, *, operator: bool = False) -> Array:
        return np.clip(wanted, self._low, self._high)

    @abstractmethod
    def ramped(self, wanted: Array, now: float) -> Array:
        """Return as much of a bounded command as may be sent now."""

    @abstractmethod
    def stop(self, now: float) -> Array:
        """Return the command that stops the robot, or `NO_COMMAND` if none is safe to send."""

    def _towards(self, wanted: Array, at_rest: Array, rate: Array, now: float) -> Array:
        start = at_rest if self._moving is None else self._moving
        change = rate * min(now - self._sent_at, self._period)
        return np.clip(wanted, start - change, start + change)


class Velocities(Motion):
    """Twists, and joints' speeds or efforts: zeros stop them. Twists may be `[robot, size]`."""

    def __init__(self, settings: Settings) -> None:
        guard, action = settings.guard, settings.action
        if guard.max_speed:
            raise RosPpoError("guard.max_speed is for positions: action.low and high limit speeds")
        if guard.min_position or guard.max_position:
            if not action.drives_joints:
                raise RosPpoError("guard.min_position is for joints: a base has guard.geofence")
            self.joints, self._range = JointPositions(settings), position_limits(settings)
        # The limits always admit standing still, and the reverse after a collision.
        low, high = np.minimum(action.low, 0.0), np.maximum(action.high, 0.0)
        low[0] = min(low[0], -backing_speed(settings))
        super().__init__(settings, low, high)
        self._acceleration = np.array(guard.max_acceleration or (high - low) / _FULL_RANGE_SECONDS)
        self._longest_command, self._robot = guard.command_timeout, settings.robot

    def bounded(self, wanted: Array, *, operator: bool = False) -> Array:
        if not operator:
            return super().bounded(wanted)
        either_way = np.maximum(self._high, -self._low)  # The operator may need to reverse.
        return np.clip(wanted, -either_way, either_way)

    def ramped(self, wanted: Array, now: float) -> Array:
        # A little change is always allowed, so that the guard can judge the command's direction.
        now = max(now, self._sent_at + _LEAST_RAMP_SECONDS)
        command = self._towards(wanted, self.stop(now), self._acceleration, now)
        command = drivable(self._robot, np.where(wanted.any(-1, keepdims=True), command, 0.0))
        if self.joints:
            down, up = ((end - self.joints.values) / self._longest_command for end in self._range)
            command = np.clip(command, np.minimum(down, 0), np.maximum(up, 0))
        return command

    def stop(self, now: float) -> Array:
        return np.zeros(len(self._low))


class Positions(Motion):
    """Joints' positions: a stop is the place where they are."""

    joints: JointPositions

    def __init__(self, settings: Settings) -> None:
        guard, action = settings.guard, settings.action
        if guard.max_acceleration:
            raise RosPpoError("guard.max_acceleration is for speeds: positions have max_speed")
        self.joints = JointPositions(settings)
        super().__init__(settings, *position_limits(settings))
        if action.quantity == "position_change":
            usual = np.maximum(np.abs(action.low), np.abs(action.high)) / settings.period
        else:
            usual = np.minimum((self._high - self._low) / _JOINT_RANGE_SECONDS, _FASTEST_JOINT)
        self._speed = np.array(guard.max_speed or usual)
        self.held = True

    def sent(self, command: Array | None, now: float) -> None:
        super().sent(command, now)
        # If the joint positions were unknown at the stop, send the hold command when they arrive.
        self.held = command is None and (self.held or self._is_fresh(now))

    def _is_fresh(self, now: float) -> bool:
        return self.joints.age(now) <= _FRESH_PERIODS * self._period

    def bounded(self, wanted: Array, *, operator: bool = False) -> Array:
        start = self.joints.values if self._moving is None else self._moving
        return within_limits(wanted, start, self._low, self._high)

    def ramped(self, wanted: Array, now: float) -> Array:
        # A blocked arm does not follow its target, so the limit also counts from where it is.
        positions, step = self.joints.values, self._speed * self._period
        target = self._towards(wanted, positions, self._speed, now)
        return np.clip(target, positions - step, positions + step)

    def stop(self, now: float) -> Array:
        if self._is_fresh(now):
            return self.joints.values.copy()
        # An old reading would pull the arm back, so keep the last target.
        return NO_COMMAND if self._moving is None else self._moving
