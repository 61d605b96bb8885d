"""Renders the inside of a building: its walls, ceiling and furniture, in colour and in depth."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ros_ppo.compiled import compiled, inlined
from ros_ppo.robot.sweep import Pose
from ros_ppo.sim.arena.columns import INTO_X, INTO_Y, MATERIAL, Columns, cut, trace
from ros_ppo.sim.arena.geometry import Walls, into_wall, wave
from ros_ppo.sim.arena.looks import LEVELS, SIDE
from ros_ppo.sim.furniture import CEILING, PLAIN, RUG_TOP, WALLS
from ros_ppo.spec import Array

_FARTHEST = 30.0  # Metres.
_SHADOW_CELL, _SHADOW_CELLS = 0.06, 128
_FIRST_WALL, _WALL_KINDS, _SKIRTING = WALLS.start, len(WALLS), PLAIN.start
_f32 = np.float32


@compiled
def render_depths(
    walls: Walls, bodies: Array, looks: Array, robots: Array, eyes: Array, depths: Array
) -> None:
    """Fill `[robot, height, width]` with metres along the optical axis."""
    for number, robot in enumerate(robots):
        eye, (height, width) = eyes[number], depths.shape[1:]
        seen, half = _columns(walls, bodies, robot, eye, height, width)
        for row in range(height):
            ahead, slope, middle, pitch = _row(eye, row, height, width, half, len(seen.wall))
            end = _level_end(eye[3], slope, looks[robot].ceiling)
            for pixel in range(width):
                column = int(middle - pitch * pixel)
                limit = min(end, seen.wall[column])
                far, _, _ = trace(seen.cuts, seen.counts[column], column, eye[3], slope, limit)
                depths[number, row, pixel] = far / ahead


@compiled
def render_colours(
    walls: Walls,
    bodies: Array,
    looks: Array,
    textures: Array,
    robots: Array,
    eyes: Array,
    frames: Array,
) -> None:
    """Fill `[robot, height, width, 3]` with the bytes that a camera would give, less its noise."""
    height, width = frames.shape[1:3]
    light = np.empty((height, width, 3), _f32)
    for number, robot in enumerate(robots):
        eye, look = eyes[number], looks[robot]
        seen, half = _columns(walls, bodies, robot, eye, height, width)
        faces = np.empty((len(seen.wall), 2))
        for column in range(len(faces)):
            faces[column, 0], faces[column, 1] = into_wall(seen.wall, seen.dx, seen.dy, column)
        shadows = _shadows(walls, robot, look, eye[0], eye[1])
        _expose(light, seen, faces, shadows, look, textures, eye, half)
        _develop(light, look, frames[number])


@compiled
def _columns(walls: Walls, bodies: Array, robot: int, eye: Array, height: int, width: int) -> tuple:
    """Return the columns that cover a pitched camera's frame, and the `left` of the last one."""
    nearest = math.cos(eye[4]) - abs(math.sin(eye[4])) * eye[5] * height / width
    half = eye[5] / max(nearest, 0.2)
    count = width if not eye[4] else int(1.3 * width * half / eye[5])
    pose: Pose = eye[0], eye[1], eye[2]
    lefts = ((np.arange(count) + 0.5) * 2 / count - 1) * half
    return cut(walls, bodies, robot, 0, pose, lefts, _FARTHEST), half


@inlined
def _row(eye: Array, row: int, height: int, width: int, half: float, count: int) -> tuple:
    """Return a row's metres ahead for one of depth, its slope, and the columns of its pixels."""
    down = (2 * row + 1 - height) * eye[5] / width
    ahead = max(math.cos(eye[4]) - down * math.sin(eye[4]), 0.2)
    pitch = eye[5] / width / ahead / half * count
    slope = -(math.sin(eye[4]) + down * math.cos(eye[4])) / ahead
    return ahead, slope, count / 2 + pitch * (width - 1) / 2, pitch


