"""When to send a graph with frozen weights, which can take a slow link for minutes."""

from __future__ import annotations

_FIRST_PATIENCE_SECONDS = 60.0
_MOST_WAITING = 4096


class GraphDelivery:
    """Once, when a collector first lacks it. The topic is latched for those who join later.

    It goes again only if a collector has waited for long, and each time after twice as long.
    """

    def __init__(self) -> None:
        self._waiting_since: dict[str, float] = {}
        self._patience = 0.0

    def due(self, collector: str, now: float, *, lacking: bool) -> bool:
        if not lacking:
            self._waiting_since.pop(collector, None)
            return False
        if len(self._waiting_since) >= _MOST_WAITING:
            self._waiting_since.clear()
        if now - self._waiting_since.setdefault(collector, now) < self._patience:
            return False
        self._waiting_since.clear()
        self._patience = max(2 * self._patience, _FIRST_PATIENCE_SECONDS)
        return True
