"""Joint states. Several publishers may share a topic, each with its own joints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.feeds import Feed
from ros_ppo.settings.sensors import ControlSettings, ObservationSettings, Source
from ros_ppo.spec import Array

JOINT_STATE = "sensor_msgs/msg/JointState"
_MAX_JOINTS = 1024


def read_joints(message: Any, settings: ObservationSettings) -> Array:
    """Return positions, then velocities, by name: publishers may list joints in any order."""
    names = list(message.name)
    wanted = settings.joints or sorted(names)
    if missing := [name for name in wanted if name not in names]:
        raise RosPpoError(f"the joint {missing[0]} is not among {', '.join(names)}")
    order = [names.index(name) for name in wanted]
    parts = [np.asarray(getattr(message, part), np.float32)[order] for part in _parts(message)]
    return np.concatenate(parts)


def _parts(message: Any) -> list[str]:
    parts = [part for part in ("position", "velocity") if len(getattr(message, part))]
    if not parts or any(len(getattr(message, part)) != len(message.name) for part in parts):
        raise RosPpoError("position and velocity must each be empty or have an entry for each name")
    return parts


class JointFeed(Feed):
    """A feed whose age is that of the oldest joint that its `observations` read.

    An observation that names no joints gets all joints that were known at its first reading.
    """

    def __init__(self, observations: Sequence[ObservationSettings], control: ControlSettings):
        self._named = {joint for each in observations for joint in each.joints}
        self._takes_all = not all(each.joints for each in observations)
        self._all: tuple[str, ...] = ()
        self._publishers: dict[str, Feed] = {}  # By joint.
        super().__init__(observations[0], JOINT_STATE, control)

    def forget(self) -> None:
        self._publishers.clear()
        super().forget()

    def mark(self) -> None:
        super().mark()
        for feed in self._publishers.values():
            feed.mark()

    def receive(self, message: Any, now: float) -> None:
        if not hasattr(message, "name") or not hasattr(message, "velocity"):
            self.trouble = f"it is a {type(message).__name__}, not a JointState"
            return
        names = sorted(message.name)
        feed = self._publishers.get(names[0]) if names else None
        if feed is None or (feed.message and sorted(feed.message.name) != names):
            feed = Feed(Source(), JOINT_STATE, self._control)
        feed.receive(message, now)
        if len(self._publishers) < _MAX_JOINTS:
            self._publishers.update(dict.fromkeys(names, feed))
        wanted = self._named.union(self._all or self._publishers if self._takes_all else ())
        if missing := sorted(wanted - self._publishers.keys()):
            self.trouble = f"the joint {missing[0]} is not among {', '.join(self._publishers)}"
        elif not wanted:
            self.trouble = "it names no joint"
        elif wanted.intersection(names):
            self.message = self.reading = message
            if self.events:
                self._unread.append((now, message))
            self._summarize({joint: self._publishers[joint] for joint in sorted(wanted)}, now)

    def joints_of(self, observation: ObservationSettings) -> tuple[str, ...]:
        if not observation.joints:
            self._all = self._all or tuple(sorted(self._publishers))
        return observation.joints or self._all

    def message_for(self, observation: ObservationSettings) -> Any:
        if observation.type != "joints":
            return self.message
        joints = self.joints_of(observation)
        if self.arrived == -math.inf:
            raise RosPpoError(self.trouble or "no message has arrived")
        messages = [self._publishers[joint].message for joint in joints]
        if all(each is messages[0] and len(each.name) == len(joints) for each in messages):
            return messages[0]
        merged = SimpleNamespace(name=joints, position=(), velocity=())
        for part in set.intersection(*(set(_parts(each)) for each in messages)):
            pairs = zip(joints, messages, strict=True)
            setattr(merged, part, [getattr(m, part)[list(m.name).index(j)] for j, m in pairs])
        return merged

    def _summarize(self, feeds: dict[str, Feed], now: float) -> None:
        joint, stalest = min(feeds.items(), key=lambda item: item[1].captured)
        self.captured, self.trouble = stalest.captured, stalest.trouble
        self.latency, self.clock_offset = stalest.latency, stalest.clock_offset
        self.arrived = min(feed.arrived for feed in feeds.values())
        counts = [feed.count for feed in feeds.values()]
        self.count = max(counts) if all(counts) else 0
        if not self.trouble and now - stalest.arrived > self._control.sensor_timeout / 2:
            self.trouble = f"the joint {joint} is no longer published"
