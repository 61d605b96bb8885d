"""Parameters of what the robot senses, and when."""

from __future__ import annotations

import math
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from ros_ppo.settings.group import Count, CountOrZero, Group, NonNegative, Positive, Real, Width

MOVING_GAPS, STILL_GAPS = 5, 3
SWEEP_FEATURES = MOVING_GAPS + STILL_GAPS + 3
"""A `sweeps` observation has those gaps, and then a pose, for each choice of the action."""


class Mounting(NamedTuple):
    """A scanner's pose in the base's frame."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    upside_down: bool = False


class Source(Group):
    """A topic to read."""

    topic: str = ""
    """The topic. A relative name follows the robot's namespace; empty reads nothing."""
    message_type: str = ""
    """Such as `std_msgs/msg/Float64`. Empty takes the publisher's."""
    qos: Literal["auto", "reliable", "best_effort"] = "auto"
    """`auto` matches the publisher. Set it where a discovery server hides the graph."""


class FieldSource(Source):
    """A topic from whose messages numbers are read."""

    field: str = ""
    """Path to the numbers within the message, such as `pose.position.x` or `data[0]`."""


class ObservationSettings(FieldSource):
    """One observation. Add any number, under names of your choice."""

    type: Literal[
        "image", "depth", "scan", "sweeps", "odometry", "joints", "field", "last_action"
    ] = "field"
    """How the message is read."""
    enabled: bool = True
    """False leaves the observation out, which is how a default one is removed."""
    width: Annotated[Count, Field(le=4096)] = 32
    """Images are resized to this width."""
    height: Annotated[Count, Field(le=4096)] = 32
    """Images are resized to this height."""
    grayscale: bool = False
    """Keep one channel of an image."""
    max_range: Positive = 5.0
    """Metres at which depth images and scans are cut off."""
    limit: NonNegative = 0.0
    """A field's numbers are cut off at plus and minus this. 0 leaves them as they are."""
    beams: Width = 36
    """Sectors of a scan, from right to left. Each holds its nearest return."""
    field_of_view: Annotated[Real, Field(ge=0.01, le=6.3)] = math.tau
    """Radians that the sectors span, with straight ahead in the middle."""
    scan_yaw: Real = 0.0
    """Radians by which the scanner is turned to the left, if TF does not say. Once for a topic."""
    scan_upside_down: bool = False
    """The scanner is rolled over, so that its left is the base's right, if TF does not say."""
    sectors_by: Literal["angle", "index"] = "angle"
    """`index` splits the rays as they are listed, as policies of version 0.1 were trained."""
    unknown: Literal["near", "far"] = "near"
    """What a part of a scan or a depth image counts as when it has no reading."""
    joints: tuple[str, ...] = ()
    """The joints to read. Empty takes all that are published at the start, sorted by name."""
    frames: Annotated[Count, Field(le=256)] = 1
    """Readings stacked into one observation."""
    encoder: str = ""
    """Your own network for it, as `file.py:Class` or `module:Class`. Only the learner loads it."""
    clearances: bool = False
    """The network reads a scan as the clearance of the robot's body at places ahead."""
    critic_only: bool = False
    """Hide it from the actor, so that a deployed policy does not need it."""
    hint: bool = False
    """No network sees this scan or angle. In training, PPO's actor learns to predict it."""

    @property
    def reads_scans(self) -> bool:
        return self.type in ("scan", "sweeps")


class DistanceSettings(FieldSource):
    """The distance to the goal, in metres, which gives progress and success."""

    topic: str = "goal_distance"
    """Empty turns off progress and success by distance."""


class CollisionSettings(FieldSource):
    """Collisions, from a `Bool`, a `LaserScan`, a `Range` or a list of typed hazards."""

    topic: str = "collision"
    """The topic."""
    enabled: bool = True
    """False is for robots that report no collisions."""
    distance: NonNegative = 0.0
    """A nearer range is a collision. 0 is 0.15 m or, for a scan with `guard.stop_gap`, the body."""
    hazard_types: tuple[CountOrZero, ...] = (1, 2)
    """The hazards that count. On a Create 3 base, 1 is a bump and 2 a cliff."""


class ControlSettings(Group):
    """Timing."""

    mode: Literal["realtime", "lockstep"] = "realtime"
    """In `lockstep` the robot advances one period for each command."""
    rate_hz: Annotated[Real, Field(ge=0.001, le=10_000)] = 10.0
    """Commands a second."""
    sensor_timeout: Positive = 0.5
    """In real time, seconds of silence from a sensor after which the robot is stopped."""
    command_latency: NonNegative = 0.0
    """Seconds until a command reaches the base; earlier readings predate it. 0 is 0.2 periods."""
    max_latency: Positive = 1.0
    """A message that is older than this on arrival, in seconds, is not acted on."""
    old_stamps: Literal["hold", "shift"] = "hold"
    """`shift` treats stamps that are always older than `max_latency` as a clock offset."""
    assumed_latency: NonNegative = 0.05
    """The latency, in seconds, taken for a sensor whose clock is offset."""
    think_time: NonNegative = 0.0
    """Seconds that `Robot-v0` waits for an action before it stops. 0 is 1.5 periods, up to 0.25."""
    lockstep_timeout: Positive = 2.0
    """In lock-step, seconds to wait for the robot's answer. Doubles while none comes."""
