"""Where the base is and how fast it moves, from its commands and any odometry."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ros_ppo.robot.drives import twists_of
from ros_ppo.robot.sweep import Pose, from_frame, into_frame, moved
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_STEP_SECONDS = 0.02
_KEPT = 512
_JUMP = 0.15  # Metres or radians, beyond what the base could have moved.


class _State(NamedTuple):
    time: float
    pose: Pose
    velocity: Array


class Odometer:
    """A model of the base follows the commands. The odometry's poses correct it.

    The model takes each command as it is sent, so it runs one latency ahead of the base.
    """

    def __init__(self, settings: Settings, accelerations: Array) -> None:
        self._accelerations, self._latency = accelerations, settings.command_latency
        self._top_speeds = settings.action.top_speed, settings.action.top_turn_rate
        self._longest_gap = 2 * settings.period
        self._twist, self._states = np.zeros(3), deque[_State](maxlen=_KEPT)
        self._fixes = deque[tuple[float, Pose, Pose]](maxlen=_KEPT)  # Time, measured, modelled.

    def forget(self) -> None:
        self._states.clear()
        self._fixes.clear()

    def measured_at(self) -> float:
        return self._fixes[-1][0] if self._fixes else -math.inf

    def commanded(self, command: Array, now: float) -> None:
        self._advance(now)
        self._twist = twists_of(command)

    def measured(self, pose: Pose, time: float, now: float) -> bool:
        """Take a pose from odometry. Return whether it jumped, so that older poses are invalid."""
        expected = self.pose_at(time, now)
        seconds = min(time - self._fixes[-1][0], self._longest_gap) if self._fixes else 0.0
        errors = math.dist(pose[:2], expected[:2]), math.remainder(pose[2] - expected[2], math.tau)
        limits = _JUMP + 2 * seconds * np.array(self._top_speeds)
        if jumped := bool((np.abs(errors) > limits).any()):
            self._fixes.clear()
        self._fixes.append((time, pose, self._modelled(time - self._latency)))
        return jumped

    def pose_at(self, time: float, now: float) -> Pose:
        """Return the pose at a time that is up to one latency after `now`."""
        self._advance(now)
        pose = self._modelled(time - self._latency)
        if not self._fixes:
            return pose
        _, measured, modelled = next(
            (each for each in reversed(self._fixes) if each[0] <= time), self._fixes[0]
        )
        x, y = from_frame(measured, *into_frame(modelled, *pose[:2]))
        return x, y, measured[2] + pose[2] - modelled[2]

    def ahead(self, now: float) -> tuple[Pose, Array]:
        """Return the pose and the velocity at which a command that is sent now finds the base."""
        return self.pose_at(now + self._latency, now), self._states[-1].velocity

    def _advance(self, now: float) -> None:
        states = self._states
        if not states:
            states.append(_State(now, (0.0, 0.0, 0.0), self._twist))
        while (last := states[-1]).time < now:
            steady = np.array_equal(last.velocity, self._twist)
            time = now if steady else min(last.time + _STEP_SECONDS, now)
            most = self._accelerations * (time - last.time)
            velocity = self._twist.clip(last.velocity - most, last.velocity + most)
            pose = moved(last.pose, (last.velocity + velocity) / 2, time - last.time)
            if len(states) > 1 and time - states[-2].time < _STEP_SECONDS:
                states.pop()  # Or a guard that is asked often would remember only a moment.
            states.append(_State(time, pose, velocity))

    def _modelled(self, time: float) -> Pose:
        states = self._states
        state = next((each for each in reversed(states) if each.time <= time), states[0])
        return moved(state.pose, state.velocity, max(time - state.time, 0.0))
