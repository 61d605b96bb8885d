"""One robot's topics as observations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import is_ranging
from ros_ppo.sensors.frames import TransformSource
from ros_ppo.sensors.joints import JointFeed
from ros_ppo.sensors.readers import READERS
from ros_ppo.sensors.scanner import LASER_SCAN, ScanFeed
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import meaning_of
from ros_ppo.settings.sensors import ObservationSettings, Source
from ros_ppo.spec import Array, Arrays

if TYPE_CHECKING:
    from ros_ppo.sensors.motion_watch import MotionWatch

T = TypeVar("T")
_LARGEST = float(np.finfo(np.float32).max)


class InvalidReadingError(RosPpoError):
    """A message that must not be acted on."""


class Observer:
    """Give `feeds[topic]` the messages. Reading them may raise `InvalidReadingError`.

    `joints` are followed too, though not observed.
    """

    def __init__(
        self,
        settings: Settings,
        joints: ObservationSettings | None = None,
        transforms: TransformSource | None = None,
    ) -> None:
        self.settings, self._transforms = settings, transforms
        self.feeds: dict[str, Feed] = {}
        self._observed = settings.enabled_observations
        self._shapes: dict[str, tuple[int, ...]] = {}
        jointed = [each for each in self._observed.values() if each.type == "joints"]
        jointed += [joints] if joints else []
        for topic in {each.topic for each in jointed}:
            sharing = [each for each in jointed if each.topic == topic]
            self.feeds[topic] = JointFeed(sharing, settings.control)
        for each in [*self._observed.values(), *jointed]:
            if each.type in READERS:
                self.follow(each, READERS[each.type].usual_type, sensor=True)
        self.motion = self._watch_motion() if settings.sweeps_observation else None

    def follow(self, source: Source, usual_type: str, *, sensor: bool = False) -> Feed | None:
        if not source.topic:
            return None
        new = feed_for(source, usual_type, self.settings, self._transforms)
        feed = self.feeds.setdefault(source.topic, new)
        if source.qos != "auto" or source.message_type:
            feed.source = source
        feed.sensor |= sensor
        feed.events |= not sensor
        feed.streams |= sensor or is_ranging(source.message_type)
        return feed

    def read(self, command: Array) -> Arrays:
        readings = {}
        for key, each in self._observed.items():
            if each.type == "last_action":
                readings[key] = command.astype(np.float32)
                continue
            if self.motion and each.type == "sweeps":
                readings[key] = checked_reading(each.topic, type(self.motion).read, self.motion)
                continue
            reading = checked_reading(each.topic, read_observation, self.feeds[each.topic], each)
            if self._shapes.setdefault(key, reading.shape) != reading.shape:
                raise InvalidReadingError(
                    f"{each.topic}: the shape changed from {self._shapes[key]} to {reading.shape}"
                )
            readings[key] = reading
        return readings

    def meaning(self) -> dict[str, Any]:
        """Return `Spec.meaning`, with the joints that were found where none were named."""
        meaning = meaning_of(self.settings)
        for key, each in self._observed.items():
            if each.type == "joints" and isinstance(feed := self.feeds[each.topic], JointFeed):
                meaning[f"observations.{key}.joints"] = list(feed.joints_of(each))
        return meaning

    def _watch_motion(self) -> MotionWatch:
        from ros_ppo.sensors.motion_watch import MotionWatch  # Other robots need no numba.

        scans = self.follow(
            self._observed[self.settings.sweeps_observation], LASER_SCAN, sensor=True
        )
        odometry = self.follow(
            self.settings.guard.pose, READERS["odometry"].usual_type, sensor=True
        )
        assert isinstance(scans, ScanFeed) and odometry
        return MotionWatch(scans, odometry, self.settings)


def feed_for(
    source: Source, usual_type: str, settings: Settings, transforms: TransformSource | None
) -> Feed:
    """Return a feed that interprets scans, if anything reads this topic as a scan."""
    scans = [each for each in settings.enabled_observations.values() if each.reads_scans]
    if source.topic in {each.topic for each in (*scans, settings.collision, settings.guard.scan)}:
        return ScanFeed(source, usual_type, settings, transforms)
    return Feed(source, usual_type, settings.control)


def read_observation(feed: Feed, settings: ObservationSettings) -> Array:
    return READERS[settings.type].read(feed.message_for(settings), settings)


def checked_reading(topic: str, read: Callable[..., T], message: Any, *arguments: Any) -> T:
    try:
        reading = read(message, *arguments)
    except RosPpoError as error:
        raise InvalidReadingError(f"{topic}: {error}") from None
    except (AttributeError, TypeError) as error:
        raise InvalidReadingError(f"{topic}: the wrong type of message ({error})") from None
    if not _finite(reading):
        raise InvalidReadingError(f"{topic}: the reading is NaN or infinite")
    return reading


def _finite(reading: Any) -> bool:
    if not isinstance(reading, np.ndarray):
        return abs(reading) <= _LARGEST  # Rewards are stored as float32.
    if reading.ndim == 1:  # For a few numbers, NumPy's calls cost more than Python's loop.
        return all(map(math.isfinite, reading.tolist()))
    return reading.dtype.kind != "f" or bool(np.isfinite(reading).all())
