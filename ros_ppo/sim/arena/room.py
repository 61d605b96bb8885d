"""The demo's scene: a square room with pillars, and a beacon on each goal."""

from __future__ import annotations

import itertools

import numpy as np

from ros_ppo.robot.body import body_of
from ros_ppo.robot.sweep import wrapped
from ros_ppo.settings import Settings
from ros_ppo.sim.arena.crowd import RADIUS
from ros_ppo.sim.arena.geometry import BODY, Walls
from ros_ppo.sim.arena.people import People
from ros_ppo.sim.arena.randomisation import COVERED_GOAL, GOAL, OBSTACLE
from ros_ppo.sim.placement import place
from ros_ppo.spec import Array, Arrays

OBSTACLE_RADIUS, OBSTACLE_HEIGHT = 0.2, 0.3
BEACON_RADIUS, BEACON_HEIGHT = 0.12, 0.8


class Room:
    """A `Scene`. Each robot has the goal that makes the sum of the team's distances least."""

    replanned: Array | float = 0.0

    def __init__(self, settings: Settings, copies: int, team: int) -> None:
        self._settings, self._team = settings, team
        self.walls = Walls(settings.arena.size / 2, counts=np.zeros(copies, np.int64))
        fixed = 2 * team + settings.arena.obstacles
        self.crowd = People(settings.arena, copies, team, settings.arena.people)
        self.bodies = np.zeros((copies, fixed + self.crowd.count), BODY)
        self.goals, self.pillars = self.bodies[:, team : 2 * team], self.bodies[:, 2 * team : fixed]
        # A goal from the goal node has no beacon.
        radius = BEACON_RADIUS if settings.arena.goal and not settings.goal.enabled else 0.0
        self.goals[:] = 0, 0, radius, BEACON_HEIGHT, GOAL, -1, False
        self.pillars[:] = 0, 0, OBSTACLE_RADIUS, OBSTACLE_HEIGHT, OBSTACLE, -1, True
        self._assignments = np.array(list(itertools.permutations(range(team))))

    def begin(self, copy: int, rng: np.random.Generator) -> Array:
        arena, half = self._settings.arena, self.walls.half_side
        layout = place(
            rng,
            (-half, -half, half, half),
            robots=self._team,
            goals=self._team,
            obstacles=arena.obstacles,
            robot_radius=body_of(self._settings.robot).radius,
            obstacle_radius=OBSTACLE_RADIUS,
            goal_radius=self._settings.episode.goal_radius,
        )
        self.goals["x"][copy], self.goals["y"][copy] = layout.goals.T
        self.pillars["x"][copy], self.pillars["y"][copy] = layout.obstacles.T
        self.goals["owner"][copy] = -1
        return layout.poses

    def populate(self, copy: int, rng: np.random.Generator, poses: Array) -> None:
        points = rng.uniform(-1, 1, (8 * self.crowd.count, 2)) * (self.walls.half_side - RADIUS)
        x, y = self.pillars["x"][copy], self.pillars["y"][copy]
        apart = np.hypot(points[:, :1] - x, points[:, 1:] - y)
        self.crowd.begin(copy, rng, self, points[(apart > RADIUS + OBSTACLE_RADIUS).all(1)], poses)

    def advance(self, poses: Array, seconds: float, scan: object) -> None:
        """Nothing here depends on time."""

    def guidance(self, poses: Array) -> Arrays:
        poses = poses.reshape(-1, self._team, 1, 3)
        dx, dy = (self.goals[axis][:, None] - poses[..., i] for i, axis in enumerate("xy"))
        distances, bearings = np.hypot(dx, dy), np.arctan2(dy, dx) - poses[..., 2]
        if self._team > 1:
            chosen = self._assigned(distances)[..., None]
            distances, bearings = (np.take_along_axis(a, chosen, 2) for a in (distances, bearings))
        return {
            "goal_distance": distances.ravel(),
            "goal_bearing": wrapped(bearings.ravel()),
        }

    def _assigned(self, distances: Array) -> Array:
        """Return `[copy, robot]` goals. A covered one stays with the robot that came first."""
        within, robots = distances < self._settings.episode.goal_radius, np.arange(self._team)
        owners = self.goals["owner"]
        stays = (within & (owners[:, None] == robots[:, None])).any(1)
        owners[:] = np.where(stays, owners, np.where(within.any(1), within.argmax(1), -1))
        self.goals["surface"] = np.where(owners < 0, GOAL, COVERED_GOAL)
        covering = owners[:, None] == robots[:, None]
        costs = distances - covering * 4 * self.walls.half_side * self._team
        return self._assignments[costs[:, robots, self._assignments].sum(-1).argmin(1)]
