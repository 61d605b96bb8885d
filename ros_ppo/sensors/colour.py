"""Ranges from a colour camera. Frames are reprojected to the view that the network trained on."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.range_memory import Sighting, rays_at
from ros_ppo.sensors.scans import Geometry, Scan
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.settings.sensors import Mounting
from ros_ppo.settings.view import COLUMNS, HEIGHTS, LEAST_WIDTH, VIEW_HEIGHT, VIEW_WIDTH, View
from ros_ppo.spec import Array

# The network gives no range below its view. An obstacle at that limit is usually nearer still.
_AT_THE_BOTTOM, _NEARER = 1.05, 0.8
_MIN_ROWS = 0.25  # The share of the rows below the horizon that a column must show.


class ColourRanges:
    """For one camera. `known` says which of the view's `COLUMNS` that camera shows."""

    def __init__(self, camera: Camera, view: View) -> None:
        self._view, (x, y, self.height) = view, camera.position.tolist()
        shrink = min(1.1 * VIEW_WIDTH / view.field_of_view / camera.lens[0], 1)
        self._small = camera.resized(round(camera.width * shrink), round(camera.height * shrink))
        turns, angles = np.meshgrid(camera.yaw + view.bearings(VIEW_WIDTH)[::-1], view.elevations())
        pixels = self._small.pixels(np.dstack([np.cos(turns), np.sin(turns), np.tan(angles)]))
        self._map = np.nan_to_num(pixels, nan=-2).astype(np.float32)
        shown = np.isfinite(pixels[:, ::-1, 0].reshape(VIEW_HEIGHT, COLUMNS, -1).sum(-1))
        floor = view.elevations() < 0
        far = shown[floor & (np.tan(-view.elevations()) < self.height / 2)].any(0)
        self.known: Array = far & (shown[floor].mean(0) >= _MIN_ROWS)
        lowest = np.where(shown, view.elevations()[:, None], -0.1).min(0)
        self._blind = self.height / np.tan(-lowest)
        first, second = view.bearings()[:2].tolist()
        geometry = Geometry(first, second - first, 0.0, SIGHT)
        self.mounting = Mounting(x, y, camera.yaw)
        self._layout = Scan(self._blind, geometry, self.mounting)

    def check(self) -> None:
        """Refuse a camera that the network was not trained for."""
        view, advice = self._view, "set arena.camera to this camera, and run pretrain again"
        low, high = (share * view.height for share in HEIGHTS)
        if not low <= self.height <= high:
            raise RosPpoError(
                f"it is {self.height:.2f} m above the floor, and the policy was trained for "
                f"{low:.2f} to {high:.2f} m: {advice}"
            )
        if self.known.mean() < LEAST_WIDTH:
            raise RosPpoError(
                f"it shows the floor in {self.known.mean():.0%} of the {view.field_of_view:g} rad "
                f"that the policy was trained for, and {LEAST_WIDTH:.0%} is needed. Check that "
                f"its frame on TF is an optical one, or {advice}"
            )

    def redrawn(self, frame: Array) -> Array:
        """Return an RGB frame as the view, which is black where the camera shows nothing."""
        size = self._small.width, self._small.height
        small = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
        return cv2.remap(small, self._map[..., 0], self._map[..., 1], cv2.INTER_LINEAR)

    def sighting(self, heights: Array) -> Sighting:
        """Convert the network's output: `[robot, COLUMNS]` ranges divided by the camera height."""
        metres = np.where(self.known, heights * self.height, np.nan)
        metres[metres > SIGHT] = np.inf
        metres[heights * math.tan(-self._view.bottom) < _AT_THE_BOTTOM] *= _NEARER
        # An obstacle that is seen although its foot is below the view is tall, and stays in view.
        low = metres > self._blind
        return Sighting(self._layout._replace(metres=metres), self._blind, low, patience=3)

    def labels(self, teacher: Scan) -> Array:
        """Return the network's target ranges, from a scan centred on the camera. 0 is unknown."""
        chosen = rays_at(self._layout.bearings)
        known = self.known & np.take(teacher.in_view, chosen)
        return np.where(known, teacher.metres[chosen].clip(max=2 * SIGHT) / self.height, 0)
