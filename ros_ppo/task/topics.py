"""One robot's topics, as the `Readings` that a task judges."""

from __future__ import annotations

import contextlib
import math
from collections import deque
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Ending
from ros_ppo.navigation.goal_state import GoalStatus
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
from ros_ppo.spec import Array
from ros_ppo.task.task import NO_GOAL, Readings

_FLOAT, _BOOL = "std_msgs/msg/Float32", "std_msgs/msg/Bool"
_NO_CHANGE = 1e-6


class RobotTopics:
    """Give `feeds[topic]` the messages. Call `begin`, then `commanded` and `read` in turn."""

    def __init__(self, settings: Settings, transforms: TransformSource | None = None) -> None:
        self.settings = settings
        relative = settings.action.quantity == "position_change"
        self._joints = commanded_joints(settings) if relative else None
        self._joint_limits = position_limits(settings) if relative else None
        self._observer = Observer(settings, self._joints, transforms)
        self.feeds, self.motion = self._observer.feeds, self._observer.motion
        self.estop = False
        self._distance_feed = self._observer.follow(settings.distance, _FLOAT, sensor=True)
        collision = settings.collision if settings.collision.enabled else Source()
        self._collision_feed = self._observer.follow(collision, _BOOL)
        self._reward_feed = self._observer.follow(settings.task.reward, _FLOAT)
        self._done_feed = self._observer.follow(settings.task.done, _BOOL)
        self._guard_hold: str | None = None
        self._positions: Array = np.zeros(0)
        self._targets: Array = np.zeros(0)
        self.goal = GoalStatus()
        self._goal_changed = self._arrived = self._given_up = False
        self._taken_over: deque[Array] = deque(maxlen=100)
        self.commanded(np.zeros(len(settings.action.low)))

    @property
    def hold(self) -> str | None:
        """What must happen before the robot may move, if anything."""
        return HOLDS["estop"] if self.estop else self._guard_hold or self.goal.waiting_for or None

    @property
    def trip_ended(self) -> bool:
        """Whether the goal node has ended the episode's trip."""
        return self._arrived or self._given_up

    def on_guard(self, reason: str, applied: Array, cause: str = "") -> None:
        self._guard_hold = awaited_by(reason, cause)
        self._stopped_by_guard |= reason in CAUSED_BY_POLICY
        if reason == TELEOP:
            self._taken_over.append(applied)

    def on_goal_status(self, status: GoalStatus) -> None:
        self.goal = status
        if not self.trip_ended:
            self._arrived = status.state in ("arrived", "turning")
            self._given_up = status.state == "failed"

    def on_goal_changed(self) -> None:
        self._goal_changed = True

    def commanded(self, command: Array) -> None:
        """Note that a command, or a reset, is about to be sent."""
        self.command = command
        self._stopped_by_guard = self._hit = False
        self._reports_read = 0
        self._taken_over.clear()
        for feed in self.feeds.values():
            feed.mark()

    def for_base(self) -> Array:
        """Return the last command as the base takes it: a change of position becomes a position."""
        if self._joint_limits is None:
            return self.command
        # A joint that is not asked to move keeps its target, or it would sag a little each step.
        start = np.where(np.abs(self.command) < _NO_CHANGE, self._targets, self._positions)
        self._targets = within_limits(start + self.command, self._targets, *self._joint_limits)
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

    def on_reset(self) -> None:
        """The robot is put in another place."""
        for feed in self.feeds.values():
            feed.on_reset()
        if self.motion:
            self.motion.forget()

    def begin(self) -> Readings:
        """Return an episode's first readings. Raises `InvalidReadingError`."""
        if self.motion and self.settings.lockstep:
            self.motion.forget()  # Each reading counts as a period, and this one may be a repeat.
        self._sensed = self._sense(np.zeros_like(self.command))
        self._check_collision_source()
        self._positions = self._targets = self._read_positions()
        self._goal_changed = self._arrived = self._given_up = False
        return self._sensed

    def read(self, since: float = -math.inf, *, last: bool = False) -> Readings:
        """Return what the `command` led to. Events from before `since` are ignored.

        If the step failed or is a team's `last`, the readings before it stand in for invalid ones.
        """
        self.taken_over = bool(self._taken_over)
        if self.taken_over:  # The step is then judged by the operator's command.
            self.command = np.mean(self._taken_over, 0)
            if self._joints:
                self.command, self._targets = self.command - self._positions, self._taken_over[-1]
        failed, task = self.failure(since), self.settings.task
        rewards, done = [], []
        with contextlib.suppress(*[InvalidReadingError] * bool(failed or last or self.trip_ended)):
            self._sensed, self._positions = self._sense(self.command), self._read_positions()
            for message in self._collision_feed.events_since(since) if self._collision_feed else ():
                self._collided(message)
            rewards = self._events(self._reward_feed, since, task.reward.field)
            done = self._events(self._done_feed, since, task.done.field)
        goal_changed, self._goal_changed = self._goal_changed, False
        return self._sensed._replace(
            collided=self._hit,
            guard_stopped=self._stopped_by_guard,
            goal_changed=goal_changed,
            arrived=self._arrived,
            given_up=self._given_up,
            supervised=self.goal.supervised,
            reward=sum(rewards) / max(len(rewards), 1),
            done=any(done),
        )

    def check(self) -> None:
        """Raise `InvalidReadingError` unless the latest messages could be acted on."""
        self._sense(self.command)
        self._check_collision_source()

    def meaning(self) -> dict[str, Any]:
        return self._observer.meaning()

    def _sense(self, command: Array) -> Readings:
        return Readings(self._observer.read(command), self._read_distance())

    def _check_collision_source(self) -> None:
        """A blind or silent scanner cannot say that there is no collision."""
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

    def _read_distance(self) -> float:
        if self._distance_feed is None:
            return NO_GOAL
        source = self.settings.distance
        distance = checked_reading(source.topic, number, self._distance_feed.message, source.field)
        if distance < 0:
            raise InvalidReadingError(f"{source.topic}: the distance is negative, {distance:.3g}")
        return distance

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
