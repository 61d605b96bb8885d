"""Where the base is and how fast it moves, from its commands and any odometry."""

from __future__ import annotations

import bisect
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ros_ppo.robot.drives import twists_of
from ros_ppo.robot.sweep import Pose, accelerate, from_frame, into_frame, moved
from ros_ppo.sensors.frames import has_jumped
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_STEP_SECONDS = 0.02
_KEPT = 512


class _State(NamedTuple):
    time: float
    pose: Pose
    velocity: Array


class Odometer:
    """A model of the base follows the commands. The odometry's poses correct it.

    The model takes each command as it is sent, so it runs one latency ahead of the base.
    """

    def __init__(self, settings: Settings, accelerations: Array, *, together: bool = False) -> None:
        self._accelerations, self._together = accelerations, together
        self._latency = settings.command_latency
        self._action = settings.action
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
        self._advance(now)
        modelled = self._modelled(time - self._latency)
        expected = self._corrected(modelled, -1)
        seconds = min(time - self._fixes[-1][0], self._longest_gap) if self._fixes else 0.0
        if jumped := has_jumped(expected, pose, seconds, self._action):
            self._fixes.clear()
        self._fixes.append((time, pose, modelled))
        return jumped

    def pose_at(self, time: float, now: float) -> Pose:
        """Return a past pose. The model's error is interpolated between the nearest two fixes."""
        self._advance(now)
        fixes, pose = self._fixes, self._modelled(time - self._latency)
        if len(fixes) < 2:
            return self._corrected(pose, -1)
        after = min(max(bisect.bisect(fixes, time, key=lambda fix: fix[0]), 1), len(fixes) - 1)
        first, second = (np.array(self._corrected(pose, each)) for each in (after - 1, after))
        change = second - first
        change[2] = math.remainder(change[2], math.tau)
        share = (time - fixes[after - 1][0]) / max(fixes[after][0] - fixes[after - 1][0], 1e-9)
        x, y, yaw = (first + min(max(share, 0.0), 2.0) * change).tolist()
        return x, y, yaw

    def ahead(self, now: float) -> tuple[Pose, Array]:
        """Return the pose and the velocity at which a command that is sent now finds the base."""
        self._advance(now)
        return self._corrected(self._states[-1].pose, -1), self._states[-1].velocity

    def _corrected(self, pose: Pose, fix: int) -> Pose:
        if not self._fixes:
            return pose
        _, measured, modelled = self._fixes[fix]
        x, y = from_frame(measured, *into_frame(modelled, *pose[:2]))
        return x, y, measured[2] + pose[2] - modelled[2]

    def _advance(self, now: float) -> None:
        states = self._states
        if not states:
            states.append(_State(now, (0.0, 0.0, 0.0), self._twist))
        while (last := states[-1]).time < now:
            steady = np.abs(last.velocity - self._twist).max() < 1e-9
            time = now if steady else min(last.time + _STEP_SECONDS, now)
            velocity = last.velocity.copy()
            accelerate(velocity, self._twist, self._accelerations, time - last.time, self._together)
            pose = moved(last.pose, (last.velocity + velocity) / 2, time - last.time)
            if len(states) > 1 and time - states[-2].time < _STEP_SECONDS:
                states.pop()  # Or a guard that is asked often would remember only a moment.
            states.append(_State(time, pose, velocity))

    def _modelled(self, time: float) -> Pose:
        states = self._states
        state = next((each for each in reversed(states) if each.time <= time), states[0])
        return moved(state.pose, state.velocity, max(time - state.time, 0.0))
