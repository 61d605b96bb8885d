"""One robot's distance and bearings to its goal: along a route, or in a straight line."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.floor import CELL
from ros_ppo.navigation.maps import Map, load_map
from ros_ppo.navigation.poses.routes import PoseRoutes
from ros_ppo.navigation.routes import TOPICS, Routes, by_topic, passing_radius
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.frames import Pose
from ros_ppo.sensors.scans import Geometry, Scan
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array, Arrays


def routes_of(settings: Settings, building: Map | None, robots: int = 1) -> Routes:
    if settings.follows_poses:
        return PoseRoutes(settings, building, robots)
    radii = passing_radius(settings), settings.episode.goal_radius
    return Routes(building, *radii, robots, body_of(settings.robot).radius)


def _warm_up(settings: Settings) -> None:
    """Compile everything now, so that a moving robot does not wait seconds for it."""
    side = 12 * (body_of(settings.robot).radius + settings.robot.min_turning_radius + CELL)
    floor = Map.of_floor(np.ones((40, 40), bool), side / 20, (-side, -side, 0.0))
    routes, start = routes_of(settings, floor), (0.0, 0.0, 0.0)
    routes.plan(0, start, (side / 2, 0.0))
    routes.adopt(0, np.linspace(start, (side / 2, 0.0, 0.1), 3), start)
    routes.see(np.zeros((1, 3)), Scan(np.ones(4), Geometry(0, 2, 0, 0), Mounting()), 0.0)
    for now in (0.0, 5.0):  # The robot has left its route, and then stalls.
        routes.follow(np.array([[0.0, side / 3, 0.0]]), now)


class Guide:
    def __init__(self, settings: Settings) -> None:
        rules = settings.goal
        if rules.source == "map" and not settings.map:
            raise RosPpoError("goal.source is map, so set map to a ROS map's YAML file")
        self.building = load_map(settings.map) if settings.map else None
        self.routes: Routes | None = None
        if (
            self.building
            or rules.plan_without_map
            or rules.source == "nav2"
            or settings.follows_poses
        ):
            self.routes = routes_of(settings, self.building)
            _warm_up(settings)
        self.topics = self.routes.topics if self.routes else TOPICS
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

        A point may have a heading, which is NaN if any will do. `left` is as in `Routes.adopt`.
        """
        self._line = np.array([pose[:2], points[-1, :2]])
        if self.routes and adopt:
            self.routes.adopt(0, points, pose, left)
        elif self.routes:
            self.routes.plan(0, pose, points[-1])

    def follow(self, pose: Pose, now: float) -> Arrays:
        """Return the value of each of `topics`: metres, and radians with left positive."""
        if self.routes:
            return by_topic(self.routes.follow(np.array([pose]), now)[0])
        self._line[0] = pose[:2]
        x, y = (self._line[1] - pose[:2]).tolist()
        bearing = math.remainder(math.atan2(y, x) - pose[2], math.tau)
        return by_topic(np.array([math.hypot(x, y), bearing, bearing]))

    def see(self, pose: Pose, scan: Scan, now: float) -> None:
        """Take a scan that was captured at a pose."""
        if self.routes:
            self.routes.see(np.array([pose]), scan, now)

    def forget(self) -> None:
        if self.routes:
            self.routes.forget(0)
