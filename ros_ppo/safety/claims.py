"""Settles which of several nodes has a job that only one may do. It is given the time."""

from __future__ import annotations

import math

from pydantic import BaseModel

LAPSE_SECONDS = 1.5
_LISTEN_SECONDS = 0.5
_SETTLE_SECONDS = 3.0


class Bid(BaseModel):
    """What each node that wants the job keeps saying. `started` only orders them."""

    name: str
    identity: str
    started: float
    terms: str = ""
    holds: bool = False
    settled: bool = False
    """It has had the job for so long that it is no newcomer who has yet to discover the holder."""

    @property
    def rank(self) -> tuple[bool, float, str]:
        return not self.holds, self.started, self.identity


class Claim:
    """The node that has the job keeps it. One that falls silent, as when killed, loses it."""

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
        """Return the node that has the job instead, if any."""
        return self._rival if now - self._rival_heard < LAPSE_SECONDS else None

    def update(self, now: float, *, others: bool, patient: bool) -> None:
        """Take the job if it is free. A `patient` node waits until the `others` have lapsed."""
        if others and now - self._updated > LAPSE_SECONDS:  # One of them may have taken over.
            self.bid.holds, self._listening_since = False, now
        self._updated = now
        if not self.bid.holds:
            self._held_since = now
        self.bid.settled = now - self._held_since >= _SETTLE_SECONDS
        wait = LAPSE_SECONDS if others and patient else _LISTEN_SECONDS
        if not self.rival(now) and now - self._listening_since >= wait:
            self.bid.holds = True
