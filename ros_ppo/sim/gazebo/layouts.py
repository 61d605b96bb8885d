"""Where each reset puts the models, and the way to the goal: in an open room, or on a map."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.guidance import Guide
from ros_ppo.navigation.routes import TOPICS
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import Geometry, Scan, measured
from ros_ppo.settings import Settings
from ros_ppo.sim.placement import place
from ros_ppo.sim.readings import Reading
from ros_ppo.spec import Array

Places = dict[str, Sequence[float]]
_CANDIDATES = 30
_BERTH = 0.25  # Metres between an obstacle and a robot at its start or its goal.
_SHORTEST_TRIP = 2.0  # Metres, where the building allows.
_RING = np.exp(1j * np.linspace(0, math.tau, 32)).view(float).reshape(-1, 2)


class Layouts:
    def __init__(self, settings: Settings, seed: int) -> None:
        self._settings, self._rules = settings, settings.gazebo
        self._rng = np.random.default_rng(seed)
        self.guide = Guide(settings)
        self.topics = TOPICS if self._rules.goal else ()
        self._has_goal = False

    def draw(self) -> Places:
        """Return each model's `(x, y, yaw)`."""
        rules = self._rules
        pose, goal, obstacles = self._on_map() if self.guide.building else self._in_room()
        places: Places = {rules.robot: pose.tolist()}
        for name, (x, y) in zip(rules.obstacles, obstacles.tolist(), strict=True):
            places[name] = (x, y, 0.0)
        if rules.goal:
            places[rules.goal], self._has_goal = (*goal[0].tolist(), 0.0), True
            self.guide.forget()
            self.guide.plan(tuple(pose.tolist()), goal, adopt=False)
        return places

    def guided(self, reading: Reading, now: float) -> Reading:
        """Return the reading with what the goal node would make of it."""
        if not self._has_goal:
            return reading
        if reading.scan and self.guide.routes:
            geometry, mounting = Geometry(*reading.scan[1:]), self._settings.mounting("scan")
            scan = Scan(measured(reading.scan.ranges, geometry), geometry, mounting)
            self.guide.see(reading.pose, scan, now)
        values = self.guide.follow(reading.pose, now)
        return reading._replace(guidance=dict(zip(TOPICS, values, strict=True)))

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
        """Obstacles go on the route where there is room, and none of them closes the way."""
        assert self.guide.routes
        routes, rng, size = self.guide.routes, self._rng, self._rules.obstacle_radius
        places, planner = routes.places, routes.planner
        region = places.regions[places.areas[places.regions].argmax()]
        for _ in range(_CANDIDATES):
            start = places.draw(rng, region, 1)[0]
            ends = np.array([start, routes.random_goal(rng, start, _SHORTEST_TRIP)])
            if (path := planner.path(*ends)) is None:
                continue
            obstacles = np.zeros((0, 2))
            for spot in [*rng.choice(path, 2), *places.draw(rng, region, _CANDIDATES)]:
                if len(obstacles) == len(self._rules.obstacles):
                    break
                more = np.vstack([obstacles, spot])
                apart = np.hypot(*(np.vstack([ends, obstacles]) - spot).T).min()
                rings = (more[:, None] + (size + _BERTH / 4) * _RING).reshape(-1, 2)
                roomy = apart > size + body_of(self._settings.robot).radius + _BERTH
                if roomy and planner.path(ends[0], ends[1], rings) is not None:
                    obstacles = more
            if len(obstacles) == len(self._rules.obstacles):
                return np.append(start, rng.uniform(-math.pi, math.pi)), ends[1:], obstacles
        raise RosPpoError("the map has no room for a trip among gazebo.obstacles: name fewer")
