"""One function for each type of observation, from a message to an array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.sensors.fields import (
    limited,
    number,
    numbers,
    odometry_observation,
    pose_of,
    range_of,
    twist_of,
)
from ros_ppo.sensors.images import read_depth, read_image
from ros_ppo.sensors.joints import JOINT_STATE, read_joints
from ros_ppo.sensors.scanner import LASER_SCAN, ScanReading
from ros_ppo.sensors.scans import sectors
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.spec import Array


def read_odometry(message: Any, _: ObservationSettings) -> Array:
    """Return x, y, the cosine and sine of the heading, and the x, y and angular speeds."""
    return odometry_observation(np.array(pose_of(message)), twist_of(message))


def read_field(message: Any, settings: ObservationSettings) -> Array:
    return limited(numbers(message, settings.field), settings.limit)


class Reader(NamedTuple):
    read: Callable[[Any, ObservationSettings], Array]
    usual_type: str


READERS = {
    "image": Reader(read_image, "sensor_msgs/msg/Image"),
    "depth": Reader(read_depth, "sensor_msgs/msg/Image"),
    "scan": Reader(sectors, LASER_SCAN),
    "odometry": Reader(read_odometry, "nav_msgs/msg/Odometry"),
    "joints": Reader(read_joints, JOINT_STATE),
    "field": Reader(read_field, "std_msgs/msg/Float32"),
}


def collided(reading: Any, settings: Settings) -> bool:
    """Return whether a `Feed.reading` of the collision topic reports one."""
    if isinstance(reading, ScanReading):
        reading.valid()
        return reading.contact
    if hasattr(reading, "radiation_type"):
        return range_of(reading) < settings.collision_distance(scan=False)
    if hasattr(reading, "detections"):
        return any(each.type in settings.collision.hazard_types for each in reading.detections)
    return bool(number(reading, settings.collision.field))
