"""Where each reset puts the models, and the route to the goal: in an open room, or on a map."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from ros_ppo.navigation.guidance import Guide
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import Geometry, Scan, measured
from ros_ppo.settings import Settings
from ros_ppo.settings.ranges import RANGES
from ros_ppo.sim.placement import place
from ros_ppo.sim.readings import NANOSECONDS, Reading
from ros_ppo.sim.trip_source import draw_trip
from ros_ppo.spec import Array

ModelPoses = dict[str, Sequence[float]]


class Layouts:
    def __init__(self, settings: Settings, seed: int) -> None:
        self._settings, self._rules = settings, settings.gazebo
        self._rng = np.random.default_rng(seed)
        self.guide = Guide(settings)
        self.topics = self.guide.topics if self._rules.goal else ()
        has_scanner = settings.scan_topic not in ("", RANGES)
        self.plans_by_scanner = bool(has_scanner and self.guide.routes and self.topics)
        self._poses: deque[tuple[int, tuple[float, float, float]]] = deque(maxlen=32)

    def draw(self) -> ModelPoses:
        """Return each model's `(x, y, yaw)`."""
        rules = self._rules
        pose, goal, obstacles = self._on_map() if self.guide.building else self._in_room()
        places: ModelPoses = {rules.robot: pose.tolist()}
        for name, (x, y) in zip(rules.obstacles, obstacles.tolist(), strict=True):
            places[name] = (x, y, 0.0)
        if rules.goal:
            places[rules.goal] = (*goal[0, :2].tolist(), 0.0)
            self.guide.forget()
            self._poses.clear()
            self.guide.plan(tuple(pose.tolist()), goal, adopt=False)
        return places

    def guided(self, reading: Reading, stamp: int) -> Reading:
        """Return the reading with the distance and bearings that the goal node would give."""
        if not self._rules.goal:
            return reading
        self._poses.append((stamp, reading.pose))
        if reading.scan and self.plans_by_scanner:
            geometry, mounting = Geometry(*reading.scan[1:]), self._settings.mounting("scan")
            scan = Scan(measured(reading.scan.ranges, geometry), geometry, mounting)
            self.guide.see(reading.pose, scan, stamp / NANOSECONDS)
        guidance = self.guide.follow(reading.pose, stamp / NANOSECONDS)
        return reading._replace(guidance=guidance, replanned=self.guide.replanned)

    def see(self, scan: Scan, stamp: int) -> None:
        """Give the planner a merged scan, which was made from the reading at `stamp`."""
        if self._poses and self._poses[0][0] <= stamp + NANOSECONDS // 1000:
            _, pose = min(self._poses, key=lambda each: abs(each[0] - stamp))
            self.guide.see(pose, scan, stamp / NANOSECONDS)

    def _in_room(self) -> tuple[Array, Array, Array]:
        rules = self._rules
        layout = place(
            self._rng,
            rules.spawn_area,
            goals=1 if rules.goal else 0,
            obstacles=len(rules.obstacles),
            robot_radius=body_of(self._settings.robot).radius,
            obstacle_radius=rules.obstacle_radius,
            goal_radius=self._settings.episode.goal_radius,
            keep_out=rules.keep_out,
        )
        return layout.poses[0], layout.goals, layout.obstacles

    def _on_map(self) -> tuple[Array, Array, Array]:
        """Put obstacle models at the trip's boxes, and any unused models outside the map."""
        building, routes = self.guide.building, self.guide.routes
        assert building and routes
        count, side = len(self._rules.obstacles), 2 * self._rules.obstacle_radius
        trip = draw_trip(self._rng, routes, self._settings, count, side)
        centres, pitch = trip.boxes[:, :2], 2 * side / building.resolution
        overlapping = np.tril(np.hypot(*(centres[:, None] - centres).T) < side, -1).any(1)
        outside = building.to_world(np.column_stack([np.arange(count), -np.ones(count)]) * pitch)
        return trip.start, trip.goal[None], np.vstack([centres[~overlapping], outside])[:count]
