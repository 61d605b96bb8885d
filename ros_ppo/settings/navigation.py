"""Parameters of goals and the routes to them."""

from __future__ import annotations

from typing import Literal

from pydantic import model_validator

from ros_ppo.settings.group import Area, Group, NonNegative, Positive, Real
from ros_ppo.settings.sensors import ObservationSettings, Source

BEARINGS, POSES = ("goal_bearing", "goal_bearing_far"), "goal_poses"
ROUTE = "route"
ROUTE_OBSERVATION = ObservationSettings(topic=POSES, message_type="std_msgs/msg/Float32MultiArray")


class GoalSettings(Group):
    """The `goal` node."""

    enabled: bool = False
    """Start it along with the collector or the policy."""
    pose: Source = Source(topic="odom")
    source: Literal["rviz", "nav2", "list", "area", "map"] = "area"
    """Where goals come from. All but `nav2`, which only follows paths, also take `goal_pose`."""
    managed: bool = False
    """With `nav2`, follow no path until a lifecycle manager activates `controller_server`."""
    points: tuple[Real, ...] = ()
    """The list: `[x1, y1, x2, y2, ...]`."""
    area: Area = (-1.0, -1.0, 1.0, 1.0)
    """The area: `[x min, y min, x max, y max]`."""
    min_distance: NonNegative = 0.8
    """A goal in the area is at least this many metres from the robot, if it can be."""
    jump_distance: Positive = 0.15
    """A pose this many metres beyond the robot's reach is a localisation jump."""
    frame: str = "map"
    """The map's frame. Poses and goals in any other come through TF."""
    tf_topic: str = "/tf"
    """Where transforms are published. Static ones are on this name with `_static` added."""
    transform_timeout: Positive = 1.0
    """Seconds after which a transform is stale, and the robot is stopped."""
    scan: Source = Source(topic="scan")
    plan_without_map: bool = False
    """With no `map`, plan round what the scanner has seen. False gives the straight line."""
    route: Literal["bearings", "poses", "auto"] = "bearings"
    """`poses` plans for the body and its drive. `auto` is `bearings` for a small, slow disc."""
    patience: Positive = 30.0
    """Seconds without progress along a route after which a goal from `goal_pose` is given up."""
    path_patience: Positive = 10.0
    """The same for a path from Nav2, which then recovers in its own way."""
    yaw_tolerance: Positive = 0.25
    """Radians from a goal's heading within which the robot has arrived. 3.15 is any heading."""

    @property
    def requested(self) -> bool:
        """Whether the robot waits to be sent somewhere, and chooses no goals itself."""
        return self.source in ("rviz", "nav2")

    @model_validator(mode="after")
    def _check(self) -> GoalSettings:
        if len(self.points) % 2 or (self.source == "list" and not self.points):
            raise ValueError("points needs an x and a y for each goal")
        if self.managed and self.source != "nav2":
            raise ValueError("managed needs the source nav2")
        return self
