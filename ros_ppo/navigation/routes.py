"""Routes to goals, and where each robot is along its own. The goal node and the arena share it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.floor import CELL, Places, clearance, planning_field
from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.planner import NOTHING, OPEN_SIDE, SPACING, Planner, evenly, lengths
from ros_ppo.navigation.sightings import SIGHT, Sightings
from ros_ppo.robot.body import MARGIN, body_of
from ros_ppo.sensors.scans import Geometry, Scan, bearings
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array

TOPICS = ("goal_distance", "goal_bearing", "goal_bearing_far")
"""What `Routes.follow` returns, by the goal node's names."""
LOOKAHEAD = (0.3, 1.0)  # Metres along the route to the points whose bearings are given.
MAX_PATH = 10_000.0  # Metres.
_MAX_UNMAPPED = OPEN_SIDE - 20  # Metres to a goal with no map.
_BERTH = 0.15  # Metres of free floor round a robot at a random goal.
_BLUR = 0.2  # Metres over which a robot's place along its route is averaged.
_STRAY = 0.6  # Metres off its route at which a robot gets a new one.
_GRAZE = 0.07  # A thing this near the robot's side, as it follows the route, is in the way.
_PAUSE, _RETRY = 0.45, 1.45  # Seconds between plans, and between tries for a better way.
_PATIENCE = 20.0  # With no way left, what has been out of sight for so many seconds may be gone.
_CLEAR = 1.5  # Metres of free route that show where what is in the way ends.
_REJOIN = 3.0  # Metres past what is in the way at which a mended route meets the old one.
_DETOUR = 1.0  # Metres added, beyond which the route is planned again as things move away.

Point = Sequence[float] | Array


class NoRouteError(RosPpoError):
    """The map has no way to the goal."""


def passing_radius(settings: Settings, *, guarded: bool = True) -> float:
    """Return half the narrowest gap that the robot passes with no stop by its guard or its task."""
    by_scan = settings.collision.enabled and settings.collision.topic == settings.guard.scan.topic
    return max(
        body_of(settings.robot).half_width + MARGIN * bool(guarded and settings.guard.stop_gap),
        settings.collision_distance(scan=True) if by_scan else 0.0,
    )


