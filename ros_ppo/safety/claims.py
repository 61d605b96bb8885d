"""Decides which of several nodes holds an exclusive role. The caller gives the time."""

from __future__ import annotations

import math

from pydantic import BaseModel

LAPSE_SECONDS = 1.5
_LISTEN_SECONDS = 0.5
_SETTLE_SECONDS = 3.0


class Bid(BaseModel):
    """The message that each node repeats to claim the role. `started` only orders the nodes."""

    name: str
    identity: str
    started: float
    terms: str = ""
    holds: bool = False
    settled: bool = False
    """Whether this claim is old enough that DDS discovery has finished."""

    @property
    def rank(self) -> tuple[bool, float, str]:
        return not self.holds, self.started, self.identity


class Claim:
    """The node that has the role keeps it until it is silent, as when it is killed."""

    def __init__(self, bid: Bid, now: float) -> None:
        self.bid = bid
        self._rival: Bid | None = None
        self._listening_since = self._updated = self._held_since = now
        self._rival_heard = -math.inf

    def hear(self, other: Bid, now: float) -> None:
        rival = self.rival(now)
        best = rival if rival and rival.identity != other.identity else self.bid
        if other.identity != self.bid.identity and other.rank < best.rank:
            self._rival, self._rival_heard, self.bid.holds = other, now, False

    def rival(self, now: float) -> Bid | None:
        """Return the node that has the role instead, if any."""
        return self._rival if now - self._rival_heard < LAPSE_SECONDS else None

    def update(self, now: float, *, others: bool, patient: bool) -> None:
        """Take the role if it is free. A `patient` node waits until other claims have expired."""
        if others and now - self._updated > LAPSE_SECONDS:  # Another node may have the role now.
            self.bid.holds, self._listening_since = False, now
        self._updated = now
        if not self.bid.holds:
            self._held_since = now
        self.bid.settled = now - self._held_since >= _SETTLE_SECONDS
        wait = LAPSE_SECONDS if others and patient else _LISTEN_SECONDS
        if not self.rival(now) and now - self._listening_since >= wait:
            self.bid.holds = True
