"""Pixels to image and depth observations, as `[batch, height, width, channels]`."""

from __future__ import annotations

import cv2
import numpy as np

from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.spec import Array

cv2.setNumThreads(1)


def image_observation(pixels: Array, settings: ObservationSettings) -> Array:
    """Return uint8 RGB, or one channel if `grayscale`, from RGB or gray of 8 or 16 bits.

    Frames that need no change are returned as they are, not copied.
    """
    pixels = _resized(pixels, settings)
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    if pixels.shape[-1] == (1 if settings.grayscale else 3):
        return pixels
    conversion = cv2.COLOR_RGB2GRAY if settings.grayscale else cv2.COLOR_GRAY2RGB
    return cv2.cvtColor(_as_column(pixels), conversion).reshape(*pixels.shape[:-1], -1)


def unknown_depths(metres: Array) -> Array:
    """Return where there is no reading. As REP 117 has it, both infinities are readings."""
    return ~((metres > 0) | (metres == -np.inf))


def depth_observation(metres: Array, settings: ObservationSettings) -> Array:
    """Return float32 shares of `max_range`, from one channel of metres."""
    share = np.clip(metres / settings.max_range, 0, 1).astype(np.float32, copy=False)
    unknown = unknown_depths(metres)
    share[unknown] = settings.unknown == "far"
    if settings.unknown == "far" or not unknown.any():
        return _resized(share, settings)
    # Each pixel is the mean of the readings that it covers, and 0 if it covers none.
    known = _resized((~unknown).astype(np.float32), settings)
    return np.minimum(_resized(share, settings) / np.maximum(known, 1e-6), 1)


def _resized(pixels: Array, settings: ObservationSettings) -> Array:
    batch, height, width, channels = pixels.shape
    if (height, width) == (settings.height, settings.width):
        return pixels
    # If rows merge in whole groups, frames do not mix, so one call can resize them all.
    whole = not (height % settings.height or width % settings.width)
    columns = [_as_column(pixels)] if whole else list(pixels)
    size = settings.width, settings.height * batch // len(columns)
    resized = [cv2.resize(column, size, interpolation=cv2.INTER_AREA) for column in columns]
    return np.stack(resized).reshape(batch, settings.height, settings.width, channels)


def _as_column(pixels: Array) -> Array:
    return pixels.reshape(-1, *pixels.shape[2:])
