"""A parameter file's task in many copies of the arena, with no ROS."""

from __future__ import annotations

import numpy as np

from ros_ppo.acting.vision import Vision
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Outcome
from ros_ppo.sensors.scans import confirmed, within
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import meaning_of
from ros_ppo.sim.arena.guard import ArenaGuard
from ros_ppo.sim.arena.late_readings import LateReadings
from ros_ppo.sim.arena.observations import NotInArenaError, observe
from ros_ppo.sim.arena.world import Arena, Scene
from ros_ppo.spec import Array, Arrays
from ros_ppo.task.task import NO_GOAL, Readings, Task


class ArenaTask:
    """A `Simulator`. Each robot is a stream."""

    action_mask: Array | None = None

    def __init__(
        self,
        settings: Settings,
        copies: int = 1,
        seed: int = 0,
        scene: Scene | None = None,
        part: int = 0,
    ) -> None:
        _check(settings)
        self._settings, self._task = settings, Task(settings, copies)
        self.arena = Arena(settings, copies, len(settings.team.robots) or 1, seed, scene, part)
        self.guard, self.streams = ArenaGuard(self.arena), len(self.arena.robots)
        self.defines_success = bool(settings.distance.topic or settings.task.function)
        rng = np.random.default_rng(self.arena.seed)
        self._late = LateReadings(settings.arena.randomize.late_readings, self.streams, rng)
        self._begin()
        self.spec = self._task.spec(meaning_of(settings))

    @property
    def observation(self) -> Arrays:
        return self._task.observation

    def step(self, commands: Array) -> Outcome:
        """Apply `[stream, size]` commands, and start again where an episode is over."""
        outcome = self.advance(commands)
        self.restart(self.over())
        return outcome

    def advance(self, commands: Array) -> Outcome:
        """Apply the commands of the robots whose episode is not over."""
        commands = np.where(self._task.active[:, None], commands, 0)
        stopped = self.guard.step(commands)
        readings = self._readings(self.arena.robots, commands)
        readings = readings._replace(
            observations=self._late.exchange(readings.observations),
            collided=self._collided(),
            guard_stopped=stopped,
            goal_changed=self.arena.scene.replanned != 0,
        )
        return self._task.step(commands, readings, self._settings.period)

    def over(self) -> Array:
        """Return the copies whose episode is over."""
        return np.flatnonzero(~self._task.active.reshape(self.arena.copies, -1).any(1))

    def restart(self, copies: Array) -> None:
        """Begin the next episode in those copies."""
        if len(copies):
            self.arena.reset(copies.tolist())
            robots = self.arena.robots.reshape(self.arena.copies, -1)[copies].ravel()
            self.guard.restart(robots)
            self._begin(robots)

    def see_with(self, vision: Vision) -> None:
        """Give the colour camera a policy's network, before the first step."""
        self.arena.see_with(vision)
        self.guard.restart(self.arena.robots)
        self._begin()

    def close(self) -> None:
        """There is nothing to release."""

    def _begin(self, robots: Array | None = None) -> None:
        chosen = self.arena.robots if robots is None else robots
        readings = self._readings(chosen, self.guard.applied[chosen])
        self._late.begin(chosen, readings.observations)
        self._task.begin(readings, robots)

    def _readings(self, robots: Array, commands: Array) -> Readings:
        distance = self.arena.guidance["goal_distance"][robots].astype(np.float32)  # As on a topic.
        has_goal = self._settings.distance.topic
        return Readings(observe(self.arena, robots, commands), distance if has_goal else NO_GOAL)

    def _collided(self) -> Array | bool:
        settings, rules, arena = self._settings, self._settings.collision, self.arena
        scans = {each.topic for each in settings.observations.values() if each.reads_scans}
        if not rules.enabled or rules.topic not in {*scans, settings.guard.scan.topic}:
            return rules.enabled and arena.collisions
        scan = arena.scan(topic=rules.topic)
        near = within(
            scan, scan.edge_ranges(settings.robot), settings.collision_distance(scan=True)
        )
        return arena.collisions | confirmed(near, scan.geometry).any(1)


def _check(settings: Settings) -> None:
    if settings.action.drives_joints:
        raise RosPpoError(
            f"the arena's robots take twists, but action.type is {settings.action.type}"
        )
    for name in ("reward", "done"):
        if topic := getattr(settings.task, name).topic:
            raise NotInArenaError(f"task.{name}.topic: the arena has no {topic}; use task.function")
