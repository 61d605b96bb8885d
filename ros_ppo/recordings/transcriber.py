"""Turns a recording's messages into transitions, with the collector's task and recorder."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ros_ppo.acting.actor import Actor, Decision
from ros_ppo.acting.recorder import Recorder
from ros_ppo.errors import RosPpoError
from ros_ppo.recordings.counts import CommandCounts
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import command_of, number
from ros_ppo.sensors.frames import TransformSource
from ros_ppo.sensors.observer import InvalidReadingError
from ros_ppo.sensors.readers import collided
from ros_ppo.settings import Settings
from ros_ppo.settings.parameters import with_changes
from ros_ppo.spec import Array, Spec
from ros_ppo.task.task import Readings, Task
from ros_ppo.task.topics import RobotTopics
from ros_ppo.wire.messages import Segment

# In periods. A new command ends a step after `_SHORTEST_STEP`, any message after `_LONGEST_STEP`.
_SHORTEST_STEP, _LONGEST_STEP = 0.9, 1.5
_DISTANCE_NOISE = 0.1


class _RecordedActor(Actor):
    """An actor that returns the recorded command."""

    memory_size = 0

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.command = np.zeros(0)

    def act(self, observation: Mapping[str, Array], *_: Any, **__: Any) -> Decision:
        command = self.command[None]
        return Decision(self.spec.action.from_command(command), command, np.zeros(1), None)


class Transcriber:
    """Give it messages in the order recorded, then call `finish`. Each segment is an episode.

    In lock-step, a step is a command and the messages that answer it. Other messages mean a reset.
    In real time, a step lasts a period, or until every sensor has a reading captured after its
    start, and its action is the mean command over that time.
    """

    def __init__(self, settings: Settings, transforms: TransformSource | None = None) -> None:
        if len(settings.team.robots) > 1:
            raise RosPpoError("a bag is imported for one robot: leave out team.robots")
        if settings.action.type == "trajectory" or settings.action.quantity == "position_change":
            raise RosPpoError("a bag cannot be imported for a trajectory or for position_change")
        self._settings = with_changes(settings, {"rollout.episodes": 1})
        self._topics, self._task = RobotTopics(settings, transforms), Task(settings)
        self.feeds, self._action = self._topics.feeds, settings.action.spec()
        self._sensors = [feed for feed in self.feeds.values() if feed.sensor]
        self.counts = CommandCounts()
        self.spec: Spec | None = None
        self._recorder: Recorder | None = None
        self._in_episode = False
        self._commands: list[tuple[float, Array]] = []  # The commands of the current step.
        self._now = self._commanded_at = self._ended_at = -math.inf
        self._awaited = ""  # The sensor that the current step has waited for.

    def on_message(self, topic: str, message: Any, now: float) -> None:
        self._pass_time(now)
        if self._commands and not self._settings.lockstep and self._is_over(now, _LONGEST_STEP):
            held = self._commands[-1][1]
            self._finish_step(now)
            if self._in_episode:
                self._begin_step(held, now)
        self.feeds[topic].receive(message, now)
        answered = all(feed.count for feed in self.feeds.values())
        if self._settings.lockstep and self._commands and answered:
            self._finish_step(now)

    def on_command(self, message: Any, now: float) -> None:
        self._pass_time(now)
        size, self._commanded_at = len(self._settings.action.low), now
        try:
            command = command_of(message, size, self._settings.robot.wheelbase)
        except (AttributeError, ValueError):
            raise RosPpoError(f"a {type(message).__name__} is not a command") from None
        if command.shape != (size,) or not np.isfinite(command).all():
            self.counts.add()
            self._skip(f"the command was not {size} finite numbers", now)
            return
        if self._settings.lockstep:
            if self._commands:
                self.counts.add()
                self._skip("a topic did not answer the command", now)
                return
            if self._in_episode and any(feed.count for feed in self._sensors):
                self._end(now)
        elif self._commands:
            if not self._is_over(now, _SHORTEST_STEP):
                self.counts.add()
                self._commands.append((now, command))
                return
            self._finish_step(now)
        self.counts.add()
        if self._in_episode or self._begin_episode(command, now):
            self._begin_step(command, now)

    def finish(self) -> list[Segment]:
        if self._commands:
            self._skip("the recording ended", math.inf)
        self._end(math.inf)
        return self._recorder.segments if self._recorder else []

    def _is_over(self, now: float, periods: float) -> bool:
        began, period = self._commands[0][0], self._settings.period
        reached_base = began + self._settings.command_latency
        late = [feed.source.topic for feed in self._sensors if feed.captured < reached_base]
        if late and now - began >= _LONGEST_STEP * period:
            self._awaited = late[0]
        return not late and now - began >= periods * period

    def _pass_time(self, now: float) -> None:
        before, self._now = self._now, now
        if self._settings.lockstep:
            return
        if now < before:
            if self._in_episode:
                self._skip("the clock jumped back", now)
            self._ended_at = now
            for feed in self.feeds.values():
                feed.forget()
        elif not self._commands:
            return
        elif silent := self._silent(now):
            self._skip(silent, now)
        elif now - self._commanded_at > self._settings.control.sensor_timeout:
            self._skip("the commands stopped", now)

    def _silent(self, now: float) -> str | None:
        for feed in self.feeds.values():
            if feed.streams and now - feed.arrived > self._settings.control.sensor_timeout:
                return _describe_fault(feed, "was silent")
        return None

    def _begin_episode(self, command: Array, now: float) -> bool:
        try:
            if reason := self._cannot_begin(command, now):
                self.counts.skip(reason)
                return False
            self._task.begin(Readings.of([self._topics.begin()]))
        except RosPpoError as error:
            self.counts.skip(str(error))
            return False
        if self._recorder is None:
            self.spec = self._task.spec(self._topics.meaning())
            self._actor = _RecordedActor(self.spec)
            self._recorder = Recorder(self.spec, 1, self._settings, np.random.default_rng(0))
            self._recorder.set_actor(self._actor, 0)
        self._in_episode, self._started_at = True, now
        return True

    def _cannot_begin(self, command: Array, now: float) -> str | None:
        settings = self._settings
        for feed in self._sensors:
            if not (feed.count if settings.lockstep else feed.captured > self._ended_at):
                return _describe_fault(feed, "had nothing new")
        if settings.lockstep:
            return None
        if silent := self._silent(now):
            return silent
        self._topics.check()
        bumper = self.feeds.get(settings.collision.topic) if settings.collision.enabled else None
        touching = False
        if bumper and now - bumper.arrived <= settings.period:
            touching = collided(bumper.reading, settings)
        at_goal = settings.distance.topic and self._distance() < settings.episode.goal_radius
        if touching or at_goal:
            return f"between episodes, {'in contact' if touching else 'at the goal'}"
        return None if command.any() else "between episodes, standing still"

    def _begin_step(self, command: Array, now: float) -> None:
        self._commands, self._distance_before = [(now, command)], self._distance()
        self._awaited = ""
        self._topics.commanded(command)

    def _finish_step(self, now: float) -> None:
        times, commands = zip(*self._commands, strict=True)
        lockstep, seconds = self._settings.lockstep, now - times[0]
        mean = commands[0] if lockstep else np.diff([*times, now]) @ np.array(commands) / seconds
        command = self._action.to_command(self._action.from_command(mean))
        try:
            self._topics.check()
            if not lockstep and self._jumped(np.array(commands), seconds):
                self._skip("the goal distance jumped", now)
                return
            self._topics.command = command
            readings = self._topics.read(-math.inf if lockstep else self._started_at)
        except InvalidReadingError as error:
            self._skip(str(error), now)
            return
        assert self._recorder is not None
        self.counts.keep()
        if self._awaited:
            self.counts.stretched(self._awaited, seconds)
        self.counts.clipped += not np.allclose(command, mean, atol=1e-3)
        self._actor.command = command
        self._recorder.act(self._task.observation)
        self._recorder.observe(self._task.step(command[None], Readings.of([readings]), seconds))
        self._commands = []
        self._topics.commanded(command)
        if not self._task.active[0]:
            self._end(now)

    def _jumped(self, commands: Array, seconds: float) -> bool:
        """Whether the distance changed more than driving explains: a reset, or a new goal."""
        action = self._settings.action
        if action.drives_joints:
            return False
        speed = np.linalg.norm(np.vstack([commands, action.low, action.high])[:, :-1], axis=1).max()
        return abs(self._distance() - self._distance_before) > 2 * speed * seconds + _DISTANCE_NOISE

    def _distance(self) -> float:
        source = self._settings.distance
        return number(self.feeds[source.topic].message, source.field) if source.topic else 0.0

    def _skip(self, reason: str, now: float) -> None:
        self.counts.skip(reason)
        self._end(now)
        for feed in self.feeds.values():
            feed.mark()

    def _end(self, now: float) -> None:
        self._in_episode, self._commands, self._ended_at = False, [], now
        if self._settings.episode.reset != "none":
            self._topics.on_reset()
        if self._recorder:
            self._recorder.interrupt()


def _describe_fault(feed: Feed, otherwise: str) -> str:
    topic = feed.source.topic
    return f"{topic}: {feed.trouble}" if feed.trouble else f"{topic} {otherwise}"
