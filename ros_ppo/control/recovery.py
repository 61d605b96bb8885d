"""What a robot with no reset does between episodes."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.experience import Ending
from ros_ppo.safety.motion import backing_speed
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_STUCK_STEPS = 3
_TIGHTEST = 2.0  # Radians for each metre of backing away.
_FREE_SECONDS = 0.4


class Recovery:
    """Plans the moves after an episode, and notices when they do not free the robot."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rng = np.random.default_rng(settings.seed)
        self.failures = 0
        self._free_since = math.inf

    @property
    def stuck(self) -> bool:
        return self.failures >= self._settings.episode.stuck_after

    def hits_something(self, contacts: list[bool], now: float) -> bool:
        """Take new collision reports, and return whether they show a contact that a move made."""
        for contact in contacts:
            # A range flickers near `collision.distance`, so ignore a short gap between contacts.
            if contact and now - self._free_since > _FREE_SECONDS:
                return True
            self._free_since = math.inf if contact else min(self._free_since, now)
        return False

    def retreat(self, moves: list[tuple[Array, float]], now: float) -> list[tuple[Array, float]]:
        """Return the moves that replace those which have just hit something.

        A robot that backed into it drives forward to the middle of the free floor that it crossed.
        Otherwise its next episode would fail at once, and it would back into the same thing again.
        """
        seconds, self._free_since = (now - self._free_since) / 2, math.inf
        backing = moves and moves[0][0][:-1].any() and seconds < math.inf
        return [(-moves[0][0], seconds), *moves[1:]] if backing else []

    def plan(self, ending: Ending | None, steps: int, last: Array) -> list[tuple[Array, float]]:
        """Return commands, each with its seconds: back away from a collision, then turn.

        A car cannot turn on the spot, and a route of poses has its own turns. Such a robot only
        undoes its `last` command.
        """
        blocked = ending in ("collision", "guard_stop")
        self._free_since = math.inf if blocked else -math.inf
        if ending != "interrupted":
            self.failures = self.failures + 1 if blocked and steps <= _STUCK_STEPS else 0
        if self.stuck or not (blocked or ending == "timeout"):
            return []
        action, moves = self._settings.action, []
        back, turn = np.zeros((2, len(action.low)))
        spins = self._settings.spins_unplanned
        if blocked and (speed := backing_speed(self._settings)):
            back[0] = -speed
            if not spins and (pace := math.hypot(*last[:-1])):
                back = -last * speed / pace
                back[-1] = np.clip(back[-1], -_TIGHTEST * speed, _TIGHTEST * speed)
            moves.append((back, self._settings.episode.back_away / speed))
        if not spins:
            return moves
        turn[-1] = self._rng.choice([rate for rate in (action.low[-1], action.high[-1]) if rate])
        moves.append((turn, self._rng.uniform(math.pi / 4, math.pi) / abs(turn[-1])))
        return moves
