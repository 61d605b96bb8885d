"""Parameters of the `gazebo` node."""

from __future__ import annotations

from ros_ppo.settings.group import Area, Group, Positive, Real


class GazeboSettings(Group):
    """The `gazebo` node. Topics are Gazebo's own."""

    world: str = ""
    """An SDF file. Empty is built from `map`, or without one the room that ships here."""
    start_server: bool = True
    """False takes over a server that is already running, in the node's `GZ_PARTITION`."""
    gui: bool = False
    """Open Gazebo's window too."""
    speed: Positive = 1.0
    """When running freely, simulated seconds a second. Other than 1 needs `use_sim_time`."""
    robot: str = "robot"
    """Name of the robot's model."""
    goal: str = "goal"
    """Name of the goal's model. Empty has no goal, for use with the `goal` node."""
    obstacles: tuple[str, ...] = ("pillar_1", "pillar_2", "pillar_3")
    """Models that each reset scatters too."""
    obstacle_radius: Positive = 0.2
    """Metres kept free around each of them."""
    spawn_area: Area = (-1.5, -1.5, 1.5, 1.5)
    """Free floor, as `[x min, y min, x max, y max]`. With a `map`, the map says what is free."""
    keep_out: tuple[Real, ...] = ()
    """Circles in that area to leave free: `[x1, y1, radius1, x2, ...]`."""
    camera_topic: str = "/camera"
    """Becomes `camera/image_raw`. Empty is a robot with only a scanner."""
    depth_topic: str = "/depth"
    """Becomes `camera/depth/image_raw`, if the robot reads a depth image."""
    scan_topic: str = "/scan"
    """Becomes `scan`, if anything subscribes to it."""
    odometry_topic: str = "/odom"
    """Becomes `odom`. It must be the pose in the world, as `OdometryPublisher` gives."""
    contact_topic: str = "/contact"
    """Becomes `collision`. Empty is a robot with no contact sensor."""
    command_topic: str = "/cmd_vel"
    """Where commands go in Gazebo."""
    ros_command_topic: str = ""
    """If set, commands go to this ROS topic instead, as `TwistStamped`, for ros2_control."""
    timeout: Positive = 20.0
    """Seconds without progress after which the server counts as stalled. A start gets thrice."""
