"""Episodes in real time."""

from __future__ import annotations

import logging
import math
from collections import deque

import numpy as np

from ros_ppo.control.episodes import Agent, EpisodeLoop, Robot
from ros_ppo.control.recovery import Recovery
from ros_ppo.experience import Ending
from ros_ppo.sensors.feeds import Feed, awaited
from ros_ppo.sensors.observer import InvalidReadingError
from ros_ppo.settings import Settings
from ros_ppo.spec import Array
from ros_ppo.task.topics import RobotTopics

_log = logging.getLogger(__name__)
# In periods. A command is repeated before the guard's timeout.
REPEAT_AFTER = 1.25
_SHORTEST_STEP, _LATE = 0.9, 0.5
_RETRY_SECONDS = 1.0
_TURN_SECONDS = 0.5  # At the rate commanded, what is left of a last turn would take this long.


class RealtimeLoop(EpisodeLoop):
    """A step lasts one period, or until every sensor has a reading captured after its command.

    While a step is stretched like that, its command is repeated.
    """

    def __init__(
        self, settings: Settings, team: list[RobotTopics], robot: Robot, agent: Agent
    ) -> None:
        super().__init__(settings, team, robot, agent)
        self._period = settings.period
        self._command_latency = settings.command_latency
        self._recovery = Recovery(settings)
        self._moves: list[tuple[Array, float]] = []
        self._moving = self._go_ahead = False
        self._lags: deque[tuple[float, float]] = deque(maxlen=settings.rollout.segment_steps)
        self._now = self._last_sent = -math.inf
        self._failure: str | None = None  # Why the last try to begin an episode failed.
        self._trip = 0

    def tick(self, now: float) -> float:
        if now < self._now:
            self.clock_fault("the clock jumped back")
        self._now = now
        goal = self.team[0].goal
        if goal.supervised and goal.trip != self._trip and self.settings.episode.reset == "none":
            self._trip, self._recovery.failures = goal.trip, 0
            self.go_ahead()  # Whoever sent a new goal wants the robot to try again.
        return super().tick(now)

    def clock_fault(self, cause: str) -> None:
        """Stop, and forget every time noted so far."""
        if self._state in (self._stepping, self._ending) and self._failed(self._start):
            self._end(self._finish_step(self._start))
        if self._state != self._idle:
            self._abort("clock", cause)
        self._moves = []
        self._last_sent = -math.inf
        for feed in self.feeds:
            feed.forget()

    def go_ahead(self) -> bool:
        """Let an episode begin. Return whether the robot was waiting for the operator."""
        self._go_ahead = self._state == self._awaiting_operator
        return self._go_ahead

    def has_time_to_spare(self, now: float) -> bool:
        # Just after a command is always the best time, even on a fast simulated clock.
        just_sent = self._now <= self._last_sent
        return self._state != self._stepping or just_sent or self._due - now > self._period / 2

    def timing(self) -> dict[str, float]:
        seconds, lateness = np.array(self._lags or [(self._period, 0.0)]).T
        return {
            "step_seconds": float(seconds.mean()),
            "late_command_rate": float((lateness > _LATE * self._period).mean()),
            "sensor_latency": max((feed.latency for feed in self.feeds), default=0.0),
        }

    def _idle(self, now: float) -> float:
        if missing := self._hold() or self._robot.missing():
            self._moves = []  # The robot may be somewhere else by the time that this is over.
            return self._wait(missing)
        if (stopping := self._last_sent + self._command_latency - now) > 0:
            return stopping  # A stop must not arrive after the reset, and undo it.
        mode, self._since = self.settings.episode.reset, now
        if self._must_turn():
            self._mark(self._zeros)
            self._state = self._turning
        elif mode == "operator" or (mode == "none" and self._recovery.stuck):
            stuck = "the robot seems stuck: free it" if self._recovery.stuck else "place the robot"
            _log.warning("%s, then call the go_ahead service", stuck)
            self._go_ahead, self._state = False, self._awaiting_operator
        elif self._moves:
            self._mark(self._zeros)
            self._last_sent, self._state = -math.inf, self._recovering
        else:
            self._reset(now)
        return 0.0

    def _awaiting_operator(self, now: float) -> float:
        if self._go_ahead and not self._hold():
            self._recovery.failures = 0
            self._reset(now)
        return self._wait(self._hold() or "the operator to call go_ahead")

    def _recovering(self, now: float) -> float:
        if self._stopped(now):
            return 0.0
        if self._recovery.hits_something(self.team[0].new_contacts(-math.inf), now):
            self._stop()
            self._moves, self._state = self._recovery.retreat(self._moves, now), self._idle
            return 0.0
        while self._moves and now - self._since >= self._moves[0][1]:
            self._since += self._moves.pop(0)[1]
            self._last_sent = -math.inf  # The next move is due at once, or this one overshoots.
        if not self._moves:
            self._stop()
            self._reset(now)
            return 0.0
        command, seconds = self._moves[0]
        if now - self._last_sent >= self._period:
            self._move(command)
        return min(self._last_sent + self._period, self._since + seconds) - now

    def _must_turn(self) -> bool:
        return self.team[0].goal.state == "turning"

    def _turning(self, now: float) -> float:
        """Turn on the spot to the goal's heading. The policy does not see it."""
        task, action = self.team[0], self.settings.action
        if not self._must_turn():
            self._end(None)
        elif task.failure() == "collision" or action.top_speed == math.inf:
            self._stop()
            return self._wait("another path, since the robot cannot turn here")
        elif not self._stopped(now) and now - self._last_sent >= self._period:
            turn = self._zeros[0].copy()
            rate = task.goal.heading_error / max(_TURN_SECONDS, 2 * self._period)
            turn[-1] = np.clip(rate, min(action.low[-1], 0), max(action.high[-1], 0))
            self._move(turn)
        return self._last_sent + self._period - now

    def _move(self, command: Array) -> None:
        """Send a command that is not the agent's."""
        try:
            self.team[0].check()
        except InvalidReadingError as error:
            self._abort("invalid_reading", str(error))
        else:
            self._moving, self._last_sent = True, self._robot.send([command])

    def _reset(self, now: float) -> None:
        self._robot.request_reset()
        self._since, self._state = now, self._resetting

    def _resetting(self, now: float) -> float:
        result, episode = self._robot.reset_result(), self.settings.episode
        if result:
            if episode.reset != "none":
                self._note_reset()
            self._start = self._fresh_after = now + episode.settle_time
            self._state = self._starting
        elif result is False and self.team[0].goal.waiting_for:
            self._state = self._idle
        elif now - self._since > (episode.reset_timeout if result is None else _RETRY_SECONDS):
            self._abort("reset_failed", "the reset, or the new goal, failed or did not reply")
        return self._wait("the reset, or the new goal, to succeed")

    def _starting(self, now: float) -> float:
        if missing := self._hold() or self._robot.missing():
            self._fresh_after = max(self._fresh_after, now)
            return self._wait(missing)
        if self._must_turn():
            self._state = self._idle
            return 0.0
        if silent := self._silent(now):
            return self._wait(awaited(silent))
        if late := self._not_fresh():
            return self._wait(self._failure or awaited(late))
        if now < self._fresh_after:
            return self._wait(self._failure, self._fresh_after - now)
        try:
            self._begin()
        except InvalidReadingError as error:
            self._failure = f"a valid reading ({error})"
        else:
            self._failure = self._agent_missing()
        if self._failure:
            self._fresh_after = now + self._period
            return self._wait(self._failure)
        self._grid, self._state = now, self._stepping
        self._act(now)
        return 0.0

    def _stepping(self, now: float) -> float:
        if self._failed(self._start) or self.team[0].trip_ended:
            self._stop()
            self._state = self._ending
        if self._state != self._stepping or self._stopped(now):
            return 0.0
        if now < self._due:
            return self._due - now
        if late := self._not_fresh():
            return self._stretch(now, late)
        ready = max(self._due, *(feed.arrived for feed in self.feeds if feed.sensor), -math.inf)
        began = self._sent
        try:
            ending = self._finish_step(self._start, now - began)
        except InvalidReadingError as error:
            self._abort("invalid_reading", str(error))
            return 0.0
        if ending:
            self._end(ending)
        elif missing := self._agent_missing():
            self._abort("agent", f"waiting for {missing}")
        elif self._act(now):
            self._lags.append((self._sent - began, self._sent - ready))
        return self._due - now

    def _ending(self, now: float) -> float:
        """The robot is stopped. The step counts even if the collision has stopped a sensor."""
        late = self._not_fresh()
        if late and not (self._silent(now) or self._overdue(now)):
            return self._wait(awaited(late))
        self._end(self._finish_step(self._start, now - self._sent))
        return 0.0

    def _stretch(self, now: float, late: list[Feed]) -> float:
        if self._overdue(now):
            self._abort("sensor_gap", f"the readings fall behind: waiting for {awaited(late)}")
        elif now - self._last_sent >= REPEAT_AFTER * self._period:
            self._last_sent = self._robot.send(self._for_bases)
        return self._last_sent + REPEAT_AFTER * self._period - now

    def _overdue(self, now: float) -> bool:
        control = self.settings.control
        return now - self._due > control.max_latency + control.sensor_timeout

    def _act(self, now: float) -> bool:
        """Send the agent's command, unless its readings went stale while it was made."""
        self._decide()
        if stale := self._silent(now + self._robot.seconds_busy()):
            topics = ", ".join(feed.source.topic for feed in stale)
            self._abort("late_action", f"{topics} went stale while the action was chosen")
            return False
        self._moving = True
        self._sent = self._last_sent = self._command()
        self._fresh_after = self._sent + self._command_latency
        # A delay is recovered a little at a time, which keeps the steps in phase with a camera
        # that runs at the control rate.
        self._grid = max(self._grid + self._period, now + _LATE * self._period)
        self._due = max(self._grid, now + _SHORTEST_STEP * self._period)
        return True

    def _not_fresh(self) -> list[Feed]:
        return [feed for feed in self.feeds if feed.sensor and feed.captured < self._fresh_after]

    def _silent(self, now: float) -> list[Feed]:
        timeout = self.settings.control.sensor_timeout
        return [feed for feed in self.feeds if feed.streams and now - feed.arrived > timeout]

    def _stopped(self, now: float) -> bool:
        """Stop the robot if it must not move, and say whether it must not."""
        if hold := self._hold():
            self._abort("hold", f"waiting for {hold}")
        elif silent := self._silent(now):
            self._abort("sensor_gap", f"waiting for {awaited(silent)}")
        elif missing := self._robot.missing():
            self._abort("disconnected", f"waiting for {missing}")
        return self._state == self._idle

    def _end(self, ending: Ending | None) -> None:
        self._stop()
        if self.settings.episode.reset == "none":
            self._moves = self._recovery.plan(ending, self._steps, self.team[0].command)
        self._state = self._idle

    def _abort(self, kind: str, cause: str) -> None:
        self._stop()
        self._moves = []
        self._interrupt(kind, cause)

    def _stop(self) -> None:
        if self._moving:
            self._moving, self._last_sent = False, self._robot.send(self._stops)
