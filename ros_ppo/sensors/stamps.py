"""Separates a sensor's clock offset from its latency, where that is possible."""

from __future__ import annotations

import math
from collections import deque

from ros_ppo.settings.sensors import ControlSettings

# No sensor is this many seconds late, so older stamps come from another clock.
OTHER_CLOCK_SECONDS = 300.0
_RECENT_SECONDS = 5.0
_DRIFT = 1e-3  # Ten times what two quartz clocks drift apart by.


def usable_within(control: ControlSettings, seconds: float) -> ControlSettings:
    """Return the settings for a reader that cannot use an older message, so `shift` must help."""
    if control.old_stamps == "hold":
        return control
    return control.model_copy(update={"max_latency": min(control.max_latency, seconds)})


class StampClock:
    """The clock behind one publisher's stamps.

    It is offset if they lie in the future, are older than any sensor is late, or are older than
    `control.max_latency` and the user says to shift them. The quickest message is then taken to
    have needed `control.assumed_latency`, and those that are slower are late by that much.
    """

    def __init__(self, control: ControlSettings) -> None:
        self._control = control
        self._recent: deque[tuple[float, float]] = deque()  # (time, delay), both ascending.
        self._quickest, self._time = math.inf, -math.inf

    def offset(self, stamp: float, now: float) -> float:
        """Take in a message, and return the seconds by which its clock is ahead."""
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
