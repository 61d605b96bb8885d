"""All parameters together, and what follows from several groups."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from ros_ppo.settings.arena import ArenaSettings
from ros_ppo.settings.batched import EvaluationSettings, PretrainSettings
from ros_ppo.settings.body import RobotSettings, corners_of
from ros_ppo.settings.checks import check
from ros_ppo.settings.gazebo import GazeboSettings
from ros_ppo.settings.group import Count, CountOrZero, Group
from ros_ppo.settings.learning import (
    AugmentSettings,
    DemonstrationSettings,
    PolicySettings,
    PpoSettings,
    ReplaySettings,
    RolloutSettings,
    Td7Settings,
)
from ros_ppo.settings.navigation import BEARINGS, ROUTE, ROUTE_OBSERVATION, GoalSettings
from ros_ppo.settings.ranges import RANGES, RangeSensorSettings
from ros_ppo.settings.robot import (
    ActionSettings,
    EpisodeSettings,
    GuardSettings,
    RewardSettings,
    ShapingSettings,
    TaskSettings,
    TeamSettings,
)
from ros_ppo.settings.sensors import (
    CollisionSettings,
    ControlSettings,
    DistanceSettings,
    Mounting,
    ObservationSettings,
)
from ros_ppo.spec import HINT

# Short names for the built-in algorithms, which are loaded in the same way as a user's.
ALGORITHMS = {"ppo": "ros_ppo.algorithms.ppo:PPO", "td7": "ros_ppo.algorithms.td7:TD7"}
DEFAULT_OBSERVATIONS = {
    "image": ObservationSettings(type="image", topic="camera/image_raw"),
    "goal_distance": ObservationSettings(type="field", topic="goal_distance"),
}
_COLLISION_DISTANCE = 0.15
_SMALL, _SLOW = 0.3, 0.6  # Metres of radius, and metres a second.
_REPLAN_SECONDS = 3.0  # For a blocked robot to get a new route of poses, and to start along it.
_Scalar = bool | int | float | str


class Settings(Group):
    """Every parameter of every node. Build one with `load_settings`."""

    run_dir: str = ""
    """Where the run is kept. Empty is a new folder under `runs/`; one with a run is resumed."""
    init_from: str = ""
    """Another run's directory, whose weights a new run starts from."""
    model: str = ""
    """The ONNX file that the `policy` node runs."""
    map: str = ""
    """A ROS map's YAML file. The arena drives in it, and the goal node plans in it."""
    seed: Annotated[CountOrZero, Field(le=2**62)] = 0
    """Seeds the networks, the exploration and the simulators."""
    total_steps: Annotated[Count, Field(le=10**12)] = 100_000
    """Steps to train on, over all collectors."""
    algorithm: str = "ppo"
    """`ppo`; `td7`, for fewer steps at more computing each; `file.py:Class` or `module:Class`."""
    algorithm_parameters: dict[str, _Scalar | list[_Scalar]] = {}
    """Those that your own algorithm declares, as `algorithm_parameters.NAME`."""
    device: str = "auto"
    """`cpu`, `cuda`, `cuda:1`... `auto` takes CUDA if there is one."""
    threads: Annotated[CountOrZero, Field(le=1024)] = 0
    """The learner's CPU threads. 0 takes half of the cores, up to 8."""
    topic_prefix: str = "/ppo"
    """Prefix of the topics that a fleet shares. Change it to keep two experiments apart."""
    exit_with_run: bool = True
    """The guard, the goal node and the simulators exit when the run finishes."""

    robot: RobotSettings = RobotSettings()
    control: ControlSettings = ControlSettings()
    observations: dict[str, ObservationSettings] = DEFAULT_OBSERVATIONS
    ranges: dict[str, RangeSensorSettings] = {}
    action: ActionSettings = ActionSettings()
    distance: DistanceSettings = DistanceSettings()
    collision: CollisionSettings = CollisionSettings()
    reward: RewardSettings = RewardSettings()
    shaping: ShapingSettings = ShapingSettings()
    task: TaskSettings = TaskSettings()
    episode: EpisodeSettings = EpisodeSettings()
    team: TeamSettings = TeamSettings()
    guard: GuardSettings = GuardSettings()
    goal: GoalSettings = GoalSettings()
    rollout: RolloutSettings = RolloutSettings()
    policy: PolicySettings = PolicySettings()
    ppo: PpoSettings = PpoSettings()
    td7: Td7Settings = Td7Settings()
    replay: ReplaySettings = ReplaySettings()
    augment: AugmentSettings = AugmentSettings()
    demonstrations: DemonstrationSettings = DemonstrationSettings()
    pretrain: PretrainSettings = PretrainSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    arena: ArenaSettings = ArenaSettings()
    gazebo: GazeboSettings = GazeboSettings()

    @property
    def lockstep(self) -> bool:
        return self.control.mode == "lockstep"

    @property
    def guarded(self) -> bool:
        return self.guard.enabled and not self.lockstep

    @property
    def period(self) -> float:
        return 1 / self.control.rate_hz

    @property
    def command_latency(self) -> float:
        return self.control.command_latency or 0.2 * self.period

    @property
    def follows_poses(self) -> bool:
        """Whether routes are of poses. Bearings suit only a disc that drives forwards and spins."""
        robot, action = self.robot, self.action
        if self.goal.route != "auto":
            return self.goal.route == "poses"
        is_small_disc = not len(corners_of(robot.footprint)) and robot.radius <= _SMALL
        is_plain = robot.drive != "ackermann" and len(action.low) == 2 and action.low[0] >= 0
        return not (is_small_disc and is_plain and action.top_speed <= _SLOW)

    @property
    def spins_unplanned(self) -> bool:
        """Whether the robot may spin outside its route. A car cannot, and poses plan each turn."""
        return not (self.follows_poses or self.robot.min_turning_radius)

    @property
    def guard_patience(self) -> float:
        return max(self.guard.patience, _REPLAN_SECONDS * self.follows_poses)

    @property
    def enabled_observations(self) -> dict[str, ObservationSettings]:
        """Those that a network sees. `settings.hints` has the rest."""
        seen = {k: each for k, each in self.observations.items() if each.enabled and not each.hint}
        if self.follows_poses:  # A route of poses has the directions and the gaps in it.
            seen = {k: v for k, v in seen.items() if v.type != "scan" and v.topic not in BEARINGS}
            seen[ROUTE] = ROUTE_OBSERVATION
        return dict(sorted(seen.items()))

    @property
    def has_camera(self) -> bool:
        """Whether the actor is given an image."""
        seen = [each.type for each in self.enabled_observations.values() if not each.critic_only]
        return "image" in seen or "depth" in seen

    @property
    def scan_observations(self) -> dict[str, ObservationSettings]:
        """The scan observations whose sectors have known directions."""
        enabled = [(k, v) for k, v in self.enabled_observations.items() if not k.startswith(HINT)]
        return {k: each for k, each in enabled if (each.type, each.sectors_by) == ("scan", "angle")}

    @property
    def range_sensors(self) -> dict[str, RangeSensorSettings]:
        return {name: each for name, each in sorted(self.ranges.items()) if each.topic}

    @property
    def teachers(self) -> list[str]:
        """The sensors that teach the colour camera, if there is one."""
        return [k for k, each in self.range_sensors.items() if each.teacher and self.sees_by_colour]

    @property
    def sees_by_colour(self) -> bool:
        """Whether a network makes ranges of a colour image."""
        return any(each.type == "image" for each in self.range_sensors.values())

    @property
    def camera_topics(self) -> dict[str, str]:
        """The type, `image` or `depth`, of each topic that is read as pictures."""
        seen: list[Any] = [*self.enabled_observations.values(), *self.range_sensors.values()]
        return {each.topic: each.type for each in seen if each.type in ("image", "depth")}

    @property
    def scan_topic(self) -> str:
        """The scan that the robot drives by. Empty for a robot that has no such sensor."""
        if self.range_sensors:
            return RANGES
        seen = [each for each in self.enabled_observations.values() if not each.critic_only]
        topics, guards = [each.topic for each in seen if each.reads_scans], self.guard.scan.topic
        collides = self.collision.enabled and self.collision.topic == guards
        return guards if self.guard.stop_gap or collides else next(iter(topics), "")

    def is_merged(self, topic: str) -> bool:
        """Return whether a topic has the scan of the `ranges` node."""
        return topic == RANGES and bool(self.range_sensors)

    @property
    def bearing_observation(self) -> str:
        """The name under which `goal_bearing` is observed, if it is."""
        enabled = self.enabled_observations.items()
        return next((k for k, each in enabled if each.topic.split("/")[-1] == "goal_bearing"), "")

    @property
    def bearing_observations(self) -> list[str]:
        """The names under which the actor observes any of the route's bearings."""
        seen = [(k, each) for k, each in self.enabled_observations.items() if not each.critic_only]
        return [k for k, each in seen if each.topic.split("/")[-1].startswith("goal_bearing")]

    @property
    def sweeps_observation(self) -> str:
        """The name of the observation of type `sweeps`, if there is one."""
        return next((k for k, v in self.enabled_observations.items() if v.type == "sweeps"), "")

    def mounting(self, topic: str) -> Mounting:
        """Return how the file says that a topic's scanner is mounted."""
        if self.is_merged(topic):
            return Mounting()
        given = self._readers(topic)
        yaws = sorted({each.scan_yaw for each in given if each.scan_yaw}) or [0.0]
        if len(yaws) > 1:
            raise ValueError(f"scan_yaw of {topic} is both {yaws[0]} and {yaws[1]}: set it once")
        upside_down = any(each.scan_upside_down for each in given)
        return Mounting(self.arena.scanner.ahead, 0.0, yaws[0], upside_down)

    def unknown_is_clear(self, topic: str) -> bool:
        """Return whether a topic's scanner reports open space as an invalid range."""
        return any(
            (each.scan_unknown if isinstance(each, GuardSettings) else each.unknown) == "far"
            for each in self._readers(topic)
        )

    def _readers(self, topic: str) -> list[ObservationSettings | GuardSettings]:
        """Return what describes a topic's scanner. For a merged one, the readers of `ranges`."""
        merged = any(each.topic == topic for each in self.range_sensors.values())
        topics = (topic, RANGES) if merged else (topic,)
        readers = [each for each in self.observations.values() if each.enabled]
        guard = [self.guard] if self.guard.scan.topic in topics else []
        return [*(each for each in readers if each.topic in topics), *guard]

    def collision_distance(self, *, scan: bool) -> float:
        """Return the range within which a return is a collision, beside the body's own edge."""
        by_body = scan and self.guard.stop_gap
        return self.collision.distance or (0.0 if by_body else _COLLISION_DISTANCE)

    @field_validator("algorithm")
    @classmethod
    def _check_algorithm(cls, name: str) -> str:
        if ":" not in name and name not in ALGORITHMS:
            raise ValueError(f"expected {', '.join(ALGORITHMS)}, file.py:Class or module:Class")
        return name

    @field_validator("device")
    @classmethod
    def _check_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError("expected auto, cpu, cuda or cuda:N")
        return device

    @model_validator(mode="after")
    def _check(self) -> Settings:
        check(self)
        return self

    def flat(self) -> dict[str, Any]:
        """Return every value under its ROS parameter name."""
        return flatten(self.model_dump(mode="json"))


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        if isinstance(value, dict):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
