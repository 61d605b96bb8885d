"""How the inside of a building looks: generated textures, and random materials and light."""

from __future__ import annotations

import functools
import math

import cv2
import numpy as np

from ros_ppo.sim.furniture import FLOORS, MATERIALS, PICTURES, WALLS
from ros_ppo.spec import Array

SIDE, LEVELS = 128, 6
"""A texture's texels across, and how many times smaller copies of it there are."""
_TEXTURES, _COLOURFUL = 384, 96

# A pixel is `colour * (1 + contrast * texel)`, and `scale` is texels a metre.
MATERIAL = np.dtype(
    [("colour", "f4", 3), ("texture", "i4"), ("contrast", "f4"), ("scale", "f4"), ("turned", "i4")]
)
# Each is drawn evenly between its bounds. Where 0 is inside them, what is below 0 counts as 0.
_RANGES = {
    "ceiling": (2.3, 3.2),
    "skirting": (-0.1, 0.16),  # Its height.
    "light_angle": (0, math.tau),
    "side_light": (0, 0.5),  # How much darker a surface is that faces away from the light.
    "top_light": (0.7, 1.5),
    "uneven": (-0.2, 0.6),  # Pools of light.
    "uneven_rate": (0.4, 2.5),
    "sun": (-4.0, 0.8),  # Patches of sunlight on the floor.
    "shadow": (-0.3, 0.75),
    "shadow_length": (-0.4, 0.9),
    "corner": (-0.3, 0.4),  # Darkness where the floor meets a wall.
    "gloss": (-1.0, 0.35),
    "exposure": (0.25, 0.6),  # The mean brightness that the camera aims at,
    "adaptation": (0.2, 1.0),  # and how far it gets there.
    "gamma": (0.55, 1.2),
    "blur": (0.0, 0.25),
    "smear": (-0.3, 0.12),  # More blur along the rows, from turning.
}
LOOK = np.dtype(
    [*((name, "f4") for name in _RANGES), ("materials", MATERIAL, MATERIALS)], align=True
)


def draw_looks(rng: np.random.Generator, count: int) -> Array:
    looks, shape = np.zeros(count, LOOK), (count, MATERIALS)
    low, high = np.array(list(_RANGES.values())).T
    for name, values in zip(
        _RANGES, rng.uniform(low, high, (count, len(low))).clip(0).T, strict=True
    ):
        looks[name] = values
    materials, chances = looks["materials"], rng.random((6, *shape))
    tint = rng.normal(0, 1, (*shape, 3)) * np.where(chances[0] < 0.2, 0.7, 0.12)[..., None]
    tint += (chances[1, ..., None] - 0.3).clip(0) ** 2 * (0.7, 0, -0.9)  # Wood is common.
    colours = np.exp(tint - tint.max(-1, keepdims=True)) * (
        0.05 + 0.9 * chances[2, ..., None] ** 1.2
    )
    colours[:, WALLS] **= 0.6
    # The hardest things to see have nearly the floor's colour.
    alike = colours[:, :1] * rng.uniform(0.75, 1.3, (*shape, 1))
    chances[3][:, WALLS] = np.minimum(chances[3][:, WALLS], chances[3][:, :1] / 1.5)
    materials["colour"] = np.where(chances[3, ..., None] < 0.1, alike, colours)
    materials["contrast"] = 0.02 + 0.8 * chances[4] ** 2.5
    materials["contrast"][:, FLOORS] = 0.02 + 0.7 * chances[4][:, FLOORS] ** 1.8
    materials["contrast"][:, PICTURES] = 0.3 + 0.6 * chances[4][:, PICTURES]
    materials["texture"] = rng.integers(_COLOURFUL - 12, _TEXTURES, size=shape)
    materials["texture"][:, PICTURES] = rng.integers(_COLOURFUL, size=(count, len(PICTURES)))
    materials["scale"] = SIDE / (0.5 * 7 ** chances[5])
    materials["turned"] = rng.integers(2, size=shape)
    return looks


@functools.cache
def textures() -> Array:
    """Return `[texture, level, row, column, RGB]` from -127 to 127. Each level is half as wide."""
    rng = np.random.default_rng(0)
    bank = np.zeros((_TEXTURES, LEVELS, SIDE, SIDE, 3), np.int8)
    for number, levels in enumerate(bank):
        colourful = number < _COLOURFUL
        kinds = (
            (_shapes, _shapes, _tiles, _clouds) if colourful else (_tiles, _clouds) * 3 + (_shapes,)
        )
        texture = kinds[number % len(kinds)](rng)
        texture = texture if colourful else 0.9 * texture[..., :1] + 0.1 * texture
        texture = ((texture - texture.mean()) / (2 * texture.std() + 1e-6)).astype(np.float32)
        for level, stored in enumerate(levels):
            side = SIDE >> level
            small = cv2.resize(texture.clip(-1, 1), (side, side), interpolation=cv2.INTER_AREA)
            stored[:side, :side] = 127 * small
    return bank


def _clouds(rng: np.random.Generator) -> Array:
    """Plaster, carpet or stone and, where it is stretched, the grain of wood."""
    rates, stretch = np.fft.fftfreq(SIDE, 1 / SIDE), rng.choice([1, 1, 4, 12])
    spectrum = (1 + np.hypot(rates[:, None], stretch * rates[: SIDE // 2 + 1])) ** -rng.uniform(
        0.3, 1.7
    )
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(3, SIDE, SIDE))) * spectrum)
    return np.moveaxis(noise / noise.std(), 0, -1)


def _tiles(rng: np.random.Generator) -> Array:
    """Tiles, planks, bricks or stripes."""
    high = int(rng.choice([4, 8, 8, 16, 16, 32, 64]))
    wide = min(high * int(rng.choice([1, 1, 2, 8, 32])), SIDE)
    rows, columns = np.indices((SIDE, SIDE))
    if high != wide:
        columns = (columns + rng.integers(SIDE, size=SIDE)[rows // high]) % SIDE
    tones = rng.normal(size=(SIDE, SIDE, 3))[rows // high, columns // wide] * rng.random()
    tones += ((rows // high + columns // wide) % 2)[..., None] * 3 * (rng.random() < 0.2)
    joints = (rows % high == 0) | (columns % wide == 0)
    return tones + joints[..., None] * rng.uniform(-3, 1.5) + _clouds(rng) * rng.uniform(0, 0.7)


def _shapes(rng: np.random.Generator) -> Array:
    """Overlapping discs and rectangles of all sizes, which resemble photographs and prints."""
    picture = np.zeros((SIDE, SIDE, 3), np.float32)
    for size in (
        np.sort(2 / rng.uniform(0.03, 0.7, rng.integers(6, 150)))[::-1].astype(int).tolist()
    ):
        (x, y), colour = (
            rng.integers(SIDE, size=2).tolist(),
            rng.normal(rng.normal(), 0.6, 3).tolist(),
        )
        if rng.random() < 0.5:
            cv2.circle(picture, (x, y), size, colour, -1)
        else:
            cv2.rectangle(
                picture, (x - size, y), (x + size, y + int(rng.integers(2 * size))), colour, -1
            )
    return picture + 0.2 * _clouds(rng)
