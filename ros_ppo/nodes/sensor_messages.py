"""Arrays as the sensor messages that the nodes publish."""

from __future__ import annotations

from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.frames import Pose, set_yaw
from ros_ppo.sensors.scans import Geometry
from ros_ppo.spec import Array


def scan_message(
    metres: Array, geometry: Geometry, in_view: Array | bool | None = None
) -> LaserScan:
    """Return a scan with no header. `in_view` becomes its intensities, by which RViz colours it."""
    last = geometry.angle_min + geometry.angle_increment * (len(metres) - 1)
    message = LaserScan(angle_max=last, **geometry._asdict())
    message.ranges.frombytes(np.asarray(metres, np.float32).tobytes())
    if in_view is not None:
        message.intensities.frombytes(np.asarray(in_view, np.float32).tobytes())
    return message


def image_message(rgb: Array, stamp: Any) -> Image:
    message = Image(height=len(rgb), width=rgb.shape[1], encoding="rgb8", step=3 * rgb.shape[1])
    message.header.stamp = stamp
    message.data.frombytes(rgb.tobytes())
    return message


def link_message(
    parent: str, child: str, pose: Pose, stamp: Any, *, upside_down: bool = False
) -> TransformStamped:
    link = TransformStamped(child_frame_id=child)
    link.header.frame_id, link.header.stamp = parent, stamp
    place, turn = link.transform.translation, link.transform.rotation
    place.x, place.y, yaw = pose
    set_yaw(turn, yaw)
    if upside_down:
        turn.x, turn.y, turn.z, turn.w = turn.w, turn.z, 0.0, 0.0
    return link


def info_message(camera: Camera, header: Any) -> CameraInfo:
    message = CameraInfo(header=header, width=camera.width, height=camera.height)
    message.distortion_model, message.d, message.r = "plumb_bob", [0.0] * 5, np.eye(3).ravel()
    message.k, message.p = camera.matrix.ravel(), (camera.matrix @ np.eye(3, 4)).ravel()
    return message
