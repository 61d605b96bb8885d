"""Parameters of the sensors that are merged into one scan."""

from __future__ import annotations

from typing import Literal

from ros_ppo.settings.sensors import Source

RANGES = "ranges"
"""The topic of the merged scan."""
VIEW, TEACHER = "ranges/view", "ranges/teacher"
"""While a colour camera is taught: what its network sees, and what it should answer."""
SIGHT = 4.0
"""Metres within which obstacles are reported and remembered."""


class RangeSensorSettings(Source):
    """One sensor that the `ranges` node merges into the scan on `ranges`. Name it as you like."""

    type: Literal["scan", "depth", "points", "image"] = "scan"
    """A `LaserScan`, a depth image, a `PointCloud2`, or a colour image for the policy's network."""
    camera_info: str = ""
    """A camera's `CameraInfo`. Empty is `camera_info` beside `topic`."""
    teacher: bool = False
    """In `train`, it replaces the colour camera and teaches it. Anywhere else it is left out."""

    @property
    def is_camera(self) -> bool:
        return self.type in ("depth", "image")

    @property
    def info_source(self) -> Source:
        raw = self.topic.removesuffix("/compressed").removesuffix("/compressedDepth")
        beside = "".join(raw.rpartition("/")[:2]) + "camera_info"
        return Source(topic=self.camera_info or beside, qos=self.qos)