class Routes:
    """One route for each robot, in the map's frame. With no map, scans are all it plans by."""

    def __init__(
        self,
        building: Map | None,
        radius: float,
        goal_radius: float,
        robots: int = 1,
        turning: float = 0.0,
    ) -> None:
        """The robot needs `radius` to pass, and a radius of `turning` to turn on the spot."""
        self._clearance = max(turning - radius, 0.0) + _BERTH
        self._field = planning_field(building) if building else None
        self._building, self._tolerance = building, max(goal_radius - CELL, CELL)
        self.planner = Planner(self._field, radius)
        self._seen = Sightings(self._field, robots)
        self._paths = np.zeros((robots, 256, 2))
        self._sizes = np.zeros(robots, np.int64)
        self._spacing, self._at = np.zeros(robots), np.zeros(robots)
        self._planned, self._detour = np.full(robots, -math.inf), np.zeros(robots)
        self._due, self._adopted = np.zeros(robots, bool), np.zeros(robots, bool)
        self.blocked = np.zeros(robots, bool)
        """Whether there is no way round what the robot has seen. It then keeps its route."""
        self.revision = np.zeros(robots, np.int64)
        """Counts the changes of each route."""
        self.added = np.zeros(robots)
        """The metres by which planning again changed each route, in the last `follow`."""

    @classmethod
    def of(cls, settings: Settings, building: Map | None, robots: int = 1) -> Routes:
        radii = passing_radius(settings), settings.episode.goal_radius
        return cls(building, *radii, robots, body_of(settings.robot).radius)

    @cached_property
    def places(self) -> Places:
        if self._field is None:
            raise RosPpoError("random goals need a map")
        return Places(self._field, self.planner.radius, self._clearance)

    def random_goal(
        self, rng: np.random.Generator, position: Point, min_distance: float
    ) -> tuple[float, float]:
        """Return a goal that the robot can reach, `min_distance` away if there is one."""
        if not (region := self.places.region(np.array(position, float))):
            raise NoRouteError(f"the robot at {_named(position)} is not on the map's free floor")
        points = self.places.draw(rng, region, 100)
        distances = np.hypot(*(points - position[:2]).T)
        x, y = points[np.minimum(distances, min_distance).argmax()].tolist()
        return x, y

    def plan(self, robot: int, position: Point, goal: Point, limit: float = math.inf) -> None:
        """Give a robot a route of up to about `limit` metres, or leave it with none and raise."""
        self.clear(robot)
        start, end = np.array(position[:2], float), np.array(goal[:2], float)
        if not np.isfinite([start, end]).all():
            raise NoRouteError(f"no route from {_named(start)} to {_named(end)}: not finite")
        if self._building and not _is_floor(self._building, end):
            raise NoRouteError(f"the goal {_named(end)} is not on the map's free floor")
        if not self._building and math.dist(start, end) > _MAX_UNMAPPED:
            raise NoRouteError(f"with no map a goal must be within {_MAX_UNMAPPED:.0f} m")
        path = self.planner.path(start, end, tolerance=self._tolerance, limit=limit)
        if path is None:
            raise NoRouteError(self._why_not(start, end))
        self._store(robot, path)
        self._due[robot] = len(self._seen.settled(robot)) > 0

    def adopt(self, robot: int, points: Array) -> None:
        """Follow another planner's path, `[points, 2]`, and leave it only to pass what is on it."""
        self.clear(robot)
        points = np.array(points, float).reshape(-1, 2)
        if not len(points) or not lengths(points)[-1] <= MAX_PATH or not np.isfinite(points).all():
            raise NoRouteError(f"a path needs finite points, and at most {MAX_PATH:,.0f} m")
        self._store(robot, evenly(points))
        self._adopted[robot] = self._due[robot] = True

    def clear(self, robot: int) -> None:
        self._sizes[robot], self._detour[robot], self._planned[robot] = 0, 0.0, -math.inf
        self.blocked[robot] = self._due[robot] = self._adopted[robot] = False
        self.revision[robot] += 1

    def forget(self, robot: int) -> None:
        """Drop all that a robot has seen."""
        self._seen.forget(robot)

    def path(self, robot: int) -> Array:
        """Return what is left of a route, as `[points, 2]`."""
        return self._paths[robot, int(self._at[robot]) : self._sizes[robot]].copy()

    def see(
        self, poses: Array, scan: Scan, now: float | Array, robots: Array | None = None
    ) -> None:
        """Take the scan of robots at `poses[robots, 3]`."""
        robots, poses, times = self._batch(robots, poses, now)
        ranges = np.ascontiguousarray(scan.metres, np.float32).reshape(len(robots), -1)
        first, second = bearings(scan.geometry, 2, scan.mounting).tolist()
        if first == second or not math.isfinite(poses.sum()):
            return
        offsets = complex(*scan.mounting[:2]) * np.exp(1j * poses[:, 2])
        poses[:, :2] += np.column_stack([offsets.real, offsets.imag])
        seen = self._seen
        seen.see(robots, poses, ranges, first, second - first, times)
        reach = self.planner.radius + _GRAZE
        _flag(
            self._paths, self._sizes, self._at, robots, seen.appeared, seen.fresh, reach, self._due
        )

    def follow(self, poses: Array, now: float | Array, robots: Array | None = None) -> Array:
        """Return `[robots, 3]` as in `TOPICS`, NaN with no route, planning again where needed."""
        robots, poses, times = self._batch(robots, poses, now)
        route = self._locate(robots, poses)
        urgent = (self._due[robots] | (route[:, 3] > _STRAY)) & ~self.blocked[robots]
        hopeful = self.blocked | (self._seen.vanished & (self._detour > _DETOUR))
        rested = np.abs(times - self._planned[robots])
        wanted = urgent & (rested >= _PAUSE) | hopeful[robots] & (rested >= _RETRY)
        wanted &= np.isfinite(route[:, 0])
        self.added[robots] = 0
        if len(rows := np.flatnonzero(wanted)):
            for row in rows:
                self._replan(robots[row], poses[row, :2], times[row], route[row, 3] > _STRAY)
            again = self._locate(robots[rows], poses[rows])
            added = self.added[robots[rows]] = again[:, 0] - route[rows, 0]
            self._detour[robots[rows]] = np.maximum(self._detour[robots[rows]] + added, 0)
            route[rows] = again
        return route[:, :3]

    def _batch(
        self, robots: Array | None, poses: Array, now: float | Array
    ) -> tuple[Array, Array, Array]:
        robots = np.arange(len(self._sizes)) if robots is None else np.array(robots, np.int64)
        poses = np.array(poses, float, order="C").reshape(len(robots), 3)
        return robots, poses, np.full(len(robots), now, float)

    def _locate(self, robots: Array, poses: Array) -> Array:
        return _locate(self._paths, self._sizes, self._spacing, self._at, robots, poses)

    def _replan(self, robot: int, position: Array, now: float, strayed: bool) -> None:
        if self.blocked[robot]:
            self._seen.forget(robot, now - _PATIENCE)
        reopened = self._seen.vanished[robot] and self._detour[robot] > _DETOUR
        self._planned[robot], self._due[robot], self._seen.vanished[robot] = now, False, False
        old, obstacles = self.path(robot), self._seen.settled(robot)
        past = _past(old, obstacles, self.planner.radius + _GRAZE)
        adopted, last = self._adopted[robot], len(old) - 1
        if not (past or strayed or (reopened and not adopted)):
            self.blocked[robot] = False
            return
        # Mending the next few metres is much cheaper than a whole new route, and mostly as good.
        path, rejoin = None, min(past + round(_REJOIN / SPACING), last)
        if adopted:
            path = self._rejoining(position, old, rejoin, obstacles)
        elif self._building and rejoin < last and not reopened:
            path = self._rejoining(position, old, rejoin, obstacles, 1.5 * rejoin * SPACING + 1)
        if path is None and not adopted:
            path = self._rejoining(position, old, last, obstacles)
        self.blocked[robot] = path is None
        if path is None and strayed:
            path = self._rejoining(position, old, rejoin, NOTHING)
        if path is not None:
            self._store(robot, path)

    def _rejoining(
        self, position: Array, old: Array, at: int, obstacles: Array, limit: float = math.inf
    ) -> Array | None:
        """Return a way to a point of the old route, and the rest of that from there."""
        if _past(old[at : at + 1], obstacles, max(self.planner.radius - self._tolerance, 0.0)):
            return None
        if not self._building:  # The floor has no end, so the search needs one.
            limit = 3 * math.dist(position, old[at]) + 30
        path = self.planner.path(
            position, old[at], obstacles, tolerance=self._tolerance, limit=limit
        )
        return None if path is None else evenly(np.concatenate([path, old[at + 1 :]]))

    def _store(self, robot: int, path: Array) -> None:
        if (missing := len(path) - self._paths.shape[1]) > 0:
            self._paths = np.pad(self._paths, ((0, 0), (0, missing + 128), (0, 0)))
        self._paths[robot, : len(path)], self._sizes[robot] = path, len(path)
        self._spacing[robot] = max(lengths(path)[-1] / (len(path) - 1), 1e-6)
        self._at[robot] = 0
        self.revision[robot] += 1

    def _why_not(self, start: Array, goal: Array) -> str:
        if self._field and clearance(self._field, *start) <= 0:
            return f"the robot at {_named(start)} is not on the map's free floor"
        return (
            f"no way from {_named(start)} to {_named(goal)} is wide enough for a robot of "
            f"radius {self.planner.radius:.3g} m"
        )