@inlined
def _level_end(eye: float, slope: float, ceiling: float) -> float:
    """Return where a ray meets the floor or the ceiling."""
    return min(abs((eye if slope < 0 else max(ceiling - eye, 0.1)) / slope), _FARTHEST)


@compiled
def _expose(
    light: Array,
    seen: Columns,
    faces: Array,
    shadows: Array,
    look: Any,
    textures: Array,
    eye: Array,
    half: float,
) -> None:
    (height, width, _), (dx, dy, wall, cuts, counts) = light.shape, seen
    sun_x, sun_y = math.cos(look.light_angle), math.sin(look.light_angle)
    for row in range(height):
        _, slope, middle, pitch = _row(eye, row, height, width, half, len(wall))
        for pixel in range(width):
            column, red, green, blue = int(middle - pitch * pixel), 0.0, 0.0, 0.0
            z0, rise, share = eye[3], slope, 1.0
            for _ in range(2):  # The second ray is what a glossy floor mirrors.
                end = _level_end(z0, rise, look.ceiling)
                far, hit, level = trace(
                    cuts, counts[column], column, z0, rise, min(end, wall[column])
                )
                x, y, z = eye[0] + far * dx[column], eye[1] + far * dy[column], z0 + far * rise
                index, into_x, into_y = (
                    0 if rise < 0 else CEILING,
                    faces[column, 0],
                    faces[column, 1],
                )
                if hit >= 0:
                    index = int(cuts[column, hit, MATERIAL])
                    into_x, into_y = cuts[column, hit, INTO_X], cuts[column, hit, INTO_Y]
                elif wall[column] < end:
                    level, index = False, _wall_material(look, into_x, into_y, z)
                u, v, blur = x, y, far * 2 * eye[5] / width
                bright = 1 + look.uneven * wave(x * look.uneven_rate + z) * wave(
                    y * look.uneven_rate
                )
                if not level:
                    u, v = (y if abs(into_x) > abs(into_y) else x), z
                    bright *= 1 - look.side_light * (1 - into_x * sun_x - into_y * sun_y) / 2
                else:
                    blur *= 1 / math.sqrt(min(abs(rise), 1.0) + 1e-3)
                    bright *= look.top_light if rise < 0 else 0.6
                on_floor = level and z <= RUG_TOP
                if z < 0.3:
                    bright *= 1 - look.shadow * (1 - z / 0.3) * _bilinear(
                        shadows, x - eye[0], y - eye[1]
                    )
                if on_floor:
                    bright *= 1 - look.corner * max(1 - (wall[column] - far) / 0.3, 0.0)
                    if look.sun and min(wave(1.7 * x + sun_x * y), wave(2.3 * y)) > 0.4:
                        bright *= 1 + look.sun
                mirrors = on_floor and hit < 0 and look.gloss > 0
                bright *= share * (1 - look.gloss * mirrors)
                r, g, b = _texel(look.materials[index], textures, u, v, blur)
                red, green, blue = red + bright * r, green + bright * g, blue + bright * b
                if not mirrors:
                    break
                z0, rise, share = -z0, -rise, look.gloss
            light[row, pixel, 0], light[row, pixel, 1], light[row, pixel, 2] = red, green, blue


@inlined
def _wall_material(look: Any, into_x: float, into_y: float, z: float) -> int:
    facing = 2 * (abs(into_x) > abs(into_y)) + (into_x + into_y > 0)
    return (
        _SKIRTING
        if z < look.skirting
        else _FIRST_WALL + facing % (1 + int(look.ceiling * 99) % _WALL_KINDS)
    )


