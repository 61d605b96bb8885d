"""One robot's steps: what it observed, what it earned and how its episode ended."""

from __future__ import annotations

import contextlib
import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Ending
from ros_ppo.navigation.trips import GoalStatus
from ros_ppo.safety.joints import commanded_joints
from ros_ppo.safety.motion import position_limits, within_limits
from ros_ppo.safety.reasons import CAUSED_BY_POLICY, HOLDS, TELEOP, awaited_by
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import number
from ros_ppo.sensors.frames import TransformSource
from ros_ppo.sensors.observer import InvalidReadingError, Observer, checked_reading
from ros_ppo.sensors.readers import collided
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import ObservationSettings, Source
from ros_ppo.spec import Array, Arrays, Spec
from ros_ppo.task.custom import Transition, Verdict, load_function
from ros_ppo.task.reward import navigation_verdict, reward_terms
from ros_ppo.task.shaping import Shaping

_FLOAT, _BOOL = "std_msgs/msg/Float32", "std_msgs/msg/Bool"
_NO_CHANGE = 1e-6
_TRIP_ENDINGS: dict[str, Ending] = {"arrived": "success", "turning": "success", "failed": "timeout"}


class Step(NamedTuple):
    """`executed` is the operator's command, if one took over."""

    observation: Arrays
    reward_terms: Array
    ending: Ending | None
    executed: Array | None


