"""The merged scan of the arena's robots, through the code of the ranges node."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ros_ppo.acting.vision import Vision
from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.colour import ColourRanges
from ros_ppo.sensors.depth import DepthRanges, body_top
from ros_ppo.sensors.range_memory import RangeMemory, Sighting
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings.ranges import SIGHT, RangeSensorSettings
from ros_ppo.settings.view import COLUMNS, View
from ros_ppo.sim.arena.columns import obstacle_ranges
from ros_ppo.sim.arena.geometry import Walls
from ros_ppo.spec import Array

if TYPE_CHECKING:
    from ros_ppo.sim.arena.world import Arena

_RAYS_A_COLUMN = 4
# The errors of a colour camera's network, roughly as on generated frames. Deviations are shares
# of the range: one for a whole frame, one for a few columns, and what each metre adds to both.
_FRAME_ERROR, _COLUMN_ERROR, _GROWTH = 0.02, 0.025, 0.6
_MISSES, _FALSE_ALARMS = 0.03, 0.002


class ArenaRanges:
    """With no `vision`, a colour camera gives the true ranges with a network's errors.

    That is ten times cheaper, and is how a policy learns to drive.
    """

    def __init__(self, arena: Arena, rng: np.random.Generator) -> None:
        self._arena, self._rng, settings = arena, rng, arena.settings
        self._sensors = [v for k, v in settings.range_sensors.items() if k not in settings.teachers]
        points = 768 + 2 * settings.arena.scanner.rays
        self.memory = RangeMemory(settings.robot, len(self._sensors), len(arena.robots), points)
        self._camera = Camera.of(settings.arena.camera, settings.arena.width, settings.arena.height)
        if any(each.type in ("depth", "points") for each in self._sensors):
            self._depth = DepthRanges(self._camera, settings)
        self.see_with(None)

    def see_with(self, vision: Vision | None) -> None:
        self._vision, settings = vision, self._arena.settings
        if settings.sees_by_colour:
            self._view = vision.view if vision else View.of(settings)
            self._colour = ColourRanges(self._camera, self._view)
            self._colour.check()

    def scan(self, robots: Array, time: float) -> Scan:
        """Look once with each sensor, and return the merged scan."""
        poses = self._arena.odometry[robots]
        for number, sensor in enumerate(self._sensors):
            self.memory.see(number, robots, self._sighting(sensor, robots), poses, time)
        return self.memory.scan(robots, poses)

    def _sighting(self, sensor: RangeSensorSettings, robots: Array) -> Sighting:
        arena = self._arena
        if sensor.type == "scan":
            return Sighting(arena.scan(robots, sensor.topic))
        if sensor.type != "image":
            return self._depth.sighting(arena.cameras.depths(robots))
        if self._vision:
            views = np.array([self._colour.redrawn(frame) for frame in arena.frames(robots)])
            return self._colour.sighting(self._vision(views))
        eyes, top = arena.cameras.eyes(robots), body_top(arena.settings, self._colour.height)
        true = true_ranges(arena.scene.walls, arena.scene.bodies, robots, eyes, self._view, top)
        return self._colour.sighting(self._with_errors(true) / self._colour.height)

    def _with_errors(self, metres: Array) -> Array:
        count, rng = len(metres), self._rng
        errors = rng.normal(0, _COLUMN_ERROR, (count, COLUMNS // 3)).repeat(3, 1)
        errors = (errors + rng.normal(0, _FRAME_ERROR, (count, 1))) * (
            1 + _GROWTH * metres.clip(max=SIGHT)
        )
        chances = rng.random((count, COLUMNS // 2)).repeat(2, 1)
        metres = np.where(chances < _MISSES, np.inf, metres * np.exp(errors))
        nearest = self._colour.height / math.tan(-self._view.bottom)
        false = np.where(chances > 1 - _FALSE_ALARMS, rng.uniform(nearest, 3, (count, 1)), np.inf)
        return np.minimum(metres, false).clip(nearest)


def true_ranges(
    walls: Walls, bodies: Array, robots: Array, eyes: Array, view: View, top: float
) -> Array:
    """Return the `[robot, COLUMNS]` metres that a perfect network would give, at one height."""
    slopes = math.tan(view.bottom), max(math.tan(view.top), 1e-3)
    bearings, camera = (
        view.bearings(COLUMNS * _RAYS_A_COLUMN),
        (float(eyes[0, 3]), float(top), *slopes),
    )
    ranges: Array = obstacle_ranges(walls, bodies, robots, eyes, bearings, camera, 2 * SIGHT)
    return ranges.reshape(len(robots), COLUMNS, -1).min(-1)