@inlined
def _texel(material: Any, textures: Array, u: float, v: float, blur: float) -> tuple:
    """Return a surface's colour, averaged over about `blur` metres."""
    level, texels = 0, blur * material.scale
    while texels > 1.5 and level < LEVELS - 1:
        level, texels = level + 1, texels / 2
    across = (math.floor(u * material.scale) & (SIDE - 1)) >> level
    down = (math.floor(v * material.scale) & (SIDE - 1)) >> level
    across, down = (down, across) if material.turned else (across, down)
    contrast, number = material.contrast / 127, material.texture
    return (
        material.colour[0] * (1 + contrast * textures[number, level, down, across, 0]),
        material.colour[1] * (1 + contrast * textures[number, level, down, across, 1]),
        material.colour[2] * (1 + contrast * textures[number, level, down, across, 2]),
    )


@compiled
def _shadows(walls: Walls, copy: int, look: Any, x: float, y: float) -> Array:
    """Return a grid round a place, which is 1 where furniture shades the floor."""
    grid, middle = np.zeros((_SHADOW_CELLS, _SHADOW_CELLS), _f32), _SHADOW_CELLS / 2
    for index in range(walls.counts[copy] if look.shadow else 0):
        box_x, box_y, cos, sin, half_length, half_width, bottom, top, _ = walls.boxes[copy, index]
        shift = look.shadow_length * min(bottom + top, 1.5) / 2
        u = (box_x + shift * math.cos(look.light_angle) - x) / _SHADOW_CELL + middle
        v = (box_y + shift * math.sin(look.light_angle) - y) / _SHADOW_CELL + middle
        reach = (math.hypot(half_length, half_width) / _SHADOW_CELL + 2) * (top > RUG_TOP)
        for row in range(max(int(v - reach), 0), min(int(v + reach), _SHADOW_CELLS)):
            for column in range(max(int(u - reach), 0), min(int(u + reach), _SHADOW_CELLS)):
                dx, dy = (column - u) * _SHADOW_CELL, (row - v) * _SHADOW_CELL
                outside = max(
                    abs(dx * cos + dy * sin) - half_length, abs(dy * cos - dx * sin) - half_width
                )
                grid[row, column] = max(
                    grid[row, column], min(0.6 - outside / _SHADOW_CELL / 2, 1.0)
                )
    return grid


@inlined
def _bilinear(grid: Array, x: float, y: float) -> float:
    u, v = x / _SHADOW_CELL + _SHADOW_CELLS / 2, y / _SHADOW_CELL + _SHADOW_CELLS / 2
    if not (0 <= u < _SHADOW_CELLS - 1 and 0 <= v < _SHADOW_CELLS - 1):
        return 0.0
    column, row = int(u), int(v)
    u, v = u - column, v - row
    below = grid[row, column] * (1 - u) + grid[row, column + 1] * u
    return below * (1 - v) + (grid[row + 1, column] * (1 - u) + grid[row + 1, column + 1] * u) * v


@compiled
def _develop(light: Array, look: Any, frame: Array) -> None:
    """Blur the light, and turn it into bytes as a camera's automatic exposure would."""
    mean = light[::4, ::4].mean() + 1e-3
    gain = _f32(511 * (look.exposure ** (1 / look.gamma) / mean) ** look.adaptation)
    curve = (255 * (np.arange(512) / 511) ** look.gamma).astype(np.uint8)
    rows, flat = light.reshape(len(light), -1), frame.reshape(len(frame), -1)
    line, up, side = (
        np.empty(rows.shape[1] + 6, _f32),
        _f32(look.blur),
        _f32(look.blur + look.smear),
    )
    for row in range(len(rows)):
        above, below = max(row - 1, 0), min(row + 1, len(rows) - 1)
        for i in range(rows.shape[1]):
            line[i + 3] = rows[row, i] + up * (
                rows[above, i] + rows[below, i] - _f32(2) * rows[row, i]
            )
        for i in range(3):
            line[i], line[-1 - i] = line[i + 3], line[-4 - i]
        for i in range(rows.shape[1]):
            value = line[i + 3] + side * (line[i] + line[i + 6] - _f32(2) * line[i + 3])
            flat[row, i] = curve[min(max(int(value * gain), 0), 511)]
