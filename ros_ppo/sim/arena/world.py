"""The built-in simulator: differential-drive robots in a square room with pillars and goals."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings
from ros_ppo.sim.arena import sensors
from ros_ppo.sim.arena.look import COVERED_GOAL, GOAL, OBSTACLE, ROBOT, draw_look
from ros_ppo.sim.arena.sensors import Camera, Cylinder
from ros_ppo.sim.placement import place
from ros_ppo.spec import Array

ROBOT_RADIUS, ROBOT_HEIGHT = 0.12, 0.25
OBSTACLE_RADIUS, OBSTACLE_HEIGHT = 0.2, 0.3
BEACON_RADIUS, BEACON_HEIGHT = 0.12, 0.8  # It marks a goal, and is not solid.
MAX_ROBOTS = 7  # Every assignment of goals is tried.
_HALF_TRACK = 0.1
_STRIDE = 0.05  # Metres between checks for contact, so that nothing passes through a body.


class Arena:
    """The room is centred on the origin, and has a goal for each robot.

    `poses[robots, 3]` is x, y and yaw, and `velocities[robots, 2]` linear and angular.
    `collisions[robots]` says whom a body stopped in the last step. `goal_distances[robots]` is to
    the goal that each robot has when their sum is least; NaN if `arena.goal` is false.
    """

    def __init__(self, settings: Settings, robots: int = 1, seed: int | None = 0) -> None:
        if not 1 <= robots <= MAX_ROBOTS:
            raise RosPpoError(f"the arena holds 1 to {MAX_ROBOTS} robots, not {robots}")
        self.robots = robots
        self._settings = settings.arena
        self._goal_radius = settings.episode.goal_radius
        self._half_side = settings.arena.size / 2
        # Apart, so that a seed gives the same layouts however many frames are taken.
        self._rng, self._noise_rng = map(
            np.random.default_rng, np.random.SeedSequence(seed).spawn(2)
        )
        self._assignments = np.array(list(itertools.permutations(range(robots))))
        self.reset()

    def reset(self) -> None:
        """Draw a new layout and look, with the robots at rest."""
        settings, half = self._settings, self._half_side
        layout = place(
            self._rng,
            (-half, -half, half, half),
            robots=self.robots,
            goals=self.robots if settings.goal else 0,
            obstacles=settings.obstacles,
            robot_radius=ROBOT_RADIUS,
            obstacle_radius=OBSTACLE_RADIUS,
            goal_radius=self._goal_radius,
        )
        self.poses, self.goals, self.obstacles = layout.poses, layout.goals, layout.obstacles
        self.velocities = np.zeros((self.robots, 2))
        self.collisions = np.zeros(self.robots, bool)
        self._commands = [[0.0, 0.0]] * self.robots
        self._covered_by: dict[int, int] = {}
        self._look = draw_look(self._rng, settings.randomize)
        self._camera = Camera(settings.width, settings.height, self._look, self._noise_rng)
        self._measure_goals()

    def step(self, commands: ArrayLike, seconds: float) -> None:
        """Drive by `[robots, 2]` of m/s and rad/s. A command that is not finite stops its robot."""
        given = np.reshape(commands, (self.robots, 2)).tolist()
        given = [each if math.isfinite(each[0] + each[1]) else [0.0, 0.0] for each in given]
        self.collisions = np.zeros(self.robots, bool)
        self.poses, self.velocities = self.poses.copy(), self.velocities.copy()
        late = self._look.latency * seconds
        for robot, command in enumerate(given):
            if late:
                self._drive(robot, self._commands[robot], late)
            self._drive(robot, command, seconds - late)
        self._commands = given
        self._measure_goals()

    def frame(self, robot: int = 0) -> Array:
        """Return the robot's view, as `[height, width, 3]` of RGB bytes."""
        if self._settings.blank_camera:
            return np.zeros((self._settings.height, self._settings.width, 3), np.uint8)
        beacons = [
            Cylinder(x, y, BEACON_RADIUS, BEACON_HEIGHT, self._goal_surface(goal, robot))
            for goal, (x, y) in enumerate(self.goals.tolist())
        ]
        pose = self.poses[robot].tolist()
        return self._camera.frame(pose, self._half_side, self._bodies(robot) + beacons)

    def scan(self, robot: int = 0) -> Array:
        """Return 360 ranges in metres, counter-clockwise from -pi."""
        return sensors.scan(self.poses[robot].tolist(), self._half_side, self._bodies(robot))

    def _goal_surface(self, goal: int, viewer: int) -> int:
        return GOAL if self._covered_by.get(goal, viewer) == viewer else COVERED_GOAL

    def _bodies(self, viewer: int) -> list[Cylinder]:
        """Return everything solid but the walls and the viewer."""
        return [
            Cylinder(x, y, OBSTACLE_RADIUS, OBSTACLE_HEIGHT, OBSTACLE)
            for x, y in self.obstacles.tolist()
        ] + [
            Cylinder(x, y, ROBOT_RADIUS, ROBOT_HEIGHT, ROBOT)
            for robot, (x, y, _) in enumerate(self.poses.tolist())
            if robot != viewer
        ]

    def _drive(self, robot: int, command: list[float], seconds: float) -> None:
        left = (command[0] - command[1] * _HALF_TRACK) * self._look.wheel_grip[0]
        right = (command[0] + command[1] * _HALF_TRACK) * self._look.wheel_grip[1]
        linear, angular = (left + right) / 2, (right - left) / (2 * _HALF_TRACK)
        x, y, yaw = self.poses[robot].tolist()
        bodies, limit = self._bodies(robot), self._half_side - ROBOT_RADIUS
        # Capped, or an absurd speed would keep this loop busy for ever.
        path = math.copysign(min(abs(linear * seconds), 4 * self._half_side), linear)
        strides = math.ceil(abs(path) / _STRIDE)
        for stride in range(strides):
            heading = yaw + angular * seconds * (stride + 0.5) / strides
            next_x = x + path / strides * math.cos(heading)
            next_y = y + path / strides * math.sin(heading)
            if max(abs(next_x), abs(next_y)) > limit or any(
                math.hypot(next_x - body.x, next_y - body.y) < body.radius + ROBOT_RADIUS
                for body in bodies
            ):
                self.collisions[robot], linear = True, 0.0
                break
            x, y = next_x, next_y
        self.poses[robot] = x, y, math.remainder(yaw + angular * seconds, math.tau)
        self.velocities[robot] = linear, angular

    def _measure_goals(self) -> None:
        if not len(self.goals):
            self.goal_distances = np.full(self.robots, np.nan)
        elif self.robots == 1:
            self.goal_distances = np.array([math.dist(self.poses[0, :2], self.goals[0])])
        else:
            distances = np.linalg.norm(self.poses[:, None, :2] - self.goals, axis=-1)
            robots = np.arange(self.robots)
            totals = self._costs(distances)[robots, self._assignments].sum(1)
            self.goal_distances = distances[robots, self._assignments[totals.argmin()]]

    def _costs(self, distances: Array) -> Array:
        """Return the distances, with each covered goal tied to the robot that came first."""
        within = distances < self._goal_radius
        self._covered_by = {
            goal: robot for goal, robot in self._covered_by.items() if within[robot, goal]
        }
        for robot, goal in np.argwhere(within).tolist():
            self._covered_by.setdefault(goal, robot)
        costs = distances.copy()
        for goal, robot in self._covered_by.items():
            costs[robot, goal] -= 4 * self._half_side * self.robots
        return costs
