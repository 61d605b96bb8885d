"""A topic's latest message, and when it was captured."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from typing import Any

from ros_ppo.sensors.fields import is_ranging, stamp_of, sweep_seconds
from ros_ppo.sensors.stamps import StampClock
from ros_ppo.settings.sensors import ControlSettings, ObservationSettings, Source

_EVENTS_KEPT = 1000


class Feed:
    """A `sensor` must be fresh for each step. A feed of `events` keeps each message until read.

    A feed that `streams` is faulty when it is silent, as a scanner is and a bumper is not.
    A message was captured at its stamp, a scan when its last ray was, and a message with no stamp
    on arrival. One of unknown age does not become the `message`, and `trouble` says why.
    """

    def __init__(self, source: Source, usual_type: str, control: ControlSettings) -> None:
        self.source, self.usual_type, self._control = source, usual_type, control
        self.sensor = self.events = self.streams = False
        self.clock_offset = self.latency = self._told_latency = 0.0
        self._unread: deque[tuple[float, Any]] = deque(maxlen=_EVENTS_KEPT)
        self.forget()

    def forget(self) -> None:
        """Drop all that is known, as when the clock has jumped."""
        self.message: Any = None
        self.reading: Any = None
        """The `message`, after `_interpret`."""
        self.trouble: str | None = None
        self.arrived = self.captured = self.began = -math.inf
        self._stamp: float | None = None
        self._clock = StampClock(self._control)
        self.mark()

    def mark(self) -> None:
        """Begin a step: count messages and keep events from here on."""
        self.count = 0
        self._unread.clear()

    def receive(self, message: Any, now: float) -> Any:
        """Take a message, and return its reading, whatever its age."""
        self.count += 1
        self.streams = self.streams or is_ranging(type(message).__name__)
        stamp = None if self._control.mode == "lockstep" else stamp_of(message)
        captured, trouble = (now, None) if stamp is None else self._date(stamp, now)
        began, captured = captured, min(captured + sweep_seconds(message), now)
        reading = self._interpret(message)
        if self.events:  # A collision of unknown age may be happening now.
            self._unread.append((now if trouble else captured, reading))
        if trouble:
            self.trouble = trouble
        elif stamp is None or captured >= self.captured:  # Ignore a message out of order.
            self.message, self.arrived, self.captured, self.trouble = message, now, captured, None
            self.reading, self.began = reading, began
        self._stamp = stamp
        return reading

    def message_for(self, observation: ObservationSettings) -> Any:
        """Return what an observation of this topic is read from."""
        return self.message

    def events_since(self, time: float) -> list[Any]:
        return [message for captured, message in self._unread if captured >= time]

    def on_reset(self) -> None:
        """Note that the robot may have been put in another place."""

    def _interpret(self, message: Any) -> Any:
        return message

    def _date(self, stamp: float, now: float) -> tuple[float, str | None]:
        """Return when a message was captured, and any reason not to use it."""
        if not now:  # A simulated clock is 0 until it is heard.
            return now, "the clock has not started"
        if stamp == self._stamp:
            return now, "its stamps stand still"
        offset = self._clock.offset(stamp, now)
        if abs(offset - self.clock_offset) > self._control.assumed_latency:
            self.captured = -math.inf  # That time used the old offset.
        captured = min(stamp - offset, now)
        self.clock_offset, self.latency = offset, now - captured
        if self.latency <= self._control.max_latency:
            return captured, None
        # A node logs a reason to wait only if its text stays the same, so keep the number.
        if not (self.trouble and abs(self.latency - self._told_latency) < 1):
            self._told_latency = self.latency
        return captured, (
            f"its stamps are {self._told_latency:.1f} s old. If it is that late, raise "
            "control.max_latency; if its clock is offset, run chrony or set control.old_stamps "
            "to shift"
        )


def awaited(feeds: Iterable[Feed]) -> str:
    """Return what is missing from these feeds, to follow "waiting for"."""
    feeds = list(feeds)
    silent = ", ".join(feed.source.topic for feed in feeds if not feed.trouble)
    troubled = [f"a usable message on {f.source.topic} ({f.trouble})" for f in feeds if f.trouble]
    return " and ".join([f"a message on {silent}"] * bool(silent) + troubled)
