"""Turns one range sensor's messages into scans, and detects camera faults."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.cameras import Camera, configured_pose
from ros_ppo.sensors.colour import ColourRanges
from ros_ppo.sensors.depth import DepthRanges, cloud_sighting
from ros_ppo.sensors.frames import LostError, Pose, TransformSource, frame_name
from ros_ppo.sensors.images import colour_of, depth_of
from ros_ppo.sensors.mounting import pose_on_floor
from ros_ppo.sensors.range_memory import Sighting
from ros_ppo.sensors.scanner import LASER_SCAN, Scanner
from ros_ppo.settings import Settings
from ros_ppo.settings.ranges import RangeSensorSettings
from ros_ppo.settings.view import View
from ros_ppo.spec import Array

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
MESSAGE_TYPES = {
    "scan": LASER_SCAN,
    "depth": "sensor_msgs/msg/Image",
    "image": "sensor_msgs/msg/Image",
    "points": "sensor_msgs/msg/PointCloud2",
}
# A picture must change when the robot moves these metres or radians. The second pair is for plain
# pictures, as in a simulator: fewer than a share `_PLAIN` of their pixels differ from a neighbour.
_MOVED, _MOVED_IF_PLAIN, _PLAIN = (0.02, 0.02), (0.3, 0.1), 0.2
_DARK, _SATURATED = 12, 250  # Of 255.
_MIN_RAYS = 5  # A frame with fewer measured rays is blank.


class UnfitSensorError(RosPpoError):
    """The sensor's geometry makes it unusable, so waiting does not help."""


class BlankError(RosPpoError):
    """The frame shows nothing. A working camera also gives such a frame very near a wall."""


class FrozenError(RosPpoError):
    """The frame equals the previous one, although the robot has moved."""


class RangeSensor:
    """Set a camera's `info`, and give `read` each message. `vision` is for a colour camera."""

    def __init__(
        self,
        source: RangeSensorSettings,
        settings: Settings,
        transforms: TransformSource | None,
        view: View | None = None,
        vision: Callable[[Array], Array] | None = None,
    ) -> None:
        self.source, self._settings, self._transforms = source, settings, transforms
        self.info: Any = None
        self._view = (view or View.of(settings)) if source.type == "image" else None
        self._vision = vision
        self._scanner = Scanner(source.topic, settings, transforms)
        self._camera: Camera | None = None
        self._content, self._changed_at = b"", (0.0, 0.0, 0.0)

    def forget_view(self) -> None:
        self._scanner.forget_view()
        self._content = b""

    def read(self, message: Any, pose: Pose) -> Sighting:
        """Return the `[1, ray]` sighting of a message that was captured at a pose."""
        if self.source.type == "scan":
            scan = self._scanner.read(message).valid()
            metres = np.where(scan.own, np.float32("nan"), scan.filled)
            return Sighting(scan._replace(metres=metres[None]))
        if self.source.type == "image":
            assert self._vision is not None
            frame, view = self._redrawn(message)
            seen = self.colour.sighting(self._vision(view[None]))
        elif self.source.type == "depth":
            self._update_camera(message, frame := depth_of(message))
            seen = self._depth.sighting(frame[None])
        else:
            seen = self._cloud(message)
            frame = seen.scan.metres
        if np.count_nonzero(~np.isnan(seen.scan.metres)) < _MIN_RAYS:
            raise BlankError("it has no readings")
        self._check_changes(frame, pose, is_open=not np.isfinite(seen.scan.metres).any())
        return seen

    def view_of(self, message: Any, pose: Pose) -> Array:
        """Return a colour frame as the network sees it."""
        frame, view = self._redrawn(message)
        self._check_changes(frame, pose, is_open=False)
        return view

    def _redrawn(self, message: Any) -> tuple[Array, Array]:
        self._update_camera(message, frame := colour_of(message))
        view = self.colour.redrawn(frame)
        if cv2.blur(view, (4, 4)).max() < _DARK:
            raise BlankError("the picture is black")
        if frame[::4, ::4].min() > _SATURATED:
            raise BlankError("the picture is white")
        return frame, view

    def _update_camera(self, message: Any, frame: Array) -> None:
        if self.info is None:
            raise LostError(f"it needs a CameraInfo on {self.source.info_source.topic}")
        if not hasattr(self.info, "k"):
            topic, kind = self.source.info_source.topic, type(self.info).__name__
            raise RosPpoError(f"the message on {topic} is a {kind}, not a CameraInfo")
        name = frame_name(message.header.frame_id or self.info.header.frame_id)
        pose = pose_on_floor(name, self._settings, self._transforms)
        pose = configured_pose(self._settings.arena.camera) if pose is None else pose
        size, rectified = frame.shape[1::-1], "rect" in self.source.topic.rpartition("/image")[2]
        camera = Camera.from_info(self.info, pose, *size, rectified=rectified)
        if camera == self._camera:
            return
        try:
            if self._view:
                self.colour = ColourRanges(camera, self._view)
                self.colour.check()
            else:
                self._depth = DepthRanges(camera, self._settings)
        except RosPpoError as error:
            raise UnfitSensorError(
                f"the camera on {self.source.topic} is refused: {error}"
            ) from None
        self._camera = camera

    def _cloud(self, message: Any) -> Sighting:
        name = frame_name(message.header.frame_id)
        if (pose := pose_on_floor(name, self._settings, self._transforms)) is not None:
            return cloud_sighting(message, pose, pose[:3, 3], self._settings)
        if name not in ("", frame_name(self._settings.action.frame_id)):
            raise LostError(f"it needs a transform from {name} to the base")
        origin = configured_pose(self._settings.arena.camera)[:, 3]
        return cloud_sighting(message, np.eye(4), origin, self._settings)

    def _check_changes(self, frame: Array, pose: Pose, *, is_open: bool) -> None:
        if (content := frame.tobytes()) != self._content:
            self._content, self._changed_at = content, pose
            return
        plain = np.isclose(frame[::8, 1:], frame[::8, :-1], equal_nan=True).mean() > 1 - _PLAIN
        if plain and is_open:  # A simulator's empty floor looks the same from everywhere.
            return
        metres, radians = _MOVED_IF_PLAIN if plain and self._view else _MOVED
        turned = abs(math.remainder(pose[2] - self._changed_at[2], math.tau))
        if turned > radians or math.dist(pose[:2], self._changed_at[:2]) > metres:
            raise FrozenError("the picture is frozen: it stays the same while the robot moves")
