"""When to send a graph with frozen weights, which can take minutes on a slow link."""

from __future__ import annotations

_FIRST_TIMEOUT_SECONDS = 60.0
_MAX_WAITING = 4096


class GraphDelivery:
    """Sends the graph once, on a latched topic, when a collector first lacks it.

    It is sent again if a collector still lacks it after a timeout, which doubles each time.
    """

    def __init__(self) -> None:
        self._waiting_since: dict[str, float] = {}
        self._timeout = 0.0

    def due(self, collector: str, now: float, *, lacking: bool) -> bool:
        if not lacking:
            self._waiting_since.pop(collector, None)
            return False
        if len(self._waiting_since) >= _MAX_WAITING:
            self._waiting_since.clear()
        if now - self._waiting_since.setdefault(collector, now) < self._timeout:
            return False
        self._waiting_since.clear()
        self._timeout = max(2 * self._timeout, _FIRST_TIMEOUT_SECONDS)
        return True
