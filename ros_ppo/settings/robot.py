"""Parameters that describe the robot and its task."""

from __future__ import annotations

import itertools
import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, model_validator

from ros_ppo.settings.group import Area, Count, CountOrZero, Group, NonNegative, Positive, Real
from ros_ppo.settings.sensors import FieldSource, Source
from ros_ppo.spec import ActionSpec

_RATES = ("velocit", "speed", "effort", "torque")


class ActionSettings(Group):
    """Commands."""

    topic: str = "cmd_vel"
    """Where the base listens. The guard's input is this name with `_raw` added."""
    type: Literal["auto", "twist", "twist_stamped", "ackermann", "array", "trajectory"] = "auto"
    """`auto` follows the base. `ackermann` is `AckermannDriveStamped`. The last two move joints."""
    quantity: Literal["auto", "velocity", "effort", "position", "position_change"] = "auto"
    """What a joint's action is. `auto` goes by the type, the topic's name and the bounds."""
    joints: tuple[str, ...] = ()
    """The joints, in the controller's order. Empty takes those that an observation lists."""
    joint_states: Source = Source()
    low: tuple[Real, ...] = (0.0, -1.0)
    """Lowest `[linear m/s, angular rad/s]`; `[x, y, angular]` if holonomic; one for a joint."""
    high: tuple[Real, ...] = (0.2, 1.0)
    """Highest of each."""
    choices: tuple[Real, ...] = ()
    """A discrete set of commands, written one after another in one list."""
    levels: tuple[Annotated[Count, Field(ge=2, le=25)], ...] = ()
    """In place of `choices`: all combinations of so many evenly spaced values of each dimension."""
    frame_id: str = "base_link"
    """The base's frame, in a `TwistStamped` and on TF."""

    @model_validator(mode="after")
    def _check(self) -> ActionSettings:
        size = len(self.low)
        if size != len(self.high) or not size:
            raise ValueError("low and high need one entry each for every dimension")
        if self.joints and not len(self.joints) == len(set(self.joints)) == size:
            raise ValueError(f"joints needs {size} different names, one for each entry of low")
        if not self.drives_joints and (self.joints or self.quantity not in ("auto", "velocity")):
            raise ValueError("joints and quantity need action.type array or trajectory")
        if self.type == "trajectory" and self.quantity in ("velocity", "effort"):
            raise ValueError("a trajectory's quantity is position or position_change")
        if not self.drives_joints and size not in (2, 3):
            raise ValueError(f"a twist has 2 or 3 dimensions, not {size}: set action.type to array")
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError(f"each of low {list(self.low)} must be below high {list(self.high)}")
        if self.levels and (self.choices or self.drives_joints or len(self.levels) != size):
            raise ValueError("levels needs a number for each dimension of a twist, and no choices")
        if len(self.choices) % size:
            raise ValueError(f"choices needs {size} numbers for each command")
        for index, value in enumerate(self.choices):
            if not self.low[index % size] <= value <= self.high[index % size]:
                raise ValueError(f"choices has {value}, which is outside low and high")
        return self

    @property
    def drives_joints(self) -> bool:
        return self.type in ("array", "trajectory")

    @property
    def names_a_rate(self) -> bool:
        """Whether the topic's name says that zeros stop its controller."""
        name = self.topic.lower()
        return "position" not in name and any(word in name for word in _RATES)

    @property
    def known_quantity(self) -> str:
        """The `quantity`. It stays `auto` if the type, topic and bounds do not decide it."""
        if self.quantity != "auto":
            return self.quantity
        if self.type != "array":
            return "position" if self.type == "trajectory" else "velocity"
        name = self.topic.lower()
        admits_zero = all(low <= 0 <= high for low, high in zip(self.low, self.high, strict=True))
        if admits_zero and self.names_a_rate:
            return "effort" if "effort" in name or "torque" in name else "velocity"
        if ("position" in name or not admits_zero) and not any(word in name for word in _RATES):
            return "position"
        return "auto"

    @property
    def top_speed(self) -> float:
        """The fastest that commands can drive the base; infinite for joint commands."""
        if self.drives_joints:
            return math.inf
        return math.hypot(*map(max, map(abs, self.low[:-1]), map(abs, self.high[:-1])))

    @property
    def top_turn_rate(self) -> float:
        return max(abs(self.low[-1]), abs(self.high[-1]))

    @property
    def commands(self) -> tuple[tuple[float, ...], ...]:
        """The discrete commands. A continuous action has none."""
        if self.levels:
            values = map(np.linspace, self.low, self.high, self.levels)
            return tuple(itertools.product(*(each.round(9).tolist() for each in values)))
        size = len(self.low)
        return tuple(self.choices[i : i + size] for i in range(0, len(self.choices), size))

    def spec(self) -> ActionSpec:
        if commands := self.commands:
            return ActionSpec(choices=(len(commands),), commands=commands)
        return ActionSpec(low=self.low, high=self.high)


class RewardSettings(Group):
    """The weight of each term of the reward."""

    progress: Real = 1.0
    """For each metre gained towards the goal."""
    success: Real = 4.0
    """For reaching the goal."""
    collision: Real = -3.0
    """For a collision, or a stop by the guard that the policy caused."""
    step: Real = -0.01
    """For every step."""
    custom: Real = 1.0
    """For the value from `task.reward` and `task.function`, less the `shaping` costs."""


