"""A scene in the user's map, or in generated buildings."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.floor import distance_field
from ros_ppo.navigation.guidance import routes_of
from ros_ppo.navigation.maps import Map, load_map
from ros_ppo.navigation.routes import Routes, by_topic, passing_radius
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.depth import body_top
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.sim.arena.crowd import Crowd
from ros_ppo.sim.arena.geometry import BODY, Walls
from ros_ppo.sim.arena.people import People
from ros_ppo.sim.building_generator import generate_buildings
from ros_ppo.sim.furniture import PLAIN
from ros_ppo.sim.home_generator import Homes, generate_homes
from ros_ppo.sim.trip_source import Trip, draw_trip, outlines
from ros_ppo.spec import Array, Arrays

_TRAIL_POINTS, _MOST_FLOORS = 200, 6
_SCAN_SECONDS = 0.15  # Between the scans that are added to the obstacle layer.
_BOX_TOP = 0.7  # Metres, of the boxes along a trip. They reach above any scanner.
_SPARE = 0.1  # Metres on each side of the robot that a trip through a home leaves.
_ERROR_RATE = 0.5  # Radians a second, at most, of the sine waves that make the pose error.


def building_of(settings: Settings, seed: int) -> Map | Homes:
    if not settings.map:
        plan = seed, settings.arena.buildings, passing_radius(settings, guarded=False)
        return (
            _furnished(*plan, _headroom(settings))
            if settings.arena.furnished
            else _generated(*plan)
        )
    path = Path(settings.map).expanduser()
    return _loaded(path.resolve(), path.stat().st_mtime_ns) if path.is_file() else load_map(path)


# Evaluation makes a new arena every few seconds.
@functools.lru_cache(maxsize=3)
def _generated(seed: int, count: int, radius: float) -> Map:
    return generate_buildings(np.random.default_rng([seed, 2]), count, radius)


@functools.lru_cache(maxsize=3)
def _furnished(seed: int, count: int, radius: float, height: float) -> Homes:
    return generate_homes(np.random.default_rng([seed, 2]), count, radius + _SPARE / 2, height)


def _headroom(settings: Settings) -> float:
    cameras = any(each.type != "scan" for each in settings.range_sensors.values())
    return body_top(
        settings, max(settings.arena.scanner.height, cameras * settings.arena.camera.height)
    )


@functools.lru_cache(maxsize=1)
def _loaded(path: Path, _modified: int) -> Map:
    return load_map(path)


class Building:
    """A `Scene` in which each robot is guided by the goal node's code, from its own scans."""

    replanned: Array | float = 0.0

    def __init__(
        self,
        settings: Settings,
        copies: int,
        team: int,
        building: Map | Homes,
        crowd: Crowd | None = None,
    ) -> None:
        if team > 1:
            raise RosPpoError("a building holds one robot, so team.robots needs the arena's room")
        self._settings, arena, most = settings, settings.arena, settings.arena.obstacles
        self._homes = building if isinstance(building, Homes) else None
        if isinstance(building, Homes):  # Trips are drawn on a map that the robot is not given.
            self.map, most = building.walls, most + max(map(len, building.furniture))
            self.routes = routes_of(settings, None, copies)
            radius = passing_radius(settings, guarded=False) + _SPARE
            turning = body_of(settings.robot).radius
            self._layout = Routes(building.solid, radius, settings.episode.goal_radius, 1, turning)
        else:
            self.map = building
            self.routes = self._layout = routes_of(settings, building, copies)
        boxes = np.zeros((copies, most, 9)), np.zeros(copies, np.int64)
        self.walls = Walls(0.0, distance_field(self.map), *boxes, _headroom(settings))
        self.crowd = crowd or People(arena, copies, team, arena.people)
        self.bodies = np.zeros((copies, 1 + self.crowd.count), BODY)
        self._places, self._planner = self._layout.places, self._layout.planner
        self.reachable_share = self._places.reachable_share if settings.map else None
        """The share of the user's map that the robot can reach. None in generated buildings."""
        self.trips: dict[int, Trip] = {}
        self._times, self._scanned, self._driven = np.zeros((3, copies))
        self._poses, self._waves = np.zeros((copies, 3)), np.zeros((3, copies, 3))
        self._trails = np.zeros((copies, _TRAIL_POINTS, 2), np.float32)
        self._trail_seconds = settings.episode.max_steps * settings.period / (_TRAIL_POINTS - 1)

    def draw(self, rng: np.random.Generator) -> Trip:
        return draw_trip(rng, self._layout, self._settings, self._settings.arena.obstacles)

    def begin(self, copy: int, rng: np.random.Generator) -> Array:
        trip = self.trips[copy] = self.draw(rng)
        upright = 0, max(_BOX_TOP, self.walls.headroom), PLAIN[-1]
        boxes = np.column_stack([trip.boxes, np.full((len(trip.boxes), 3), upright)])
        if self._homes:
            boxes = np.concatenate([boxes, self._homes.furniture_at(trip.start)])
        self.walls.boxes[copy, : len(boxes)], self.walls.counts[copy] = boxes, len(boxes)
        self.routes.forget(copy)
        if trip.route is None or self._homes:
            self.routes.plan(copy, trip.start, trip.goal)
        else:
            self.routes.assign(copy, trip.route, trip.goal)
        self._times[copy] = self._driven[copy] = 0
        self._scanned[copy] = -math.inf
        self._poses[copy], self._trails[copy, 0] = trip.start, trip.start[:2]
        error = self._settings.arena.localization_error
        self._waves[:, copy] = rng.random((3, 3)) * [[error], [_ERROR_RATE], [math.tau]]
        return trip.start[None]

    def populate(self, copy: int, rng: np.random.Generator, poses: Array) -> None:
        assert isinstance(self.crowd, People)
        self.crowd.begin(copy, rng, self, self.places(copy, rng, 3 * self.crowd.count + 8), poses)

    def places(self, copy: int, rng: np.random.Generator, count: int) -> Array:
        """Return up to `[count, 2]` random places where a person can stand."""
        points = self._places.draw(rng, self._places.region(self.trips[copy].start), count)
        boxes = self.trips[copy].boxes
        apart = np.hypot(*(points[:, None] - boxes[:, :2]).T).T - np.hypot(*boxes[:, 4:].T)
        return points[(apart > self._planner.radius).all(1)]

    def advance(self, poses: Array, seconds: float, scan: Callable[[Array], Scan]) -> None:
        self._times += seconds
        self._driven += np.hypot(*(poses - self._poses)[:, :2].T)
        self._poses[:] = poses
        self._trails[np.arange(len(poses)), self._trail_ends()] = poses[:, :2]
        robots = np.flatnonzero(self._times - self._scanned > _SCAN_SECONDS)
        if not (len(robots) and self._settings.scan_topic and self._settings.goal.scan.topic):
            return
        self._scanned[robots] = self._times[robots]
        self.routes.see(self.believed(poses)[robots], scan(robots), self._scanned[robots], robots)

    def guidance(self, poses: Array) -> Arrays:
        route = self.routes.follow(self.believed(poses), self._times)
        self.replanned = self.routes.added
        return by_topic(route)

    def trip(self, copy: int) -> dict[str, Any]:
        """Return the trip so far as JSON. `shortest` is for a robot that knows of the boxes."""
        start, goal, boxes, _ = self.trips[copy]
        edges, half_width = outlines(boxes), body_of(self._settings.robot).half_width
        shortest = self._planner.shortest(start[:2], goal[:2], edges, half_width)
        trail = self._trails[copy, : self._trail_ends()[copy] + 1]
        contact: dict[str, Any] = {"contact": who} if (who := self.crowd.who_moved(copy)) else {}
        if len(goal) > 2:  # How far the robot truly is from the goal's pose.
            error = self._poses[copy] - goal
            contact["miss"] = [math.hypot(*error[:2]), abs(math.remainder(error[2], math.tau))]
        return contact | {
            "path": trail.astype(float).round(2).tolist(),
            "region": self._places.region(start),
            "goal": goal[:2].round(2).tolist(),
            "boxes": edges.reshape(-1, 16, 2)[:, ::4].round(2).tolist(),
            "driven": float(self._driven[copy]),
            "shortest": max(shortest - self._settings.episode.goal_radius, 0.0),
        }

    def outline(self, trips: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return the floors where most trips failed as JSON, so that a report needs no map."""
        failures: Counter[int] = Counter()
        for trip in trips:
            failures[trip["region"]] += trip["ending"] != "success"
        return [
            {"region": region, **self._places.outline(region, whole=bool(self._settings.map))}
            for region, _ in failures.most_common(_MOST_FLOORS)
        ]

    def _trail_ends(self) -> Array:
        return np.ceil(self._times / self._trail_seconds).clip(max=_TRAIL_POINTS - 1).astype(int)

    def believed(self, poses: Array) -> Array:
        """Return the poses as a localiser would report them."""
        sizes, rates, phases = self._waves
        return poses + sizes * np.sin(rates * self._times[:, None] + phases)
