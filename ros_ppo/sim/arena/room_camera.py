"""Renders the demo's room. One ray serves a whole column, since all surfaces are vertical."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.sim.arena.geometry import Walls, into_wall, to_body, to_walls, wave
from ros_ppo.sim.arena.randomisation import COVERED_GOAL, FLOOR, GOAL, SKY, WALL
from ros_ppo.spec import Array

WALL_HEIGHT = 0.5


@compiled
def render(
    walls: Walls,
    bodies: Array,
    variations: Array,
    team: int,
    robots: Array,
    eyes: Array,
    pixels: Array,
    depths: Array,
) -> None:
    """Fill `[robot, height, width]` of RGBA words, and of metres ahead unless `depths` is empty."""
    height, width = pixels.shape[1:]
    dx, dy, wall_depths = np.empty(width), np.empty(width), np.empty(width)
    no_depth = np.empty((0, 0), np.float32)
    for number, robot in enumerate(robots):
        copy, own = divmod(robot, team)
        variation, image = variations[copy], pixels[number]
        depth = depths[number] if len(depths) else no_depth
        x, y, yaw, _, pitch, half_view = eyes[number]
        focal = width / 2 / half_view
        horizon = (height - 1) / 2 - focal * math.tan(pitch)
        cos, sin = math.cos(yaw), math.sin(yaw)
        light_x, light_y = math.cos(variation.light_angle), math.sin(variation.light_angle)
        for column in range(width):
            left = ((width - 1) / 2 - column) / focal
            dx[column], dy[column] = cos - sin * left, sin + cos * left
        _paint_ground(image, depth, variation, focal, horizon, x, y, dx, dy)

        to_walls(walls, x, y, dx, dy, math.inf, wall_depths)
        for column in range(width):
            far = wall_depths[column]
            along = x + y + far * (dx[column] + dy[column])
            into_x, into_y = into_wall(wall_depths, dx, dy, column)
            word = _lit(variation, WALL, into_x * light_x + into_y * light_y, along)
            rows = _rows(height, horizon, focal / far, variation.camera_height, WALL_HEIGHT)
            _paint_column(image, depth, column, rows, word, far)

        seen = bodies[copy]
        for index in np.argsort(-((seen["x"] - x) ** 2 + (seen["y"] - y) ** 2)):
            body = seen[index]
            to_x, to_y, radius = body.x - x, body.y - y, body.radius
            if index == own or not 0 < radius < math.hypot(to_x, to_y):
                continue
            # A goal is covered for everyone but the robot that covers it.
            surface = GOAL if body.surface == COVERED_GOAL and body.owner == own else body.surface
            for column in range(width):
                far = to_body(to_x, to_y, radius, dx[column], dy[column])
                if far < wall_depths[column]:
                    into_x = (to_x - far * dx[column]) / radius
                    into_y = (to_y - far * dy[column]) / radius
                    facing = into_x * light_x + into_y * light_y
                    word = _lit(variation, surface, facing, (into_x + into_y) * radius)
                    rows = _rows(height, horizon, focal / far, variation.camera_height, body.height)
                    _paint_column(image, depth, column, rows, word, far)


@compiled
def _paint_ground(
    image: Array,
    depth: Array,
    variation: Any,
    focal: float,
    horizon: float,
    x: float,
    y: float,
    dx: Array,
    dy: Array,
) -> None:
    red, green, blue = variation.colors[FLOOR]
    for row in range(len(image)):
        fall, line = (row - horizon) / focal, image[row]
        far = variation.camera_height / fall if fall >= 1e-3 else math.inf
        if len(depth):
            depth[row] = far
        if far == math.inf or not variation.texture:
            color = variation.colors[SKY if far == math.inf else FLOOR]
            line[:] = _word(color[0], color[1], color[2], 1.0)
            continue
        frequency, contrast = variation.texture_frequency, variation.texture / 2
        for column in range(len(line)):
            pattern = wave((x + far * dx[column]) * frequency)
            pattern *= wave((y + far * dy[column]) * frequency)
            line[column] = _word(red, green, blue, 1 - contrast * (1 + pattern))


@compiled
def _rows(height: int, horizon: float, scale: float, eye: float, top: float) -> tuple[int, int]:
    """Return the rows that something upright covers, at `scale` pixels to the metre."""
    first, last = horizon - (top - eye) * scale, horizon + eye * scale
    return math.floor(max(first, -1.0)) + 1, math.ceil(min(last, height))


@compiled
def _paint_column(
    image: Array, depth: Array, column: int, rows: tuple[int, int], word: int, far: float
) -> None:
    for row in range(rows[0], rows[1]):
        image[row, column] = word
    if len(depth):
        depth[rows[0] : max(rows[1], 0), column] = far


@compiled
def _lit(variation: Any, surface: int, facing: float, along: float) -> Any:
    """Return an upright surface's pixel, given how it faces the light and the metres along it."""
    brightness = 1 + (facing - 1) * variation.shadow / 2
    brightness *= 1 - variation.texture / 2 * (1 + wave(along * variation.texture_frequency))
    colors = variation.colors
    return _word(colors[surface, 0], colors[surface, 1], colors[surface, 2], brightness)


@compiled
def _word(red: float, green: float, blue: float, brightness: float) -> Any:
    """A pixel as one word, which is several times quicker to paint than three bytes."""
    low, middle = np.int32(red * brightness), np.int32(green * brightness)
    return np.int32(low | middle << 8 | np.int32(blue * brightness) << 16)
