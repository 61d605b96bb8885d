"""Episodes with a robot that answers each command with one message on each topic."""

from __future__ import annotations

from ros_ppo.control.episodes import Agent, EpisodeLoop, Robot
from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.feeds import awaited
from ros_ppo.sensors.observer import InvalidReadingError
from ros_ppo.settings import Settings
from ros_ppo.task.topics import RobotTopics

_QUIET_SECONDS = 1.1  # In this time, a robot that runs freely at 1 Hz or more would publish.
_LONGEST_TIMEOUT = 30.0


class LockstepLoop(EpisodeLoop):
    """Uses wall time. It sends no command until it has confirmed that the robot is in lock-step."""

    def __init__(
        self, settings: Settings, team: list[RobotTopics], robot: Robot, agent: Agent
    ) -> None:
        super().__init__(settings, team, robot, agent)
        self._timeout = settings.control.lockstep_timeout
        self._synchronized = False  # True when no answer to an earlier request can still arrive.
        self._problem: str | None = None
        self._unanswered = 0  # Resets and commands that may still be answered.

    def _idle(self, now: float) -> float:
        if missing := self._hold() or self._robot.missing():
            return self._wait(missing)
        self._mark(self._zeros)
        self._note_reset()
        self._robot.request_reset()
        self._unanswered += 1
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
        self._refuse_a_free_run()
        if not self._answered(now):
            return self._wait(self.waiting_for)
        try:
            self._begin()
        except InvalidReadingError as error:
            self._restart("invalid_reading", str(error))
        else:
            self._quiet_since, self._message_count = now, sum(feed.count for feed in self.feeds)
            self._state = self._confirming
        return 0.0

    def _confirming(self, now: float) -> float:
        # After a timeout, the answer to an earlier request may still come. Use the last answer.
        if sum(feed.count for feed in self.feeds) != self._message_count:
            self._synchronized, self._state = False, self._starting
        elif missing := self._hold() or self._agent_missing():
            return self._wait(missing)
        elif self._synchronized or now - self._quiet_since >= _QUIET_SECONDS:
            self._synchronized, self._problem, self._state = True, None, self._deciding
        return self._wait(self._problem)

    def _deciding(self, _: float) -> float:
        if self._steps and self._answered_twice():
            return 0.0
        # The simulation is paused, so a hold only delays the step.
        if missing := self._hold() or self._agent_missing():
            return self._wait(missing)
        self._decide()
        self._since, self._unanswered, self._state = self._command(), 1, self._stepping
        return 0.0

    def _stepping(self, now: float) -> float:
        if now - self._since > self._timeout and self._failed():  # The collision stopped a sensor.
            self._finish_step()
            self._synchronized, self._state = False, self._idle
            return 0.0
        if not self._answered(now):
            return self._wait(None)
        if self._answered_twice():
            return 0.0
        try:
            self._state = self._idle if self._finish_step() else self._deciding
        except InvalidReadingError as error:
            self._restart("invalid_reading", str(error))
        return 0.0

    def _answered(self, now: float) -> bool:
        silent = [feed for feed in self.feeds if not feed.count]
        if silent:
            self.waiting_for = awaited(silent)
            if now - self._since > self._timeout:
                self._timeout = max(min(2 * self._timeout, _LONGEST_TIMEOUT), self._timeout)
                self._restart("no_answer", f"waiting for {self.waiting_for}")
        elif now - self._since < self.settings.control.lockstep_timeout:
            self._timeout = self.settings.control.lockstep_timeout
        return not silent

    def _answered_twice(self) -> bool:
        if extra := [feed.source.topic for feed in self.feeds if feed.count > 1]:
            self._restart("out_of_step", f"{extra[0]} answered one command twice")
        return bool(extra)

    def _refuse_a_free_run(self) -> None:
        for feed in self.feeds:
            if feed.count > self._unanswered + 1:  # A simulator may publish once as it starts.
                if self.commands_sent:
                    self._robot.send(self._stops)
                raise RosPpoError(
                    f"{feed.source.topic} publishes by itself, so this robot runs freely. "
                    "Lock-step would drive it with no guard: set control.mode to realtime"
                )

    def _restart(self, kind: str, cause: str) -> None:
        self._synchronized, self._problem = False, f"a valid answer ({cause})"
        self._interrupt(kind, cause)