class RobotTask:
    """Give `feeds[topic]` the messages. Call `begin`, then `commanded` and `step` in turn."""

    def __init__(self, settings: Settings, transforms: TransformSource | None = None) -> None:
        self.settings = settings
        relative = settings.action.quantity == "position_change"
        self._joints = commanded_joints(settings) if relative else None
        self._joint_limits = position_limits(settings) if relative else None
        self._observer = Observer(settings, self._joints, transforms)
        self.feeds = self._observer.feeds
        self.estop = False
        self._action = settings.action.spec()
        self._distance_feed = self._observer.follow(settings.distance, _FLOAT, sensor=True)
        collision = settings.collision if settings.collision.enabled else Source()
        self._collision_feed = self._observer.follow(collision, _BOOL)
        self._reward_feed = self._observer.follow(settings.task.reward, _FLOAT)
        self._done_feed = self._observer.follow(settings.task.done, _BOOL)
        self._function = load_function(settings.task.function) if settings.task.function else None
        self._shaping = Shaping(settings)
        self._guard_hold: str | None = None
        self._goal_changes = 0
        self._positions: Array = np.zeros(0)
        self._targets: Array = np.zeros(0)
        self.goal = GoalStatus()
        self.trip_ending: Ending | None = None
        """Set once the goal node has ended the episode's trip."""
        self._taken_over: deque[Array] = deque(maxlen=100)
        self.commanded(np.zeros(len(settings.action.low)))

    @property
    def hold(self) -> str | None:
        """What must happen before the robot may move, if anything."""
        return HOLDS["estop"] if self.estop else self._guard_hold or self.goal.waiting_for or None

    def on_guard(self, reason: str, applied: Array, cause: str = "") -> None:
        self._guard_hold = awaited_by(reason, cause)
        self._stopped_by_guard |= reason in CAUSED_BY_POLICY
        if reason == TELEOP:
            self._taken_over.append(applied)

    def on_goal_status(self, status: GoalStatus) -> None:
        self.goal = status
        self.trip_ending = self.trip_ending or _TRIP_ENDINGS.get(status.state)

    def on_goal_changed(self) -> None:
        # Two steps, since the new distance and this news travel on separate topics.
        self._goal_changes = 2

    def commanded(self, command: Array) -> None:
        """Note that a command, or a reset, is about to be sent."""
        self._command = command
        self._stopped_by_guard = self._hit = False
        self._reports_read = 0
        self._taken_over.clear()
        for feed in self.feeds.values():
            feed.mark()

    def amend(self, command: Array) -> None:
        """Change the command that was noted, and keep all that has happened since."""
        self._command = command

    def for_base(self) -> Array:
        """Return the last command as the base takes it: a change of position becomes a position."""
        if self._joint_limits is None:
            return self._command
        # A joint that is not asked to move keeps its target, or it would sag a little each step.
        start = np.where(np.abs(self._command) < _NO_CHANGE, self._targets, self._positions)
        self._targets = within_limits(start + self._command, self._targets, *self._joint_limits)
        return self._targets

    def new_contacts(self, since: float) -> list[bool]:
        """Return the valid reports of the collision source that came since the last call."""
        feed, contacts = self._collision_feed, []
        if feed and (new := feed.count - self._reports_read) > 0:
            self._reports_read = feed.count
            for message in feed.events_since(since)[-new:]:
                with contextlib.suppress(InvalidReadingError):
                    contacts.append(self._collided(message))
        return contacts

    def failure(self, since: float = -math.inf) -> Ending | None:
        """Return how the step under way has failed, as soon as it has."""
        self._hit = self._hit or any(self.new_contacts(since))
        return "collision" if self._hit else "guard_stop" if self._stopped_by_guard else None

    def begin(self) -> Arrays:
        """Return an episode's first observation. Raises `InvalidReadingError`."""
        readings = self._observer.read(np.zeros_like(self._command))
        self._distance = self._read_distance()
        self._check_collision_source()
        self._positions = self._targets = self._read_positions()
        self._steps = self._goal_changes = 0
        self.trip_ending = None
        self._observation = self._observer.begin(readings)
        return self._observation

    def step(
        self, since: float = -math.inf, seconds: float | None = None, *, last: bool = False
    ) -> Step:
        """Judge the last command, sent `seconds` ago. Events from before `since` are ignored.

        A step that failed, or is a team's `last`, is judged even if its readings are invalid.
        """
        executed = np.mean(self._taken_over, 0) if self._taken_over else None
        if executed is not None and self._joints:
            executed, self._targets = executed - self._positions, self._taken_over[-1]
        command = self._command if executed is None else executed
        failure, before, distance = self.failure(since), self._observation, self._distance
        tolerated = (InvalidReadingError,) if failure or last or self.trip_ending else ()
        with contextlib.suppress(*tolerated):
            readings, distance = self._observer.read(command), self._read_distance()
            self._positions = self._read_positions()
            self._observation = self._observer.advance(readings)
            for message in self._collision_feed.events_since(since) if self._collision_feed else ():
                self._collided(message)
        self._steps += 1

        previous = None if self._goal_changes else self._distance
        self._distance, self._goal_changes = distance, max(self._goal_changes - 1, 0)
        terms, ending = navigation_verdict(
            self.settings, previous, distance, bool(failure), seconds
        )
        terms += reward_terms(custom=self._shaping.reward(self._observation, command))
        if self.trip_ending and not (failure or ending):
            ending = self.trip_ending
            terms += reward_terms(success=ending == "success")
        ending = failure or ending
        if self._function or self._reward_feed or self._done_feed:
            transition = Transition(before, command, self._observation, self._steps)
            verdict = Verdict()
            with contextlib.suppress(*tolerated):
                verdict = self._custom(transition, since)
            won = verdict.success and not ending
            terms += reward_terms(custom=verdict.reward, success=won)
            if not ending and (won or verdict.done):
                ending = "success" if won else "done"
        if not (ending or self.goal.supervised) and self._steps >= self.settings.episode.max_steps:
            ending = "timeout"
        return Step(self._observation, terms, ending, executed)

    def check(self) -> None:
        """Raise `InvalidReadingError` unless the latest messages could be acted on."""
        self._observer.read(self._command)
        self._read_distance()
        self._check_collision_source()

    def spec(self) -> Spec:
        """Return the spec. Vector sizes come from the messages, so `begin` comes first."""
        observer = self._observer
        return Spec(observations=observer.specs(), action=self._action, meaning=observer.meaning())

    def _check_collision_source(self) -> None:
        """A scanner that is blind, or has yet to speak, must not pass for no collision."""
        if (feed := self._collision_feed) and feed.streams:
            if feed.message is None:
                raise InvalidReadingError(f"{feed.source.topic}: {feed.trouble or 'no message'}")
            self._collided(feed.reading)

    def _collided(self, message: Any) -> bool:
        return checked_reading(self.settings.collision.topic, collided, message, self.settings)

    def _read_positions(self) -> Array:
        if (joints := self._joints) is None:
            return np.zeros(0)
        feed = self.feeds[joints.topic]
        return checked_reading(joints.topic, _positions_in, feed, joints)

    def _read_distance(self) -> float | None:
        if self._distance_feed is None:
            return None
        source = self.settings.distance
        distance = checked_reading(source.topic, number, self._distance_feed.message, source.field)
        if distance < 0:
            raise InvalidReadingError(f"{source.topic}: the distance is negative, {distance:.3g}")
        return distance

    def _custom(self, transition: Transition, since: float) -> Verdict:
        task = self.settings.task
        rewards = self._events(self._reward_feed, since, task.reward.field)
        done = self._events(self._done_feed, since, task.done.field)
        verdict = self._function(transition) if self._function else Verdict()
        reward = verdict.reward + sum(rewards) / max(len(rewards), 1)
        return Verdict(reward, verdict.done or any(done), verdict.success)

    @staticmethod
    def _events(feed: Feed | None, since: float, field: str) -> list[float]:
        if feed is None:
            return []
        return [
            checked_reading(feed.source.topic, number, m, field) for m in feed.events_since(since)
        ]


def _positions_in(feed: Feed, joints: ObservationSettings) -> Array:
    states = feed.message_for(joints)
    if len(states.position) != len(states.name):
        raise RosPpoError("the joints have no positions")
    return np.array([states.position[list(states.name).index(name)] for name in joints.joints])