class ShapingSettings(Group):
    """Costs for each step that teach careful driving. They count in the `custom` term."""

    near_miss: NonNegative = 0.0
    """At top speed, where a scan shows no gap before a collision."""
    margin: Positive = 0.12
    """Metres of gap at which a near miss begins. Its cost grows as (closeness x speed) squared."""
    intrusion: NonNegative = 0.0
    """For a command that would touch a person within 0.5 s. It fades out at a gap of 0.35 m."""
    off_course: NonNegative = 0.0
    """For each radian of `goal_bearing`. A route of poses has only this cost, for leaving it."""
    idle: NonNegative = 0.0
    """For neither driving nor turning to a route behind; with `sweeps`, for waiting for nobody."""


class TaskSettings(Group):
    """A reward and an ending of your own."""

    function: str = ""
    """`module:name` or `file.py:name` of a function from a `Transition` to a `Verdict`."""
    reward: FieldSource = FieldSource()
    done: FieldSource = FieldSource()


class EpisodeSettings(Group):
    """How episodes end and begin."""

    goal_radius: Positive = 0.3
    """Success is a goal distance below this, in metres."""
    max_steps: Count = 300
    """The time limit."""
    reset: Literal["service", "operator", "none"] = "service"
    """Before each episode: call a service, wait for `go_ahead`, or back away and turn."""
    reset_service: str = "reset"
    """The service to call."""
    reset_type: Literal["auto", "trigger", "empty"] = "auto"
    """Its type. Set it where a discovery server hides the graph."""
    reset_timeout: Positive = 10.0
    """Seconds to wait for its reply before calling again."""
    settle_time: NonNegative = 0.2
    """In real time, seconds after a reset during which sensors are ignored."""
    back_away: NonNegative = 0.2
    """With no reset, metres to reverse after a collision."""
    stuck_after: Count = 8
    """With no reset, ask the operator after this many collisions in a row at an episode's start."""
    count: CountOrZero = 0
    """The `policy` node exits after this many episodes. 0 has no limit."""
    log_dir: str = ""
    """A folder where the `policy` node saves each of those episodes. `ros-ppo eval` sets it."""


class TeamSettings(Group):
    """Several robots that learn one task together."""

    robots: Annotated[tuple[str, ...], Field(max_length=256)] = ()
    """Their namespaces. Empty is one robot, in the node's own namespace."""
    shared_reward: bool = False
    """Give each robot the mean reward of those still active."""
    centralized_critic: bool = True
    """Show the critic the vector observations of the whole team."""


class GuardSettings(Group):
    """The guard. Its speed limits are `action.low` and `action.high`."""

    enabled: bool = True
    """In real time, commands go through a guard, which is waited for. False sends to the base."""
    command_timeout: Positive = 0.25
    """Seconds of silence from the policy after which the robot is stopped."""
    max_acceleration: tuple[Positive, ...] = ()
    """Limit for each dimension of the action, per second. Empty is its whole range in 0.1 s."""
    max_speed: tuple[Positive, ...] = ()
    """Limit for each joint commanded by position, per second. Empty is half its range, up to 1."""
    min_position: tuple[Real, ...] = ()
    """Lowest position of each joint. Empty is `action.low`, where actions are positions."""
    max_position: tuple[Real, ...] = ()
    """Highest of each."""
    teleop: Source = Source(topic="cmd_vel_teleop")
    teleop_timeout: Positive = 0.5
    """Seconds after the last teleoperation command at which the policy drives again."""
    stop_gap: NonNegative = 0.0
    """The robot brakes so as to stop this many metres before what `scan` shows. 0 reads no scan."""
    patience: NonNegative = 0.0
    """Seconds for which a blocked robot only waits. Then its episode ends, and it backs away."""
    memory: Annotated[Positive, Field(le=86_400)] = 5.0
    """Seconds for which floor that has left the view counts as free, for a robot that stands."""
    scan: Source = Source(topic="scan")
    scan_yaw: Real = 0.0
    """As `observations.NAME.scan_yaw`. Set it once for a topic."""
    scan_upside_down: bool = False
    """As `observations.NAME.scan_upside_down`."""
    scan_unknown: Literal["near", "far"] = "near"
    """`far` is for a driver that gives 0 or NaN for open space. It holds for every reader."""
    speed_limit: Source = Source(topic="speed_limit")
    geofence: Area | tuple[()] = ()
    """`[x min, y min, x max, y max]` in the frame of `guard.pose`. Empty is off."""
    pose: Source = Source(topic="odom")
    min_battery: NonNegative = 0.0
    """Pause below this `BatteryState.percentage`, until it is a quarter higher. 0 is off."""
    battery: Source = Source(topic="battery_state")
    battery_timeout: Positive = 30.0
    """Seconds without a battery reading after which the robot is stopped."""
    start_disarmed: bool = False
    """Hold the robot still until `guard/arm` is called."""
    heartbeat_timeout: NonNegative = 0.0
    """Stop after this many seconds without an `Empty` on `heartbeat`. 0 is off."""

    @model_validator(mode="after")
    def _check(self) -> GuardSettings:
        if (fence := self.geofence) and not (fence[0] < fence[2] and fence[1] < fence[3]):
            raise ValueError("geofence is [x min, y min, x max, y max], each min below its max")
        return self
