"""What a simulator tells its node about one robot at one instant."""

from __future__ import annotations

from typing import NamedTuple

from ros_ppo.spec import Array

NANOSECONDS = 1_000_000_000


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
    guidance: dict[str, float]
    """`goal_distance` and any bearings, by topic. Empty where the simulator has no goal."""
    collided: bool
    """Whether the robot touched anything since the last reading."""
    scan: Scan | None = None
    depth: Frame | None = None
