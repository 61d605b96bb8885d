"""Routes to goals, and where each robot is along its own. The goal node and the arena share it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.floor import CELL, clearance, distance_field, planning_field
from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.obstacle_layer import ObstacleLayer
from ros_ppo.navigation.places import Places, places_in
from ros_ppo.navigation.planner import LEAST_GAP, OPEN_SIDE, TIGHT, Planner, evenly, lengths
from ros_ppo.navigation.tracking import STATE, Batch, follow, see, store
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import Scan, bearings
from ros_ppo.settings import Settings
from ros_ppo.settings.navigation import BEARINGS, POSES
from ros_ppo.spec import Array, Arrays

TOPICS = ("goal_distance", *BEARINGS)
_AS_NEAR = 1.5  # An earlier part of a path is preferred, if it is at most these metres farther.
_OUT_OF_REACH = 5.0  # Metres from the robot beyond which a path is refused.
_MAX_PATH = 10_000.0  # Metres.
_MAX_UNMAPPED = OPEN_SIDE - 20  # Metres to a goal with no map.
_CLEARANCE = 0.15  # Metres of free floor round a robot at a random goal.

Point = Sequence[float] | Array


class NoRouteError(RosPpoError):
    """The map has no path to the goal."""


def passing_radius(settings: Settings, *, guarded: bool = True) -> float:
    """Return half the narrowest gap that the robot passes with no stop by its guard or its task."""
    by_scan = settings.collision.enabled and settings.collision.topic == settings.guard.scan.topic
    return max(
        body_of(settings.robot).half_width
        + LEAST_GAP * bool(guarded and (settings.guard.stop_gap or settings.follows_poses)),
        settings.collision_distance(scan=True) if by_scan else 0.0,
    )


def by_topic(values: Array) -> Arrays:
    """Return the `[..., values]` of `Routes.follow` under the goal node's names."""
    named = {topic: values[..., column] for column, topic in enumerate(TOPICS)}
    return named | ({POSES: values[..., len(TOPICS) :]} if values.shape[-1] > len(TOPICS) else {})


