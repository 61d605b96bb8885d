"""Parameters of the built-in simulator."""

import math
from typing import Annotated

from pydantic import Field

from ros_ppo.settings.group import Count, CountOrZero, Fraction, Group, NonNegative, Positive, Real


class RandomizeSettings(Group):
    """What the arena draws anew for each episode. 0 keeps a thing fixed."""

    colors: Fraction = 0.0
    """How far the colours of walls, floor, obstacles and goal stray."""
    lighting: Fraction = 0.0
    """How far brightness and the direction of the light stray."""
    texture: Fraction = 0.0
    """Largest contrast of a pattern on every surface."""
    camera_pose: Fraction = 0.0
    """How far the camera's place, pitch, yaw and field of view stray."""
    noise: Fraction = 0.0
    """Largest deviation of pixel noise, as a share of the full range."""
    depth_holes: Fraction = 0.0
    """Largest share of a depth image that has no reading. Above 0, its depths are noisy too."""
    latency: Fraction = 0.0
    """Largest share of a period for which the last command still acts."""
    late_readings: Annotated[CountOrZero, Field(le=10)] = 0
    """Most periods by which observations are late, in the batched arena."""
    motor_lag: Fraction = 0.0
    """Longest time constant of the motors, as a share of a period."""
    wheel_slip: Fraction = 0.0
    """Largest share of its speed that a wheel loses."""


class ScannerSettings(Group):
    """The arena's laser scanner. It is mounted as the observation of its topic says."""

    rays: Annotated[Count, Field(le=10_000)] = 360
    """Spread evenly over the field of view."""
    field_of_view: Annotated[Positive, Field(le=6.3)] = math.tau
    """Radians, centred on the scanner's own forward."""
    range_min: NonNegative = 0.0
    """Metres within which it reports only that something is too near."""
    range_max: Annotated[NonNegative, Field(le=1000)] = 0.0
    """Metres beyond which it sees nothing. 0 is twice `arena.size`, or 12 in a building."""
    ahead: Annotated[Real, Field(ge=-10, le=10)] = 0.0
    """Metres from the base's origin forwards to the scanner. It also stands in for missing TF."""
    height: Annotated[Positive, Field(le=10)] = 0.18
    """Metres above the floor. It sees nothing that is lower or higher."""
    noise: NonNegative = 0.0
    """Deviation of each range, in metres."""


class CameraSettings(Group):
    """The camera that a policy trains for. It also stands in for missing TF."""

    height: Annotated[Real, Field(ge=0.05, le=3)] = 0.15
    """Metres above the floor."""
    pitch: Annotated[Real, Field(ge=-0.3, le=0.7)] = 0.0
    """Radians, with down positive."""
    field_of_view: Annotated[Real, Field(ge=0.5, le=2.2)] = math.pi / 2
    """Radians from its left edge to its right."""
    range_min: Annotated[NonNegative, Field(le=2)] = 0.0
    """Metres within which a depth image has no reading."""


class CrowdSettings(Group):
    """People in the arena."""

    yielding: Fraction = 1.0
    """The share of generated people who make way for a robot. The rest are blind to it."""
    square: bool = False
    """Cross a crowded square, unless there is a `map`. `pretrain` uses any buildings too."""
    recording: str = ""
    """A CSV file of `seconds,person,x,y`. Scores are from crossing this crowd; training is not."""


class ArenaSettings(Group):
    """The built-in simulator."""

    size: Annotated[Positive, Field(le=1000)] = 3.0
    """Side of the room, in metres."""
    obstacles: Annotated[CountOrZero, Field(le=1000)] = 3
    """Round pillars in it. In a building: boxes along each trip, which the map does not show."""
    buildings: Annotated[CountOrZero, Field(le=256)] = 0
    """Generated ones: in place of the room, or beside a `map` for half of `pretrain`'s robots."""
    furnished: bool = False
    """The generated buildings are furnished homes, of which the robot has no map."""
    people: Annotated[CountOrZero, Field(le=1000)] = 0
    """People who walk about, in the room or in the part of a building that the robot can reach."""
    localization_error: Fraction = 0.0
    """In a building, the largest error of the pose that routes go by, in metres and radians."""
    odometry_drift: Fraction = 0.0
    """Largest error of `odom`: a share of each distance and turn, and radians for each metre."""
    width: Annotated[Count, Field(le=4096)] = 64
    """Of the camera, in pixels."""
    height: Annotated[Count, Field(le=4096)] = 64
    """Of the camera, in pixels."""
    blank_camera: bool = False
    """Publish black frames, to find out what a policy owes to its camera."""
    goal: bool = True
    """False has no goal and no `goal_distance`, for use with the `goal` node."""
    reset_service: bool = True
    """False offers no `reset`, like a real floor."""
    speed: Positive = 1.0
    """When running freely, simulated seconds a second. Other than 1 needs `use_sim_time`."""
    sensor_rate_hz: Positive = 20.0
    """When running freely, the rate of every sensor."""
    latency: NonNegative = 0.0
    """When running freely, seconds from a frame's capture to its publication."""
    crowd: CrowdSettings = CrowdSettings()
    camera: CameraSettings = CameraSettings()
    scanner: ScannerSettings = ScannerSettings()
    randomize: RandomizeSettings = RandomizeSettings()
