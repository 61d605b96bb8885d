"""The cameras of the arena's robots, with the flaws of real ones."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.sim.arena.interior import render_colours, render_depths
from ros_ppo.sim.arena.looks import LOOK, SIDE, draw_looks, textures
from ros_ppo.sim.arena.room_camera import render
from ros_ppo.spec import Array

if TYPE_CHECKING:
    from ros_ppo.sim.arena.world import Arena

_DEPTH_NOISE = 0.002, 0.006  # Deviations: in metres, and for each square metre of the depth.


class Cameras:
    """The demo's room has a renderer of its own, which is ten times as fast and shows the goal."""

    def __init__(self, arena: Arena, rng: np.random.Generator) -> None:
        self._arena, self._rules, self._rng = arena, arena.settings.arena, rng
        self._indoors = not arena.scene.walls.half_side or bool(arena.settings.range_sensors)
        self._size = self._rules.height, self._rules.width
        self._looks, self._drawn_for = np.zeros(arena.copies, LOOK), np.full(arena.copies, -1)
        self._noise = np.zeros(0, np.float32)

    def frames(self, robots: Array) -> Array:
        """Return `[robot, height, width, 3]` of RGB bytes."""
        scene = self._arena.scene
        if self._indoors:
            frames: Array = np.empty((len(robots), *self._size, 3), np.uint8)
            looks, eyes = self._looks_of(robots), self.eyes(robots)
            render_colours(scene.walls, scene.bodies, looks, textures(), robots, eyes, frames)
        else:
            words, _ = self._in_room(robots, with_depth=False)
            rgba = words.view(np.uint8).reshape(-1, words.shape[-1], 4)
            frames = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB).reshape(*words.shape, 3)
        if self._rules.blank_camera:
            frames[:] = 0
        elif self._rules.randomize.noise:
            deviations = self._arena.variations["noise"][robots // self._arena.team]
            add_noise(frames.reshape(len(robots), -1), deviations, *self._windows(len(robots)))
        return frames

    def depths(self, robots: Array) -> Array:
        """Return `[robot, height, width]` of metres ahead. The sky is infinite, and a hole 0."""
        scene = self._arena.scene
        if self._indoors:
            depths = np.empty((len(robots), *self._size), np.float32)
            looks, eyes = self._looks_of(robots), self.eyes(robots)
            render_depths(scene.walls, scene.bodies, looks, robots, eyes, depths)
        else:
            _, depths = self._in_room(robots, with_depth=True)
        depths[depths < self._rules.camera.range_min] = 0
        if most := self._rules.randomize.depth_holes:
            shares = most * self._rng.random(len(robots))
            _spoil(depths, shares, _blotches(), *self._windows(len(robots)))
        return depths

    def eyes(self, robots: Array) -> Array:
        """Return each camera's x, y, yaw, height, pitch, and tangent of half its field of view."""
        (x, y, yaw), arena = self._arena.poses[robots].T, self._arena
        varied = arena.variations[robots // arena.team]
        ahead = varied["camera_ahead"] * arena.body.radius
        place = x + ahead * np.cos(yaw), y + ahead * np.sin(yaw), yaw + varied["camera_yaw"]
        lens = varied["camera_height"], varied["camera_pitch"], np.tan(varied["field_of_view"] / 2)
        return np.column_stack([*place, *lens])

    def _looks_of(self, robots: Array) -> Array:
        """Draw them only when they are needed, since most tasks have no camera."""
        episodes = self._arena.episodes
        for copy in robots[self._drawn_for[robots] != episodes[robots]]:
            rng = np.random.default_rng([*self._arena.seed, episodes[copy], 1])
            self._looks[copy], self._drawn_for[copy] = draw_looks(rng, 1)[0], episodes[copy]
        return self._looks

    def _windows(self, count: int) -> tuple[Array, Array]:
        """Return standard noise, and where each frame's part starts. New noise is too slow."""
        size = 3 * self._size[0] * self._size[1]
        if not len(self._noise):
            self._noise = self._rng.standard_normal(2 * size, np.float32)
        return self._noise, self._rng.integers(size, size=count)

    def _in_room(self, robots: Array, *, with_depth: bool) -> tuple[Array, Array]:
        arena, words = self._arena, np.empty((len(robots), *self._size), np.int32)
        depths = np.empty((len(robots) * with_depth, *self._size), np.float32)
        scene, eyes = arena.scene, self.eyes(robots)
        render(scene.walls, scene.bodies, arena.variations, arena.team, robots, eyes, words, depths)
        return words, depths


@compiled
def add_noise(frames: Array, deviations: Array, noise: Array, starts: Array) -> None:
    """Add a window of standard `noise` to each row of bytes."""
    for number in range(len(frames)):
        frame, window = frames[number], noise[starts[number] :]
        deviation = np.float32(255 * deviations[number])
        for index in range(len(frame)):
            frame[index] = min(max(frame[index] + np.int32(deviation * window[index]), 0), 255)


@functools.cache
def _blotches() -> Array:
    """Return a smooth pattern whose values are spread evenly from 0 to 1."""
    smooth = cv2.GaussianBlur(np.random.default_rng(0).random((SIDE, SIDE)), (0, 0), 2.5)
    return smooth.ravel().argsort().argsort().reshape(SIDE, SIDE) / SIDE**2


@compiled
def _spoil(depths: Array, shares: Array, blotches: Array, noise: Array, starts: Array) -> None:
    """Add noise, and holes over about those shares of the frames."""
    _, height, width = depths.shape
    for number, start in enumerate(starts):
        for row in range(height):
            line = blotches[(row * 80 // width + start) % SIDE]
            for column in range(width):
                depth = depths[number, row, column]
                if line[(column * 80 // width + start // SIDE) % SIDE] < shares[number]:
                    depths[number, row, column] = 0
                elif 0 < depth < np.inf:
                    deviation = _DEPTH_NOISE[0] + _DEPTH_NOISE[1] * depth * depth
                    depths[number, row, column] += deviation * noise[start + row * width + column]