class Routes:
    """One route for each robot, in the map's frame. With no map, it plans by scans alone."""

    topics: tuple[str, ...] = TOPICS

    def __init__(
        self,
        building: Map | None,
        radius: float,
        goal_radius: float,
        robots: int = 1,
        turning: float = 0.0,
    ) -> None:
        """The robot needs `radius` to pass, and a radius of `turning` to turn on the spot."""
        self.building, self._clearance = building, max(turning - radius, 0.0) + _CLEARANCE
        field = planning_field(building) if building else None
        self.planner = Planner.on(field, radius, goal_radius - CELL)
        self._near = self.planner.radius + TIGHT
        self._obstacles = ObstacleLayer.empty(field, robots)
        self._paths, self._states = np.zeros((robots, 256, 2)), np.zeros(robots, STATE)
        self.blocked = self._states["blocked"]
        """Whether there is no path round what the robot has seen. It then keeps its route."""
        self.added = self._states["added"]
        """The metres by which replanning changed each route, in the last `follow`."""

    @property
    def places(self) -> Places:
        """The places indoors, where the map has a margin round its building."""
        return places_in(self.building, self.planner.radius, self._clearance, True)

    def goals_from(self, rng: np.random.Generator, position: Point, count: int) -> Array:
        """Return `[count, 2]` random goals that a robot can reach: indoors, if it is indoors."""
        for indoors in (True, False):
            places = places_in(self.building, self.planner.radius, self._clearance, indoors)
            if region := places.region(np.array(position, float)):
                return places.draw(rng, region, count)
        raise NoRouteError(f"the robot at {_named(position)} is not on the map's free floor")

    def plan(self, robot: int, position: Point, goal: Point) -> None:
        """Give a robot a route, or leave it with none and raise `NoRouteError`."""
        self._states[robot] = 0
        self.assign(robot, self._planned(robot, position, goal), goal)

    def _planned(self, robot: int, position: Point, goal: Point) -> Array:
        start, end = np.array(position[:2], float), np.array(goal[:2], float)
        if not np.isfinite([start, end]).all():
            raise NoRouteError(f"no route from {_named(start)} to {_named(end)}: not finite")
        if self.building and clearance(distance_field(self.building), *end) <= 0:
            raise NoRouteError(f"the goal {_named(end)} is not on the map's free floor")
        if not self.building and math.dist(start, end) > _MAX_UNMAPPED:
            raise NoRouteError(f"with no map a goal must be within {_MAX_UNMAPPED:.0f} m")
        if (path := self.planner.path(start, end)) is not None:
            return path
        if self.building and clearance(self.planner.field, *start) <= 0:
            raise NoRouteError(f"the robot at {_named(start)} is not on the map's free floor")
        raise NoRouteError(
            f"no way from {_named(start)} to {_named(end)} is wide enough for a robot of "
            f"radius {self.planner.radius:.3g} m"
        )

    def assign(self, robot: int, path: Array, goal: Point) -> None:
        """Give a robot a route that was already found."""
        self._states[robot] = 0
        self._paths = store(self._paths, self._states, robot, path)
        state = self._states[robot]
        state["due"], state["planned"] = self._obstacles.counts[robot] > 0, -math.inf

    def adopt(self, robot: int, points: Array, pose: Point, left: float | None = None) -> None:
        """Follow another planner's path, `[points, 2 or 3]`, and leave it only to pass obstacles.

        `left` is the metres that remained, if the robot at `pose` was already following it.
        """
        self._states[robot] = 0
        points = np.array(points, float)
        if not (
            len(points) and lengths(points)[-1] <= _MAX_PATH and np.isfinite(points[:, :2]).all()
        ):
            raise NoRouteError(f"a path needs finite points, and at most {_MAX_PATH:,.0f} m")
        self.assign(robot, self._adopted(robot, points, pose, left), points[-1])
        self._states["adopted"][robot] = True

    def _adopted(self, robot: int, points: Array, pose: Point, left: float | None) -> Array:
        path: Array = evenly(remainder(evenly(points), pose, left))
        return path

    def forget(self, robot: int) -> None:
        """Drop all the obstacles that a robot has seen."""
        self._obstacles.counts[robot] = 0

    def path(self, robot: int) -> Array:
        """Return what is left of a route, as `[points, 2]`."""
        state = self._states[robot]
        return self._paths[robot, int(state["at"]) : state["size"], :2].copy()

    def see(
        self, poses: Array, scan: Scan, now: float | Array, robots: Array | None = None
    ) -> None:
        """Take the scan of robots at `poses[robots, 3]`."""
        metres = np.where(scan.in_view, scan.metres, np.float32("nan"))
        ranges = np.ascontiguousarray(metres, np.float32).reshape(len(poses), -1)
        first, second = bearings(scan.geometry, 2, scan.mounting).tolist()
        reach = float(scan.geometry.range_max or math.inf)
        scanner = *map(float, scan.mounting[:2]), first, second - first, reach
        see(self._batch(robots, poses, now), ranges, scanner, self._near)

    def follow(self, poses: Array, now: float | Array, robots: Array | None = None) -> Array:
        """Return `[robots, values]` for `by_topic`, NaN with no route. Replan where needed."""
        values, self._paths = follow(self._batch(robots, poses, now))
        return values

    def _batch(self, robots: Array | None, poses: Array, now: float | Array) -> Batch:
        robots = np.arange(len(self._states)) if robots is None else np.array(robots, np.int64)
        poses = np.array(poses, float, order="C").reshape(len(robots), 3)
        times = np.full(len(robots), now, float)
        return Batch(self.planner, self._obstacles, self._paths, self._states, robots, poses, times)


def remainder(path: Array, pose: Point, left: float | None) -> Array:
    """Return a path from where it passes the robot: the first time, or with `left` metres to go."""
    away = np.hypot(*(path[:, :2] - pose[:2]).T)
    if away.min() > _OUT_OF_REACH:
        raise NoRouteError(f"the path is nowhere within {_OUT_OF_REACH:g} m of the robot")
    slopes = np.diff(away, prepend=math.inf, append=math.inf)
    passes = np.flatnonzero((slopes[:-1] < 0) & (slopes[1:] >= 0) & (away < away.min() + _AS_NEAR))
    along = lengths(path)
    driven = 0.0 if left is None else along[-1] - left
    return path[passes[np.abs(along[passes] - driven).argmin()] :]


def _named(point: Point) -> str:
    return f"({point[0]:.6g}, {point[1]:.6g})"
