"""A topic's latest message, and when it was captured."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from ros_ppo.sensors.fields import stamp_of
from ros_ppo.settings.sensors import ControlSettings, Source

_DELAYS_KEPT = 100
_EVENTS_KEPT = 1000


class Feed:
    """A `sensor` must be fresh for each step. A feed of `events` keeps each message until read.

    A message was captured at its stamp, or on arrival if it has none. Stamps from the future, or
    always older than `control.max_latency`, come from an offset clock: they are shifted so that
    the quickest recent message took `control.assumed_latency`.
    """

    def __init__(self, source: Source, usual_type: str, control: ControlSettings) -> None:
        self.source, self.usual_type, self._control = source, usual_type, control
        self.sensor = self.events = False
        self.clock_offset = self.latency = 0.0
        self._delays: deque[float] = deque(maxlen=_DELAYS_KEPT)
        self._unread: deque[tuple[float, Any]] = deque(maxlen=_EVENTS_KEPT)
        self.forget()

    def forget(self) -> None:
        """Drop all that is known, as when the clock has jumped."""
        self.message: Any = None
        self.arrived = self.captured = -math.inf
        self._stamp: float | None = None
        self._delays.clear()
        self.mark()

    def mark(self) -> None:
        """Begin a step: count messages and keep events from here on."""
        self.count = 0
        self._unread.clear()

    def receive(self, message: Any, now: float) -> None:
        self.count += 1
        stamp = None if self._control.mode == "lockstep" else stamp_of(message)
        captured = now if stamp is None else self._captured(stamp, now)
        if self.events:
            self._unread.append((captured, message))
        # A stamp that stands still is a stuck driver. One out of order is old news.
        if stamp is None or (stamp != self._stamp and captured >= self.captured):
            self.message, self.arrived, self.captured = message, now, captured
        self._stamp = stamp

    def events_since(self, time: float) -> list[Any]:
        return [message for captured, message in self._unread if captured >= time]

    def _captured(self, stamp: float, now: float) -> float:
        self._delays.append(now - stamp)
        quickest, control = min(self._delays), self._control
        # A simulated clock reaches this node in ticks, so a stamp may be a little ahead of it.
        trusted = -0.5 / control.rate_hz <= quickest <= control.max_latency
        offset = 0.0 if trusted else control.assumed_latency - quickest
        if abs(offset - self.clock_offset) > control.assumed_latency:
            self.captured = -math.inf  # It was reckoned with the old offset.
        self.clock_offset = offset
        captured = min(stamp - offset, now)
        self.latency = now - captured
        return captured