def warm_up() -> None:
    """Compile everything now. The first time takes some seconds, which no moving robot has."""
    routes = Routes(Map.of_floor(np.ones((40, 40), bool), CELL), 0.1, 0.1)
    routes.plan(0, (0.5, 0.5), (1.5, 1.5))
    routes.adopt(0, routes.path(0))
    routes.see(np.ones((1, 3)), Scan(np.ones(4), Geometry(0, 1, 0, 0), Mounting()), 0.0)
    routes.follow(np.array([[1.5, 0.3, 0.0]]), 0.0)


def _named(point: Point) -> str:
    return f"({point[0]:.6g}, {point[1]:.6g})"


def _is_floor(building: Map, point: Array) -> bool:
    (u, v), (rows, columns) = building.to_cells(point), building.free.shape
    return bool(0 <= u < columns and 0 <= v < rows and building.free[int(v), int(u)])


@compiled
def _past(path: Array, obstacles: Array, reach: float) -> int:
    """Return how many points of a path lead past the obstacles on it that are in sight."""
    past = 0
    for i in range(len(path)):
        if i > max(2 * SIGHT / SPACING, past + _CLEAR / SPACING):
            break
        for k in range(len(obstacles)):
            if (path[i, 0] - obstacles[k, 0]) ** 2 + (path[i, 1] - obstacles[k, 1]) ** 2 < reach**2:
                past = i + 1
                break
    return past


