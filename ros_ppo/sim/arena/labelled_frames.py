"""Generated frames with their true ranges, from which a colour camera learns to see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ros_ppo.navigation.floor import distance_field
from ros_ppo.navigation.places import Places
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.colour import ColourRanges
from ros_ppo.sensors.depth import body_top
from ros_ppo.settings import Settings
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.settings.view import COLUMNS, HEIGHTS, LEAST_WIDTH, VIEW_HEIGHT, VIEW_WIDTH, View
from ros_ppo.sim.arena.cameras import add_noise
from ros_ppo.sim.arena.geometry import BODY, Walls
from ros_ppo.sim.arena.interior import render_colours
from ros_ppo.sim.arena.looks import draw_looks, textures
from ros_ppo.sim.arena.ranges import true_ranges
from ros_ppo.sim.home_generator import Homes, generate_homes
from ros_ppo.spec import Array

_FRAMES_A_CAMERA, _FRAMES_A_HOME = 64, 256
_OTHER_CAMERAS = 0.6  # The share of the cameras that differ from the one in the settings.
_PITCHES, _TILT = 0.2, 0.008  # Radians: from that camera's pitch, and a mounting's usual error.
_NOISE = 0.03


def labelled_frames(
    settings: Settings, seed: Sequence[int], count: int, threads: int
) -> tuple[Array, Array]:
    """Return views of new homes, and their ranges in heights of the camera. 0 is not shown."""
    rng, radius = np.random.default_rng([*seed, 3]), body_of(settings.robot).half_width
    homes = generate_homes(rng, math.ceil(count / _FRAMES_A_HOME), radius, settings.robot.height)
    places, bank = Places(distance_field(homes.solid), min(radius, 0.15), 0.05), textures()
    views = np.empty((count, VIEW_HEIGHT, VIEW_WIDTH, 3), np.uint8)
    ranges = np.empty((count, COLUMNS), np.float32)
    shares = places.areas[places.regions] / places.areas[places.regions].sum()
    parts = [slice(first, first + _FRAMES_A_CAMERA) for first in range(0, count, _FRAMES_A_CAMERA)]
    points = [
        places.draw(rng, rng.choice(places.regions, p=shares), len(views[each])) for each in parts
    ]

    def fill(number: int) -> None:
        own, part = np.random.default_rng([*seed, 4, number]), parts[number]
        views[part], ranges[part] = _of_one_camera(own, settings, homes, points[number], bank)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(len(parts))))
    return views, ranges


def _of_one_camera(
    rng: np.random.Generator, settings: Settings, homes: Homes, points: Array, bank: Array
) -> tuple[list[Array], Array]:
    """Return the views and ranges of one camera, at places in one home."""
    view, typed, count = View.of(settings), settings.arena.camera, len(points)
    aspect = settings.arena.height / settings.arena.width
    if rng.random() < _OTHER_CAMERAS:
        changes = {
            "height": typed.height * math.exp(rng.uniform(*np.log(HEIGHTS))),
            "pitch": typed.pitch + rng.uniform(-_PITCHES, _PITCHES),
            "field_of_view": typed.field_of_view * rng.uniform(LEAST_WIDTH, 1.15),
        }
        typed, aspect = typed.model_copy(update=changes), rng.choice([aspect, 3 / 4, 9 / 16])
    half = math.tan(typed.field_of_view / 2)
    width = round(2.1 * half * VIEW_WIDTH / view.field_of_view)
    colour = ColourRanges(Camera.of(typed, width, height := round(aspect * width)), view)
    furniture, robots = homes.furniture_at(points[0]), np.arange(count)
    boxes = np.repeat(furniture[None], count, 0)
    walls = Walls(0.0, distance_field(homes.walls), boxes, np.full(count, len(furniture)))
    eyes = np.column_stack([points, np.full((count, 4), (0, typed.height, typed.pitch, half))])
    eyes[:, 2], eyes[:, 4] = rng.uniform(0, math.tau, count), rng.normal(typed.pitch, _TILT, count)
    frames, nobody = np.empty((count, height, width, 3), np.uint8), np.zeros((count, 1), BODY)
    render_colours(walls, nobody, draw_looks(rng, count), bank, robots, eyes, frames)
    noise = (
        rng.standard_normal(2 * frames[0].size, np.float32),
        rng.integers(frames[0].size, size=count),
    )
    add_noise(frames.reshape(count, -1), _NOISE * rng.random(count) ** 2, *noise)
    # A frame has no scale, so a higher camera must be taken to belong to a taller robot.
    top = body_top(settings, view.height) * max(typed.height / view.height, 1)
    metres = true_ranges(walls, nobody, robots, eyes, view, top).clip(0.01, 2 * SIGHT)
    return [colour.redrawn(frame) for frame in frames], metres / typed.height * colour.known
