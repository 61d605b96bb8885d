"""Detects that a node was delayed. Its queues then hold old messages that look new."""

from __future__ import annotations

import math
import time

_CATCH_UP_SECONDS, _SHORTEST_STALL = 0.2, 0.25


class StallWatch:
    """Call it at every tick. It uses wall time, since `/clock` waits in a queue too."""

    def __init__(self, longest_gap: float) -> None:
        self._longest_gap = max(longest_gap, _SHORTEST_STALL)
        self._last_tick, self._caught_up = math.inf, -math.inf

    def catching_up(self) -> bool:
        now = time.monotonic()
        if now - self._last_tick > self._longest_gap:
            self._caught_up = now + _CATCH_UP_SECONDS
        self._last_tick = now
        return now < self._caught_up

    def seconds_since_asked(self) -> float:
        return max(time.monotonic() - self._last_tick, 0.0)