@compiled
def _flag(
    paths: Array,
    sizes: Array,
    at: Array,
    robots: Array,
    points: Array,
    counts: Array,
    reach: float,
    due: Array,
) -> None:
    for robot in robots:
        if counts[robot] and not due[robot]:
            path = paths[robot, int(at[robot]) : sizes[robot]]
            due[robot] = _past(path, points[robot, : counts[robot]], reach) > 0


@compiled
def _locate(
    paths: Array, sizes: Array, spacing: Array, at: Array, robots: Array, poses: Array
) -> Array:
    """Move each robot's mark along its path. Return `TOPICS`, and its metres off the path."""
    found = np.full((len(robots), 4), np.nan)
    for row, robot in enumerate(robots):
        path, last = paths[robot], sizes[robot] - 1
        x, y, yaw = poses[row, 0], poses[row, 1], poses[row, 2]
        if last < 1 or not math.isfinite(x + y + yaw):
            continue
        # Only nearby, or the mark would jump to where the path comes back behind a wall.
        # A weighted mean, since the nearest point leaps as a robot cuts a corner.
        first, end = max(int(at[robot]) - 8, 0), min(int(at[robot]) + 12, last) + 1
        nearest, weights, total = math.inf, 0.0, 0.0
        for i in range(first, end):
            nearest = min(nearest, (path[i, 0] - x) ** 2 + (path[i, 1] - y) ** 2)
        if nearest == math.inf:
            continue
        for i in range(first, end):
            weight = math.exp((nearest - (path[i, 0] - x) ** 2 - (path[i, 1] - y) ** 2) / _BLUR**2)
            weights, total = weights + weight, total + i * weight
        at[robot], found[row, 3] = total / weights, math.sqrt(nearest)
        for column in range(len(LOOKAHEAD)):
            ahead = min(at[robot] + LOOKAHEAD[column] / spacing[robot], last)
            i = min(int(ahead), last - 1)
            dx = path[i, 0] + (ahead - i) * (path[i + 1, 0] - path[i, 0]) - x
            dy = path[i, 1] + (ahead - i) * (path[i + 1, 1] - path[i, 1]) - y
            found[row, 1 + column] = (math.atan2(dy, dx) - yaw + math.pi) % math.tau - math.pi
            if column == 0:
                found[row, 0] = math.hypot(dx, dy) + (last - ahead) * spacing[robot]
    return found
