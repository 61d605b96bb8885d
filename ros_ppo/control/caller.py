"""Episodes whose actions come from another program, at that program's pace."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from ros_ppo.control.episodes import EpisodeLoop
from ros_ppo.control.lockstep import LockstepLoop
from ros_ppo.control.realtime import RealtimeLoop
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Outcome
from ros_ppo.sensors.feeds import awaited
from ros_ppo.sensors.observer import InvalidReadingError
from ros_ppo.settings import Settings
from ros_ppo.spec import Array, Arrays, Spec

_THINK_PERIODS, _LONGEST_THINK_TIME = 1.5, 0.25


def think_time(settings: Settings) -> float:
    """Return the seconds for which a robot keeps moving while its next action is chosen."""
    wanted = settings.control.think_time or min(
        _THINK_PERIODS * settings.period, _LONGEST_THINK_TIME
    )
    # With a longer time, the guard's timeout would stop the robot, and the step would not show it.
    unguarded = 0.9 * (settings.guard.command_timeout - settings.period)
    return min(wanted, unguarded if settings.guarded else math.inf)


class Caller:
    """The `Agent` that represents the calling program. `results` wait to be sent to it.

    A result is a step's outcome, or else the cause of an interruption.
    """

    def __init__(self) -> None:
        self.wants_spec = self.wants_episode = self.in_episode = False
        self.command: Array | None = None
        self.results: deque[Outcome | str] = deque()
        self.cause = ""

    def start_over(self) -> None:
        self.wants_episode, self.in_episode, self.command = True, False, None
        self.results.clear()

    def missing(self, spec: Spec) -> str | None:
        return None

    def act(self, observation: Arrays) -> Array:
        command, self.command = self.command, None
        assert command is not None
        return command[None]

    def observe(self, outcome: Outcome) -> None:
        self.results.append(outcome)
        self.in_episode = not outcome.endings[0]

    def interrupt(self) -> None:
        if self.in_episode:
            self.results.append(self.cause)
        self.in_episode, self.command = False, None


class CallersLoop(EpisodeLoop):
    """Begins an episode only when asked, and waits in `_deciding` for each action."""

    _agent: Caller

    @property
    def deciding(self) -> bool:
        return self._state == self._deciding

    @property
    def held(self) -> bool:
        """Whether the loop waits for something that has no time limit, such as a person."""
        return bool(self._hold())

    def first_observation(self) -> Arrays | None:
        """Start the caller's episode and return its observation, or None if none is ready."""
        self._agent.start_over()
        if not self.deciding or self._steps:
            return None
        self._agent.wants_episode, self._agent.in_episode = False, True
        return self.observation

    def abandon(self) -> None:
        """End the current episode, if there is one, at the caller's request."""
        self._agent.start_over()
        self._agent.wants_episode = False

    def _deciding(self, now: float) -> float:
        raise NotImplementedError

    def _interrupt(self, kind: str, cause: str) -> None:
        self._agent.cause = cause
        super()._interrupt(kind, cause)


class CallersLockstepLoop(CallersLoop, LockstepLoop):
    def abandon(self) -> None:
        super().abandon()
        if self.deciding or self._state == self._stepping:
            self._synchronized, self._state = self.deciding, self._idle

    def _idle(self, now: float) -> float:
        # The robot publishes only when it is asked, so reading its spec needs a reset.
        if self._agent.wants_episode or (self._agent.wants_spec and not self.spec):
            return LockstepLoop._idle(self, now)
        return self._wait(None)

    def _deciding(self, now: float) -> float:
        if self._agent.command is None:
            return self._wait(None)
        return LockstepLoop._deciding(self, now)


class CallersRealtimeLoop(CallersLoop, RealtimeLoop):
    """If an action takes longer than `think_time`, the robot stops and the episode is truncated."""

    def __init__(self, settings: Settings, *others: Any) -> None:
        super().__init__(settings, *others)
        self._think_time = think_time(settings)
        self._action_requested, self._keep_events = -math.inf, False

    @property
    def held(self) -> bool:
        return super().held or self._state == self._awaiting_operator

    def first_observation(self) -> Arrays | None:
        if self.deciding and not self._steps:  # The first observation may be old by now.
            try:
                self._begin()
            except InvalidReadingError as error:
                self._abort("invalid_reading", str(error))
            else:
                self._act(self._now)
        return super().first_observation()

    def abandon(self) -> None:
        super().abandon()
        if self._state in (self._deciding, self._stepping, self._ending, self._recovering):
            self._end("interrupted")

    def _idle(self, now: float) -> float:
        if self._agent.wants_episode:
            return RealtimeLoop._idle(self, now)
        if self._hold():
            self._moves = []  # Cancel recovery: the robot may be moved during the hold.
        return self._wait(self._read_spec(now) if self._agent.wants_spec else None)

    def _read_spec(self, now: float) -> str | None:
        """Read the spec from the sensors, without a reset. Return what is still missing."""
        if self.spec:
            return None
        if missing := self._robot.missing():
            return missing
        if silent := self._silent(now):
            return self._hold() or awaited(silent)
        try:
            self._begin()
        except RosPpoError as error:
            return f"a valid reading ({error})"
        return None

    def _act(self, now: float) -> bool:
        # Events that happen while the caller chooses an action belong to the next step.
        self._mark(self.commands if self._steps else self._zeros)
        self._action_requested, self._state = now, self._deciding
        return False

    def _deciding(self, now: float) -> float:
        if self._steps and (self._failed(self._start) or self.team[0].trip_ended):
            self._stop()
            self._state = self._ending
        elif not self._stopped(now):
            # Before its first step the robot stands still, and only the readings grow old.
            limit = self._think_time if self._steps else self.settings.control.sensor_timeout
            if self._agent.in_episode and now - self._action_requested > limit:
                self._abort("paused", f"no action came within {limit:.3g} s")
            elif self._agent.command is not None:
                self._state, self._keep_events = self._stepping, True
                RealtimeLoop._act(self, now)
                self._keep_events = False
        return self._wait(None)

    def _mark(self, commands: Array) -> None:
        if self._keep_events:  # Keep the events since the last observation.
            self.team[0].command = commands[0]
        else:
            super()._mark(commands)
