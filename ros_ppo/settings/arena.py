"""Parameters of the built-in simulator."""

from ros_ppo.settings.group import (
    Count,
    CountOrZero,
    Fraction,
    Group,
    NonNegative,
    Positive,
)


class RandomizeSettings(Group):
    """What the arena draws anew for each episode. 0 keeps a thing fixed."""

    colors: Fraction = 0.0
    """How far the colours of walls, floor, obstacles and goal stray."""
    lighting: Fraction = 0.0
    """How far brightness and the direction of the light stray."""
    texture: Fraction = 0.0
    """Largest contrast of a pattern on every surface."""
    camera_pose: Fraction = 0.0
    """How far the camera's height, pitch, yaw and field of view stray."""
    noise: Fraction = 0.0
    """Largest deviation of pixel noise, as a share of the full range."""
    latency: Fraction = 0.0
    """Largest share of a period for which the last command still acts."""
    wheel_slip: Fraction = 0.0
    """Largest share of its speed that a wheel loses."""


class ArenaSettings(Group):
    """The built-in simulator."""

    size: Positive = 3.0
    """Side of the room, in metres."""
    obstacles: CountOrZero = 3
    """Round pillars in it."""
    width: Count = 64
    """Of the camera, in pixels."""
    height: Count = 64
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
    randomize: RandomizeSettings = RandomizeSettings()
