"""`Routes` for a body that is not a small disc: they have headings, and may have cusps."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.planner import LEAST_GAP, TIGHT, evenly
from ros_ppo.navigation.poses.detours import detour, last_obstruction
from ros_ppo.navigation.poses.following import TRIP, Rules, follow
from ros_ppo.navigation.poses.paths import COLUMNS, motions_of, path_through
from ros_ppo.navigation.poses.planner import has_headings, path_along, plan_path, why_not
from ros_ppo.navigation.poses.search import QUICK, Query
from ros_ppo.navigation.poses.vehicle import ALL_ROUND, Vehicle, gap_at
from ros_ppo.navigation.poses.viewpoints import Viewpoints
from ros_ppo.navigation.routes import TOPICS, NoRouteError, Point, Routes, passing_radius, remainder
from ros_ppo.navigation.tracking import known_obstacles, note_detour, store
from ros_ppo.robot.drives import accelerations_of
from ros_ppo.robot.sweep import Pose
from ros_ppo.sensors.scans import Scan, is_full_circle
from ros_ppo.settings import Settings
from ros_ppo.settings.navigation import POSES
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.spec import Array

_NEARBY = 1.0  # Metres from the body, within which a stalled robot plans by every return.
_MOVING = 0.1  # Metres and radians a second, together.
_NO_POINTS = np.zeros((0, 2))


class PoseRoutes(Routes):
    topics = (*TOPICS, POSES)

    def __init__(self, settings: Settings, building: Map | None, robots: int = 1) -> None:
        self.vehicle = vehicle = Vehicle.of(settings)
        super().__init__(building, passing_radius(settings), settings.episode.goal_radius, robots)
        self._near = vehicle.body.radius + LEAST_GAP + TIGHT
        tolerance = float(settings.episode.goal_radius), float(settings.goal.yaw_tolerance)
        linear, _, angular = accelerations_of(settings).tolist()
        self._rules = Rules(vehicle.body, tolerance, (linear, angular))
        self._paths, self._trips = np.zeros((robots, 256, COLUMNS)), np.zeros(robots, TRIP)
        self._returns = np.zeros((robots, 0, 2))
        self._viewpoints = Viewpoints(settings, robots)

    def assign(self, robot: int, path: Array, goal: Point) -> None:
        super().assign(robot, path, goal)
        self._trips[robot], trip = 0, self._trips[robot]
        trip["goal_x"], trip["goal_y"], trip["goal_yaw"] = _goal_pose(goal)
        trip["time"], trip["least_left"] = -math.inf, math.inf

    def first_path(self, start: Point, goal: Point, obstacles: Array = _NO_POINTS) -> Array | None:
        """Return the path of a robot that has only just started, if one is quickly found."""
        query = self._query(start, goal, np.zeros((0, 3)))._replace(patience=QUICK)
        return plan_path(self.planner, self.vehicle, query, obstacles)

    def fits(self, pose: Point, gap: float) -> bool:
        """Return whether the body has so many metres of free floor round it, on the map."""
        return bool(gap_at(self.vehicle, self.planner.field, tuple(map(float, pose))) >= gap)

    def forget(self, robot: int) -> None:
        super().forget(robot)
        self._returns[robot] = math.nan
        self._viewpoints.forget(robot)

    def know_scanner(self, scan: Scan) -> None:
        """Take the field of view from a scan. Routes avoid the floor that it has not shown."""
        (x, y), (first, last) = map(float, scan.mounting[:2]), scan.bearings[[0, -1]].tolist()
        view = x, y, (first + last) / 2, abs(last - first) / 2
        all_round = is_full_circle(scan.geometry.angle_increment, len(scan.bearings))
        self.vehicle = self.vehicle._replace(scanner=ALL_ROUND if all_round else view)

    def see(
        self, poses: Array, scan: Scan, now: float | Array, robots: Array | None = None
    ) -> None:
        super().see(poses, scan, now, robots)
        self.know_scanner(scan)
        batch = self._batch(robots, poses, now)
        metres = np.where(scan.metres < SIGHT, scan.metres, math.nan).reshape(len(poses), -1)
        points = complex(*scan.mounting[:2]) + metres * np.exp(1j * scan.bearings)
        x, y, yaw = batch.poses.T[..., None]
        if self._returns.shape[1] != points.shape[1]:
            self._returns = np.full((len(self._trips), points.shape[1], 2), math.nan)
        points = x + 1j * y + points * np.exp(1j * yaw)
        self._returns[batch.robots] = np.stack([points.real, points.imag], -1)
        self._viewpoints.add(batch.robots, batch.poses, batch.times)

    def follow(self, poses: Array, now: float | Array, robots: Array | None = None) -> Array:
        batch = self._batch(robots, poses, now)
        values: Array = follow(batch, self._trips, self._returns, self._rules)
        for row in np.flatnonzero(self._trips["check"][batch.robots]):
            robot, pose, time = batch.robots[row], batch.poses[row], batch.times[row]
            if (path := self._replanned(robot, pose, time)) is not None:
                self._paths = store(self._paths, self._states, robot, path)
                self._trips["least_left"][robot], before = math.inf, values[row, 0]
                one = self._batch(robot[None], pose, time)
                (values[row],) = follow(one, self._trips, self._returns, self._rules)
                note_detour(self._states, robot, values[row, 0] - before)
        return values

    def _planned(self, robot: int, position: Point, goal: Point) -> Array:
        super()._planned(robot, position, goal)  # It names the cause, if no disc can get there.
        query = self._query(position, goal, self._viewpoints.of(robot))
        if (path := plan_path(self.planner, self.vehicle, query, _NO_POINTS)) is None:
            raise NoRouteError(why_not(self.planner, self.vehicle, query))
        return path

    def _adopted(self, robot: int, points: Array, pose: Point, left: float | None) -> Array:
        if has_headings(self.vehicle, points):
            rest = remainder(path_through(self.vehicle.body, points), pose, left)
            return path_through(self.vehicle.body, rest)
        query = self._query(pose, points[-1], self._viewpoints.of(robot))._replace(patience=QUICK)
        guide = evenly(np.vstack([pose[:2], remainder(evenly(points), pose, left)]))
        path, _ = path_along(self.planner, self.vehicle, query, _NO_POINTS, guide, keep_close=True)
        if path is None:
            cause = why_not(self.planner, self.vehicle, query)
            raise NoRouteError(f"the path cannot be followed: {cause}")
        return path

    def _replanned(self, robot: int, pose: Array, now: float) -> Array | None:
        """Return a new route, or None to keep the old one. Set the state's `blocked`."""
        state, trip, vehicle = self._states[robot], self._trips[robot], self.vehicle
        old = self._paths[robot, int(state["at"]) : state["size"]]
        obstacles = known_obstacles(self._obstacles, robot, state["blocked"], now)
        metres = last_obstruction(vehicle, state, old, obstacles)
        needed, whole = metres is not None or state["strayed"], state["reopened"]
        state["planned"] = now
        state["due"] = state["reopened"] = state["blocked"] = False
        if not (needed or whole):
            return None
        goal = trip["goal_x"], trip["goal_y"], trip["goal_yaw"]
        query = self._query(pose, goal, self._viewpoints.of(robot))
        if trip["speed"] + trip["turn_rate"] > _MOVING or trip["stalled"]:
            query = query._replace(last=motions_of(old[:2])[0], stuck=bool(trip["stalled"]))
        if trip["stalled"]:  # The cause may be a wall that is not quite where the map has it.
            near = np.hypot(*(self._returns[robot] - pose[:2]).T) < vehicle.body.radius + _NEARBY
            obstacles = np.vstack([obstacles, self._returns[robot, near]])
        metres = math.inf if whole else metres or 0.0
        path = detour(self.planner, vehicle, query, obstacles, old, metres, state["adopted"])
        state["blocked"] = path is None and needed
        return path

    def _query(self, pose: Point, goal: Point, viewpoints: Array) -> Query:
        (x, y, yaw), (metres, radians) = map(float, pose[:3]), self._rules.tolerance
        ending = _goal_pose(goal if radians < math.pi else goal[:2]), (metres / 2, radians / 2)
        return Query((x, y, yaw), np.zeros(3), viewpoints, *ending)


def _goal_pose(goal: Point) -> Pose:
    return float(goal[0]), float(goal[1]), float(goal[2]) if len(goal) > 2 else math.nan
