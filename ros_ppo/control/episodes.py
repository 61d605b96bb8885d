"""The episode state machine. It is given the time, and never sleeps."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Ending, Outcome
from ros_ppo.settings import Settings
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.task.costs import warm_up
from ros_ppo.task.task import Readings, Task
from ros_ppo.task.topics import RobotTopics

_log = logging.getLogger(__name__)
IDLE_SECONDS = 0.05


class Robot(Protocol):
    """The outside world, as the state machine needs it."""

    def missing(self) -> str | None:
        """Return what is not connected, if anything."""

    def seconds_busy(self) -> float:
        """Return the wall time since this tick began, in which no message was read."""

    def send(self, commands: Sequence[Array | None]) -> float:
        """Send each robot its command, or a stop for None. Return the time at which they left."""

    def request_reset(self) -> None: ...

    def reset_result(self) -> bool | None:
        """Return whether the last reset succeeded, or None while it has not replied."""


class Agent(Protocol):
    """Chooses the actions. An action that comes too late is not sent."""

    def missing(self, spec: Spec) -> str | None:
        """Return what the agent needs before it can act, if anything."""

    def act(self, observation: Arrays) -> Array: ...

    def observe(self, outcome: Outcome) -> None: ...

    def interrupt(self) -> None: ...


class EpisodeLoop(ABC):
    """Takes one robot, or a team, through episodes. Subclasses say when a step is over.

    Each state is a method that takes the time, and returns the seconds until it should run again.
    """

    def __init__(
        self, settings: Settings, team: list[RobotTopics], robot: Robot, agent: Agent
    ) -> None:
        self.settings, self.team, self._robot, self._agent = settings, team, robot, agent
        self.feeds = [feed for task in team for feed in task.feeds.values()]
        self.waiting_for: str | None = None
        self.interruptions: Counter[str] = Counter()
        self.paused = False
        self.commands_sent = 0
        self._state: Callable[[float], float] = self._idle
        self.spec: Spec | None = None
        self._zeros = np.zeros((len(team), len(settings.action.low)))
        self._task = Task(settings)
        warm_up(settings)
        self._stops = [None] * len(team)

    def tick(self, now: float) -> float:
        """Do all that is due, and return the seconds until more will be."""
        while True:
            state, self.waiting_for = self._state, None
            wait = state(now)
            if self._state == state:
                return wait

    def has_time_to_spare(self, now: float) -> bool:
        """Return whether a few milliseconds of other work would delay no command."""
        return True

    def timing(self) -> dict[str, float]:
        """Return figures on how well recent steps kept time."""
        return {}

    @abstractmethod
    def _idle(self, now: float) -> float:
        """The state between episodes."""

    def _hold(self) -> str | None:
        holds = (task.hold for task in self.team if task.hold)
        return next(holds, "the run to be resumed" if self.paused else None)

    def _wait(self, what: str | None, seconds: float = IDLE_SECONDS) -> float:
        self.waiting_for = what
        return seconds

    def _mark(self, commands: Array) -> None:
        for task, command in zip(self.team, commands, strict=True):
            task.commanded(command)

    def _note_reset(self) -> None:
        for task in self.team:
            task.on_reset()

    def _begin(self) -> None:
        self.observation = self._task.begin(Readings.of([each.begin() for each in self.team]))
        self._steps = 0
        self.spec = self.spec or self._task.spec(self.team[0].meaning())

    def _agent_missing(self) -> str | None:
        assert self.spec is not None
        return self._agent.missing(self.spec)

    def _decide(self) -> None:
        self.commands = np.where(self._task.active[:, None], self._agent.act(self.observation), 0)
        if not np.isfinite(self.commands).all():
            raise RosPpoError(f"the policy's command is not finite: {self.commands.tolist()}")

    def _command(self) -> float:
        """Send what was decided. A robot whose episode is over is stopped."""
        self._mark(self.commands)
        robots = zip(self.team, self._task.active, strict=True)
        self._for_bases = [task.for_base() if active else None for task, active in robots]
        self.commands_sent += 1
        return self._robot.send(self._for_bases)

    def _failed(self, since: float = -np.inf) -> bool:
        """Return whether a robot has collided in this step, or been stopped by its guard."""
        robots = zip(self.team, self._task.active, strict=True)
        return any(active and task.failure(since) for task, active in robots)

    def _finish_step(self, since: float = -np.inf, seconds: float | None = None) -> Ending | None:
        """Tell the agent what its action led to. Return the ending, once all robots have one."""
        failed = self._failed(since)
        readings = Readings.of([each.read(since, last=failed) for each in self.team])
        commands = np.array([each.command for each in self.team])
        outcome = self._task.step(commands, readings, seconds or self.settings.period)
        if any(taken_over := [each.taken_over for each in self.team]):
            outcome.takeover, outcome.executed = np.array(taken_over), commands
        self.observation, self._steps = outcome.observation, self._steps + 1
        self._agent.observe(outcome)
        return None if self._task.active.any() else next(filter(None, outcome.endings))

    def _interrupt(self, kind: str, cause: str) -> None:
        """Truncate the episode at its last whole step."""
        self.interruptions[kind] += 1
        if (count := self.interruptions[kind]) & (count - 1) == 0:  # The 1st, 2nd, 4th, 8th...
            _log.warning("the episode was interrupted (%s, %d so far): %s", kind, count, cause)
        self._agent.interrupt()
        self._state = self._idle
