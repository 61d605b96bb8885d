"""A camera model: each pixel's ray in the base's frame, with the floor at a height of 0."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.arena import CameraSettings
from ros_ppo.spec import Array

_MODELS = ("plumb_bob", "rational_polynomial")


class Camera(NamedTuple):
    """A pinhole camera with OpenCV's distortion. Two cameras with the same geometry are equal."""

    width: int
    height: int
    lens: tuple[float, ...]
    """The focal lengths and the centre, each as x and y, in pixels."""
    pose: tuple[float, ...]
    """The `[3, 4]` matrix that takes the optical frame to the base's, row by row."""
    distortion: tuple[float, ...] = ()

    @classmethod
    def of(cls, settings: CameraSettings, width: int, height: int) -> Camera:
        """Return the camera that the settings describe, above the base's origin."""
        focal = width / 2 / math.tan(settings.field_of_view / 2)
        lens = focal, focal, (width - 1) / 2, (height - 1) / 2
        return cls(width, height, lens, tuple(configured_pose(settings).flat))

    @classmethod
    def from_info(
        cls, info: Any, pose: Array, width: int, height: int, *, rectified: bool
    ) -> Camera:
        """Return the camera of a `CameraInfo`, for frames that may have been resized since."""
        matrix = (
            np.reshape(info.p, (3, 4)) if rectified and info.p[0] else np.reshape(info.k, (3, 3))
        )
        distortion = tuple(map(float, info.d)) if any(info.d) and not rectified else ()
        lens = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
        if not (info.width and info.height and np.isfinite([*lens, *distortion]).all()):
            raise RosPpoError("its CameraInfo has no size, or holds NaN")
        if lens[:2].min() <= 0:
            raise RosPpoError("its CameraInfo has no focal length: calibrate the camera")
        if distortion and (
            info.distortion_model not in _MODELS or len(distortion) not in (4, 5, 8)
        ):
            raise RosPpoError(f"its distortion is {info.distortion_model}: use a rectified image")
        roi, size = info.roi, (info.width, info.height)
        if roi.width and roi.height:
            lens, size = lens - (0, 0, roi.x_offset, roi.y_offset), (roi.width, roi.height)
        if not math.isclose(width / height, size[0] / size[1], rel_tol=0.05):
            raise RosPpoError(f"its frames are {width}x{height}, but its CameraInfo is for {size}")
        whole = cls(*size, tuple(lens.tolist()), tuple(pose[:3].flat), distortion)
        return whole.resized(width, height)

    @property
    def position(self) -> Array:
        return np.reshape(self.pose, (3, 4))[:, 3]

    @property
    def rotation(self) -> Array:
        return np.reshape(self.pose, (3, 4))[:, :3]

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 2], self.rotation[0, 2])

    def resized(self, width: int, height: int) -> Camera:
        scale = np.array([width / self.width, height / self.height])
        lens = *(self.lens[:2] * scale), *(np.add(self.lens[2:], 0.5) * scale - 0.5)
        return self._replace(width=width, height=height, lens=tuple(map(float, lens)))

    def rays(self, stride: int = 1) -> Array:
        """Return `[rows, columns, 3]`: the step along each pixel's ray for one metre of depth."""
        grid = np.meshgrid(np.arange(0, self.width, stride), np.arange(0, self.height, stride))
        flat = self._undistorted(np.stack(grid, -1))
        return np.dstack([flat, np.ones(flat.shape[:2])]) @ self.rotation.T

    def pixels(self, directions: Array) -> Array:
        """Return the `[..., 2]` pixel in each `[..., 3]` direction, or NaN if there is none."""
        optical = directions @ self.rotation
        flat = optical[..., :2] / optical[..., 2:].clip(1e-6)
        found = flat * self.lens[:2] + self.lens[2:]
        last = np.array([self.width, self.height]) - 1
        if self.distortion:
            none, points = np.zeros(3), optical.reshape(-1, 3)
            projected = cv2.projectPoints(
                points, none, none, self.matrix, np.array(self.distortion)
            )
            found = projected[0].reshape(flat.shape)
            # Far outside the frame, the distortion polynomial maps points back into the frame.
            corners = self._undistorted(last * np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))
            found[np.linalg.norm(flat, axis=-1) > np.hypot(*corners.T).max()] = np.nan
        found[((found < -0.5) | (found > last + 0.5)).any(-1) | (optical[..., 2] <= 0)] = np.nan
        return found.clip(0, last)

    @property
    def matrix(self) -> Array:
        return np.array(
            [[self.lens[0], 0, self.lens[2]], [0, self.lens[1], self.lens[3]], [0, 0, 1]]
        )

    def _undistorted(self, pixels: Array) -> Array:
        points = pixels.reshape(-1, 1, 2).astype(float)
        flat = cv2.undistortPoints(points, self.matrix, np.array(self.distortion or [0.0] * 4))
        return flat.reshape(pixels.shape)


def configured_pose(settings: CameraSettings) -> Array:
    """Return `Camera.pose` as a matrix. An optical frame has x to the right and y down."""
    cos, sin = math.cos(settings.pitch), math.sin(settings.pitch)
    return np.array([[0, -sin, cos, 0], [-1, 0, 0, 0], [0, -cos, -sin, settings.height]])
