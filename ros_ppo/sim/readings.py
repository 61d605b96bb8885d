"""What a simulator tells its node about one robot at one instant."""

from __future__ import annotations

import math
from typing import NamedTuple

from ros_ppo.sensors.scans import Geometry
from ros_ppo.settings.arena import ScannerSettings
from ros_ppo.spec import Array, Arrays

NANOSECONDS = 1_000_000_000
_INDOOR_RANGE = 12.0


class Frame(NamedTuple):
    """Pixels as `sensor_msgs/Image` holds them."""

    data: bytes
    width: int
    height: int
    encoding: str = "rgb8"


class Scan(NamedTuple):
    ranges: Array
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float


class Reading(NamedTuple):
    frame: Frame | None
    pose: tuple[float, float, float]
    """`(x, y, yaw)` in the world."""
    velocity: tuple[float, ...]
    """Forward, any sideways, and angular."""
    guidance: Arrays
    """`goal_distance` and any bearings and poses, by topic. Empty where there is no goal."""
    collided: bool
    """Whether the robot touched anything since the last reading."""
    scan: Scan | None = None
    depth: Frame | None = None
    replanned: bool = False
    """Whether the route was planned again since the last reading."""


def scan_geometry(scanner: ScannerSettings, room_reach: float = 0.0) -> Geometry:
    view = min(scanner.field_of_view, math.tau)
    gaps = scanner.rays if view > math.tau - 0.01 else max(scanner.rays - 1, 1)
    reach = scanner.range_max or room_reach or _INDOOR_RANGE
    return Geometry(-view / 2, view / gaps, scanner.range_min, reach)
