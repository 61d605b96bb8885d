"""Parameters of goals and the routes to them."""

from __future__ import annotations

from typing import Literal

from pydantic import model_validator

from ros_ppo.settings.group import (
    Area,
    Group,
    NonNegative,
    Positive,
    Real,
)
from ros_ppo.settings.sensors import Source


class GoalSettings(Group):
    """The `goal` node."""

    enabled: bool = False
    """Start it along with the collector or the policy."""
    pose: Source = Source(topic="odom")
    source: Literal["rviz", "list", "area"] = "area"
    """Where goals come from. One set in RViz, on `goal_pose`, is taken in any case."""
    points: tuple[Real, ...] = ()
    """The list: `[x1, y1, x2, y2, ...]`."""
    area: Area = (-1.0, -1.0, 1.0, 1.0)
    """The area: `[x min, y min, x max, y max]`."""
    min_distance: NonNegative = 0.8
    """A goal in the area is at least this many metres from the robot, if it can be."""
    jump_distance: Positive = 0.15
    """A pose this many metres beyond the robot's reach is a localisation jump."""

    @model_validator(mode="after")
    def _check(self) -> GoalSettings:
        if len(self.points) % 2 or (self.source == "list" and not self.points):
            raise ValueError("points needs an x and a y for each goal")
        return self
