"""Separates a sensor's clock offset from its latency, where that is possible."""

from __future__ import annotations

import math
from collections import deque

from ros_ppo.settings.sensors import ControlSettings

# No sensor is this many seconds late, so older stamps come from another clock.
OTHER_CLOCK_SECONDS = 300.0
_RECENT_SECONDS = 5.0
_DRIFT = 1e-3  # Ten times the relative drift of two quartz clocks.


def usable_within(control: ControlSettings, seconds: float) -> ControlSettings:
    """Return settings for a reader that needs messages younger than `seconds`.

    With `old_stamps: shift`, older stamps then count as a clock offset.
    """
    if control.old_stamps == "hold":
        return control
    return control.model_copy(update={"max_latency": min(control.max_latency, seconds)})


class StampClock:
    """The clock behind one publisher's stamps.

    The clock counts as offset if the stamps are in the future, or older than `OTHER_CLOCK_SECONDS`,
    or older than `control.max_latency` while `control.old_stamps` is `shift`. The fastest message
    is then assumed to have had `control.assumed_latency`. Any further delay counts as latency.
    """

    def __init__(self, control: ControlSettings) -> None:
        self._control = control
        self._recent: deque[tuple[float, float]] = deque()  # (time, delay), both ascending.
        self._quickest, self._time = math.inf, -math.inf

    def offset(self, stamp: float, now: float) -> float:
        """Record a message's stamp, and return the seconds by which its clock is ahead."""
        control, recent = self._control, self._recent_quickest(now - stamp, now)
        # A simulated clock reaches this node in ticks, so a stamp may be a little ahead of it.
        ahead = recent < -0.5 / control.rate_hz
        oldest = control.max_latency if control.old_stamps == "shift" else OTHER_CLOCK_SECONDS
        oldest = max(oldest, control.max_latency)
        if not ahead and recent <= oldest:
            self._quickest = math.inf
            return 0.0
        # A queue that builds up in the driver must not look like a clock that falls behind.
        self._quickest = min(self._quickest + _DRIFT * max(now - self._time, 0), recent)
        if recent - self._quickest > oldest:  # The clock was set.
            self._quickest = recent
        self._time = now
        return control.assumed_latency - self._quickest

    def _recent_quickest(self, delay: float, now: float) -> float:
        while self._recent and self._recent[-1][1] >= delay:
            self._recent.pop()
        self._recent.append((now, delay))
        while abs(now - self._recent[0][0]) > _RECENT_SECONDS:
            self._recent.popleft()
        return self._recent[0][1]
