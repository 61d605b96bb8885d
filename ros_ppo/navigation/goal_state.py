"""The state of one goal: what was requested, the progress towards it, and the outcome."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ros_ppo.spec import Array

Outcome = Literal["arrived", "refused", "failed", "cancelled", "replaced"]
State = Literal["waiting", "driving", "turning", Outcome]
_PROGRESS = 0.2  # Metres, or radians.
_DETOUR = 1.0  # Metres. A larger change in the distance comes from a new route.
_SAME_PLACE = 1.0  # Metres.
_MOST_MARKS = 16  # On its second pass a robot finds up to 15 of its marks in the same place.


class GoalStatus(NamedTuple):
    """What the goal node tells the node that drives."""

    state: State = "driving"
    waiting_for: str = ""
    """If set, the robot must stand still."""
    trip: int = 0
    """Counts the goals. A new path to the same goal is the same trip."""
    supervised: bool = False
    """Whether the goal node gives up by itself, so that the trip needs no time limit."""
    heading_error: float = 0.0
    """While turning, the radians still to turn, with left positive."""


class Request(NamedTuple):
    frame: str
    points: Array
    """`[points, 3]`: a goal, or a path."""
    headings: Array | None = None
    """The yaw at each point. None if any will do."""
    is_path: bool = False


class Progress:
    """Counts the seconds for which the distance, or the angle to turn, has not decreased."""

    def __init__(self) -> None:
        self.stalled = 0.0
        self._least = self._least_ever = self._last = math.inf
        self._marks: list[tuple[float, float]] = []

    def note(self, left: float, position: tuple[float, float]) -> None:
        if _DETOUR < abs(left - self._last) < math.inf:
            self._least += left - self._last
        self._last = left
        if left >= self._least - _PROGRESS:
            return
        # A robot that circles an unreachable goal advances along one new route after another.
        # So a detour is progress only on floor that the robot has not yet crossed twice.
        if left < self._least_ever - _PROGRESS:
            self._least_ever, self.stalled = left, 0.0
        elif sum(math.dist(position, mark) < _SAME_PLACE for mark in self._marks) < _MOST_MARKS:
            self.stalled = 0.0
        self._least = left
        self._marks.append(position)


@dataclass(eq=False)
class Goal:
    request: Request
    number: int
    frame: str | None = None
    """The fixed frame that `points` are in. None until they are."""
    points: Array | None = None
    """`[points, (x, y, yaw)]`. The yaw is NaN if any will do."""
    distance: float | None = None
    heading_error: float | None = None
    """Set once the robot is at the goal, and has only to turn."""
    progress: Progress = field(default_factory=Progress)
    lost: float = 0.0
    """Seconds for which a pose or a transform has been missing."""
    outcome: Outcome | None = None
    cause: str = ""

    @property
    def is_path(self) -> bool:
        return self.request.is_path

    @property
    def goal(self) -> tuple[float, float] | None:
        return None if self.points is None else tuple(self.points[-1, :2].tolist())

    def end(self, outcome: Outcome, cause: str = "") -> None:
        if self.outcome is None:
            self.outcome, self.cause = outcome, cause
