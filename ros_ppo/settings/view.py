"""The one view that a colour camera's network knows, whichever camera supplies it.

It is level and cylindrical. A column is a bearing, and a row is an angle above the horizon, so a
row of floor is at one range.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.settings.schema import Settings
from ros_ppo.spec import Array

VIEW_WIDTH, VIEW_HEIGHT = 96, 64
COLUMNS = VIEW_WIDTH // 2
"""The ranges that the network gives."""
HEIGHTS, LEAST_WIDTH = (0.6, 1.6), 0.6
"""The cameras that it trains for: their height and their width, as shares of the view's."""
VIEW_KEY, PREFIX = "ros_ppo.view", "vision."
"""In a policy's file: the view's entry in the metadata, and the start of the network's names."""
_HIGHEST, _LOWEST = 0.3, -1.2  # Radians.


class View(NamedTuple):
    """The metres of the camera's height, and the radians that the picture spans."""

    height: float
    field_of_view: float
    top: float
    bottom: float

    @classmethod
    def of(cls, settings: Settings) -> View:
        arena, camera = settings.arena, settings.arena.camera
        half = math.atan(math.tan(camera.field_of_view / 2) * arena.height / arena.width)
        top, bottom = (
            min(max(half - camera.pitch, 0.0), _HIGHEST),
            max(-half - camera.pitch, _LOWEST),
        )
        return cls(camera.height, camera.field_of_view, round(top, 4), round(min(bottom, -0.3), 4))

    def bearings(self, count: int = COLUMNS) -> Array:
        """Return those of the columns' middles, from right to left."""
        return ((np.arange(count) + 0.5) / count - 0.5) * self.field_of_view

    def elevations(self) -> Array:
        return self.top + (np.arange(VIEW_HEIGHT) + 0.5) / VIEW_HEIGHT * (self.bottom - self.top)
