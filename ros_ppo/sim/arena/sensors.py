"""The arena's camera and laser scanner, both by casting rays over the floor plan."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ros_ppo.sim.arena.look import FLOOR, SKY, WALL, Look
from ros_ppo.spec import Array

WALL_HEIGHT = 0.5
_SCAN_ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)
_TINY = 1e-9


class Cylinder(NamedTuple):
    x: float
    y: float
    radius: float
    height: float
    surface: int


def scan(pose: Sequence[float], half_side: float, bodies: Sequence[Cylinder]) -> Array:
    """Return 360 ranges, counter-clockwise from straight behind."""
    x, y, yaw = pose
    dx, dy = np.cos(_SCAN_ANGLES + yaw), np.sin(_SCAN_ANGLES + yaw)
    ranges = np.minimum(_to_wall(x, dx, half_side), _to_wall(y, dy, half_side))
    for body in bodies:
        along = (body.x - x) * dx + (body.y - y) * dy
        inside = body.radius**2 - ((body.x - x) * dy - (body.y - y) * dx) ** 2
        hit = (inside > 0) & (along > 0)
        ranges[hit] = np.minimum(ranges[hit], along[hit] - np.sqrt(inside[hit]))
    return ranges.astype(np.float32)


def _to_wall(position: float, direction: Array, half_side: float) -> Array:
    room = np.where(direction > 0, half_side - position, half_side + position)
    return room / (np.abs(direction) + _TINY)


class Camera:
    """A pinhole camera with square pixels. One ray serves a whole column, as all stands upright.

    A pixel is painted as one 32-bit word, which is several times faster than as three bytes.
    """

    def __init__(self, width: int, height: int, look: Look, rng: np.random.Generator) -> None:
        self._look, self._rng, self._width = look, rng, width
        self._focal = width / 2 / math.tan(look.field_of_view / 2)
        # For each metre ahead, how far a column's ray goes left and how far a row's ray rises.
        self._left = ((width - 1) / 2 - np.arange(width)) / self._focal
        self._rise = ((height - 1) / 2 - np.arange(height)[:, None]) / self._focal
        self._rise = (self._rise + math.tan(look.camera_pitch)).astype(np.float32)
        self._length_squared = 1 + self._left**2
        self._horizon = int((self._rise > -1e-3).sum())
        self._floor_depth = look.camera_height / -self._rise[self._horizon :]
        rgba = np.zeros((len(look.colors), 256, 4), np.uint8)
        rgba[..., :3] = look.colors[:, None] * np.linspace(0, 1, 256)[:, None]
        self._shades = rgba.view(np.uint32)[..., 0]  # [surface, brightness]
        self._empty = np.full((height, width), self._shades[SKY, -1])
        self._empty[self._horizon :] = self._shades[FLOOR, -1]
        if look.noise:
            # Drawing noise takes longer than a frame, so each frame takes a window of this.
            noise = rng.standard_normal((2 * height * width * 3,), np.float32)
            self._noise = (noise * look.noise * 255).astype(np.int16)

    def frame(self, pose: Sequence[float], half_side: float, bodies: Sequence[Cylinder]) -> Array:
        """Return the RGB image seen from `pose` in a square room."""
        x, y, yaw = pose[0], pose[1], pose[2] + self._look.camera_yaw
        cos, sin = math.cos(yaw), math.sin(yaw)
        dx, dy = cos - sin * self._left, sin + cos * self._left
        image = self._empty.copy()
        if self._look.texture:
            self._paint_floor(image, x, y, dx, dy)
        self._paint_walls(image, x, y, dx, dy, half_side)
        for body in sorted(bodies, key=lambda body: -math.hypot(body.x - x, body.y - y)):
            ahead = (body.x - x) * cos + (body.y - y) * sin
            left = (body.y - y) * cos - (body.x - x) * sin
            self._paint_cylinder(image, body, ahead, left, yaw)
        rgb = cv2.cvtColor(image.view(np.uint8).reshape(*image.shape, 4), cv2.COLOR_RGBA2RGB)
        if self._look.noise:
            start = self._rng.integers(rgb.size)
            noise = self._noise[start : start + rgb.size].reshape(rgb.shape)
            return cv2.add(rgb, noise, dtype=cv2.CV_8U)
        return rgb

    def _paint_floor(self, image: Array, x: float, y: float, dx: Array, dy: Array) -> None:
        depth = self._floor_depth * self._look.texture_frequency
        phase_x = depth * dx.astype(np.float32) + x * self._look.texture_frequency
        phase_y = depth * dy.astype(np.float32) + y * self._look.texture_frequency
        brightness = 255 - 127.5 * self._look.texture * (1 + np.sin(phase_x) * np.sin(phase_y))
        image[self._horizon :] = self._shades[FLOOR].take(brightness.astype(np.uint8))

    def _paint_walls(
        self, image: Array, x: float, y: float, dx: Array, dy: Array, half_side: float
    ) -> None:
        to_x, to_y = _to_wall(x, dx, half_side), _to_wall(y, dy, half_side)
        depth = np.minimum(to_x, to_y)
        light = self._look.light_angle
        facing = np.where(to_x < to_y, np.sign(dx) * math.cos(light), np.sign(dy) * math.sin(light))
        along = x + y + depth * (dx + dy) if self._look.texture else None
        self._paint_columns(image, depth, WALL_HEIGHT, WALL, facing, along)

    def _paint_cylinder(
        self, image: Array, body: Cylinder, ahead: float, left: float, yaw: float
    ) -> None:
        distance = math.hypot(ahead, left)
        if distance <= body.radius:
            return
        bearing, spread = math.atan2(left, ahead), math.asin(body.radius / distance)
        half_view = self._look.field_of_view / 2
        leftmost, rightmost = min(bearing + spread, half_view), max(bearing - spread, -half_view)
        if leftmost <= rightmost:
            return
        middle = (self._width - 1) / 2
        first = math.ceil(middle - self._focal * math.tan(leftmost))
        columns = slice(first, math.floor(middle - self._focal * math.tan(rightmost)) + 1)
        rays, length_squared = self._left[columns], self._length_squared[columns]
        nearest = ahead + left * rays
        inside = nearest**2 - length_squared * (distance**2 - body.radius**2)
        depth = (nearest - np.sqrt(np.abs(inside))) / length_squared
        inward = np.arctan2(left - depth * rays, ahead - depth)
        facing = np.cos(inward + (yaw - self._look.light_angle))
        along = (inward + yaw) * body.radius if self._look.texture else None
        self._paint_columns(image[:, columns], depth, body.height, body.surface, facing, along)

    def _paint_columns(
        self,
        image: Array,
        depth: Array,
        height: float,
        surface: int,
        facing: Array,
        along: Array | None,
    ) -> None:
        """Paint an upright surface, given how it faces the light and the metres along it."""
        look = self._look
        brightness = facing * (127.5 * look.shadow) + (255 - 127.5 * look.shadow)
        if along is not None:
            brightness *= 1 - look.texture / 2 * (1 + np.sin(along * look.texture_frequency))
        above_middle = self._rise * depth.astype(np.float32)
        above_middle += look.camera_height - height / 2
        covered = np.abs(above_middle, out=above_middle) < height / 2
        np.copyto(image, self._shades[surface].take(brightness.astype(np.uint8)), where=covered)
