"""Goals on a floor, and the robot's distance and bearing to them."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ros_ppo.settings import Settings

_CANDIDATES = 100


class Goals:
    """Poses and goals are in the frame of `goal.pose`."""

    def __init__(self, settings: Settings) -> None:
        self._settings, points = settings, settings.goal.points
        self._listed = itertools.cycle(zip(points[::2], points[1::2], strict=True))
        self._rng = np.random.default_rng(settings.seed)
        self.goal: tuple[float, float] | None = None
        self.pose: tuple[float, float, float] | None = None
        self._time = 0.0

    def move(self, pose: tuple[float, float, float], now: float) -> bool:
        """Take a new pose, and return whether it is a jump that the robot cannot have driven."""
        before, seconds = self.pose, abs(now - self._time)
        self.pose, self._time = pose, now
        reach = self._settings.action.top_speed * seconds + self._settings.goal.jump_distance
        return before is not None and math.dist(before[:2], pose[:2]) > reach

    def advance(self) -> bool:
        """Take the next goal, and return whether there is one to drive to."""
        rules = self._settings.goal
        if self.pose is None:
            return False
        if rules.source == "list":
            self.goal = next(self._listed)
        elif rules.source == "area":
            points = self._rng.uniform(rules.area[:2], rules.area[2:], (_CANDIDATES, 2))
            distances = np.hypot(*(points - self.pose[:2]).T)
            x, y = points[np.minimum(distances, rules.min_distance).argmax()].tolist()
            self.goal = (x, y)
        elif self.goal and self.distance_and_bearing()[0] < self._settings.episode.goal_radius:
            return False  # Only the operator can replace a goal from RViz.
        return self.goal is not None

    def distance_and_bearing(self) -> tuple[float, float]:
        """Return metres, and radians from -pi to pi with left positive."""
        assert self.pose is not None and self.goal is not None
        x, y = self.goal[0] - self.pose[0], self.goal[1] - self.pose[1]
        return math.hypot(x, y), math.remainder(math.atan2(y, x) - self.pose[2], math.tau)
