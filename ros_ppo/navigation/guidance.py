"""One robot's distance and bearings to its goal: along a route, or in a straight line."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.maps import load_map
from ros_ppo.navigation.planner import lengths
from ros_ppo.navigation.routes import NoRouteError, Routes, warm_up
from ros_ppo.sensors.frames import Pose
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.spec import Array

_AS_NEAR = 1.5  # An earlier part of a path is preferred, if it is at most these metres farther.
_OUT_OF_REACH = 5.0  # Metres from the robot beyond which a path is refused.


class Guide:
    def __init__(self, settings: Settings) -> None:
        rules = settings.goal
        if rules.source == "map" and not settings.map:
            raise RosPpoError("goal.source is map, so set map to a ROS map's YAML file")
        self.building = load_map(settings.map) if settings.map else None
        self.routes: Routes | None = None
        if self.building or rules.plan_without_map or rules.source == "nav2":
            self.routes = Routes.of(settings, self.building)
            warm_up()
        self._line = np.zeros((2, 2))

    @property
    def blocked(self) -> bool:
        return bool(self.routes and self.routes.blocked[0])

    @property
    def replanned(self) -> bool:
        """Whether the last `follow` changed the route."""
        return bool(self.routes and self.routes.added[0])

    def path(self) -> Array:
        """Return what is left of the route, as `[points, 2]`."""
        return self.routes.path(0) if self.routes else self._line

    def plan(self, pose: Pose, points: Array, *, adopt: bool, left: float | None = None) -> None:
        """Plan to the last of the points, or `adopt` them all. Raises `NoRouteError`.

        `left` is the metres that remained, if the robot was already following these points.
        """
        self._line = np.array([pose[:2], points[-1]])
        if self.routes and adopt:
            self.routes.adopt(0, points)
            self.routes.adopt(0, _remainder(self.routes.path(0), pose, left))
        elif self.routes:
            self.routes.plan(0, pose, points[-1])

    def follow(self, pose: Pose, now: float) -> list[float]:
        """Return the values of `routes.TOPICS`: metres, then radians with left positive."""
        if self.routes:
            return list(self.routes.follow(np.array([pose]), now)[0].tolist())
        self._line[0] = pose[:2]
        x, y = (self._line[1] - pose[:2]).tolist()
        bearing = math.remainder(math.atan2(y, x) - pose[2], math.tau)
        return [math.hypot(x, y), bearing, bearing]

    def see(self, pose: Pose, scan: Scan, now: float) -> None:
        """Take a scan that was captured at a pose."""
        if self.routes:
            self.routes.see(np.array([pose]), scan, now)

    def forget(self) -> None:
        if self.routes:
            self.routes.forget(0)


def _remainder(path: Array, pose: Pose, left: float | None) -> Array:
    """Return a path from where it passes the robot: the first time, or with `left` metres to go."""
    away = np.hypot(*(path - pose[:2]).T)
    if away.min() > _OUT_OF_REACH:
        raise NoRouteError(f"the path is nowhere within {_OUT_OF_REACH:g} m of the robot")
    slopes = np.diff(away, prepend=math.inf, append=math.inf)
    passes = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0) & (away < away.min() + _AS_NEAR))
    along = lengths(path)
    driven = 0.0 if left is None else along[-1] - left
    return path[passes[np.abs(along[passes] - driven).argmin()] :]
