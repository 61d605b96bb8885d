"""Episodes with a robot that answers each command with one message on each topic."""

from __future__ import annotations

from ros_ppo.sensors.observer import InvalidReadingError
from ros_ppo.settings import Settings
from ros_ppo.task.episodes import Agent, EpisodeLoop, Robot
from ros_ppo.task.robot_task import RobotTask

_DRAIN_SECONDS = 0.3
_LONGEST_TIMEOUT = 30.0


class LockstepLoop(EpisodeLoop):
    """Its times are wall time. It sends no command but the agent's."""

    def __init__(
        self, settings: Settings, team: list[RobotTask], robot: Robot, agent: Agent
    ) -> None:
        super().__init__(settings, team, robot, agent)
        self._timeout = settings.control.lockstep_timeout
        self._in_step = False  # Whether no stray message can be on its way.
        self._problem: str | None = None

    def _idle(self, now: float) -> float:
        if missing := self._hold() or self._robot.missing():
            return self._wait(missing)
        self._mark(self._zeros)
        self._robot.request_reset()
        self._since, self._state = now, self._resetting
        return 0.0

    def _resetting(self, now: float) -> float:
        result = self._robot.reset_result()
        if result:
            self._since, self._state = now, self._starting
        elif now - self._since > (
            self.settings.episode.reset_timeout if result is None else self._timeout
        ):
            self._restart("reset_failed", "the reset service failed, or did not reply")
        return self._wait(self._problem or f"{self.settings.episode.reset_service} to succeed")

    def _starting(self, now: float) -> float:
        if not self._answered(now):
            return self._wait(self.waiting_for)
        # After a timeout, the answer to an earlier request may still come. The last one counts.
        quiet = now - max(self._since, *(feed.arrived for feed in self.feeds))
        if not self._in_step and quiet < _DRAIN_SECONDS and now - self._since < self._timeout:
            return self._wait(self._problem)
        try:
            self._begin()
        except InvalidReadingError as error:
            self._restart("invalid_reading", str(error))
        else:
            self._in_step, self._problem, self._state = True, None, self._deciding
        return 0.0

    def _deciding(self, _: float) -> float:
        # The world stands still, so a hold only delays the step.
        if missing := self._hold() or self._agent_missing():
            return self._wait(missing)
        self._since, self._state = self._command(), self._stepping
        return 0.0

    def _stepping(self, now: float) -> float:
        if not self._answered(now):
            return self._wait(None)
        if extra := [feed.source.topic for feed in self.feeds if feed.count > 1]:
            cause = f"{extra[0]} answered one command twice: should control.mode be realtime?"
            self._restart("out_of_step", cause)
            return 0.0
        try:
            self._state = self._idle if self._finish_step() else self._deciding
        except InvalidReadingError as error:
            self._restart("invalid_reading", str(error))
        return 0.0

    def _answered(self, now: float) -> bool:
        silent = [feed.source.topic for feed in self.feeds if not feed.count]
        if silent:
            self.waiting_for = f"a message on {', '.join(silent)}"
            if now - self._since > self._timeout:
                self._timeout = max(min(2 * self._timeout, _LONGEST_TIMEOUT), self._timeout)
                self._restart("no_answer", f"no message on {', '.join(silent)}")
        elif now - self._since < self.settings.control.lockstep_timeout:
            self._timeout = self.settings.control.lockstep_timeout
        return not silent

    def _restart(self, kind: str, cause: str) -> None:
        self._in_step, self._problem = False, f"a valid answer ({cause})"
        self._interrupt(kind, cause)
