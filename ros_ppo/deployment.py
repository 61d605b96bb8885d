"""Which nodes run for a job, and with what settings. `ros-ppo` and the launch files share this."""

from __future__ import annotations

import logging
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.robot.body import body_of
from ros_ppo.runs.resume import with_run
from ros_ppo.settings import Settings
from ros_ppo.settings.files import parameter_file_text
from ros_ppo.settings.hints import without_teachers
from ros_ppo.settings.layers import Layers, Rank
from ros_ppo.settings.parameters import with_changes
from ros_ppo.settings.ranges import RANGES

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SIMULATOR_PRESETS = {"arena": "demo", "gazebo": "gazebo"}
CONTROLLER_SERVER = "controller_server"
BEHAVIOR_TOPIC = "cmd_vel_behavior"  # Where Nav2's behaviours send their commands to the guard.
_SIMULATED_TOPICS = {
    "image": "camera/image_raw",
    "depth": "camera/depth/image_raw",
    "scan": "scan",
    "sweeps": "scan",
    "points": "camera/depth/image_raw",
    "odometry": "odom",
}
_ARENA_SPEED = 3.0  # Times real time. Two cores can run the arena, guard and policy at this speed.
# With the discovery range at LOCALHOST, nodes beyond this number do not discover each other.
_MOST_LOCAL_NODES = 32
_GAZEBO_PYTHON = "ROS_PPO_GAZEBO_PYTHON"
_ROS_PATHS = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH", "PYTHONPATH")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NodePlan:
    executable: str
    namespace: str
    settings: Settings
    use_sim_time: bool
    origins: Mapping[str, str] = field(default_factory=dict)

    def write_parameters(self, folder: Path) -> Path:
        """Write the resolved parameters to a file for the node."""
        path = folder / f"{self.executable}{self.namespace.replace('/', '-')}.yaml"
        text = parameter_file_text(self.settings, use_sim_time=self.use_sim_time)
        path.write_text(text, encoding="utf-8")
        return path

    def interpreter(self, environment: Mapping[str, str]) -> tuple[str | None, dict[str, str]]:
        """Return the Python for this node, if it has its own, and the environment to run in."""
        if self.executable == "gazebo":
            return gazebo_interpreter(environment)
        return None, dict(environment)


def gazebo_interpreter(environment: Mapping[str, str]) -> tuple[str | None, dict[str, str]]:
    """Return the Python that is named for Gazebo's bindings, if any, and its environment."""
    python = environment.get(_GAZEBO_PYTHON) or None
    # That Python has its own ROS, and must not start the node in yet another Python.
    foreign = (*_ROS_PATHS, _GAZEBO_PYTHON) if python else ()
    return python, {k: v for k, v in environment.items() if k not in foreign}


def node_plan(layers: Layers, executable: str, namespace: str = "") -> NodePlan:
    name = _full_name(executable, namespace)
    return NodePlan(executable, name.rpartition("/")[0] or "/", *layers.resolve(name))


def robot_nodes(layers: Layers, agent: str, namespace: str = "") -> list[NodePlan]:
    """Return the `collector` or `policy`, with any guard, goal and ranges node of each robot."""
    layers = _for_agent(layers, agent, namespace)
    plan = node_plan(layers, agent, namespace)
    settings, nodes = plan.settings, [plan]
    for robot in settings.team.robots or ("",):
        home = robot if robot.startswith("/") else f"{namespace}/{robot}"
        if settings.guarded:
            nodes.append(node_plan(layers, "guard", home))
        if settings.goal.enabled:
            nodes.append(node_plan(layers, "goal", home))
        if settings.range_sensors:
            nodes.append(node_plan(layers, "ranges", home))
    return nodes


def deployed_nodes(layers: Layers, namespace: str = "") -> list[NodePlan]:
    """Return the `policy`, with the other nodes of each robot."""
    return robot_nodes(without_learner(layers), "policy", namespace)


def replacement_guard(killed: NodePlan) -> NodePlan:
    """Return a disarmed guard, which sends the stop command that a killed guard could not send.

    Leave the collector or policy running meanwhile: it stops the base sooner than this can start.
    """
    return replace(killed, settings=with_changes(killed.settings, {"guard.start_disarmed": True}))


def without_learner(layers: Layers) -> Layers:
    """Keep the nodes running when a training run finishes elsewhere on the network."""
    return layers.add(Rank.PLACE, "this job has no learner", {"exit_with_run": False})


def training_nodes(layers: Layers, namespace: str = "", only: str | None = None) -> list[NodePlan]:
    """Return the learner and the robot's nodes, or `only` the `learner` or `collector` side."""
    learner = _full_name("learner", namespace)
    parent = Path(str(layers.parameters(learner).get("init_from", ""))).expanduser()
    if only == "collector" and not parent.exists():  # That run is on the learner's host.
        layers = layers.fixed({"init_from": ""})
    layers = _placed(with_run(layers, learner), None)
    nodes = [] if only == "collector" else [node_plan(layers, "learner", namespace)]
    return nodes + ([] if only == "learner" else robot_nodes(layers, "collector", namespace))


def demo_layers(layers: Layers, simulator: str, namespace: str = "") -> Layers:
    """Return the layers for training in a simulator."""
    layers = in_simulator(layers.preset(SIMULATOR_PRESETS[simulator]), simulator, namespace)
    if simulator == "arena" and node_plan(layers, simulator, namespace).settings.lockstep:
        layers = layers.preset("presets/lockstep_arena")
    # A resumed run may be a real robot's too.
    return in_simulator(with_run(layers, _full_name("learner", namespace)), simulator, namespace)


def demo_nodes(
    layers: Layers, simulator: str, namespace: str = "", copies: int = 1
) -> list[NodePlan]:
    """Return the learner, and each simulator with its robot's nodes, from `demo_layers`."""
    layers = _placed(layers, simulator)
    robots = simulated_nodes(layers, simulator, "collector", namespace, copies)
    return [node_plan(layers, "learner", namespace), *robots]


def simulated_nodes(
    layers: Layers, simulator: str, agent: str, namespace: str = "", copies: int = 1
) -> list[NodePlan]:
    """Return each copy's `robot_nodes` and simulator, with its own seed and namespace."""
    nodes: list[NodePlan] = []
    layers = _for_agent(layers, agent, namespace)
    settings = node_plan(layers, agent, namespace).settings
    if settings.goal.enabled and not settings.scan_topic:
        # The simulator can publish a scan, but this robot has no scanner to plan by.
        layers = layers.fixed({"goal.scan.topic": ""})
    for copy in range(copies):
        home = f"{namespace}/sim_{copy}" if copies > 1 else namespace
        nodes += [simulator_node(layers, simulator, home, copy), *robot_nodes(layers, agent, home)]
        if (total := len(nodes) // (copy + 1) * copies) > _MOST_LOCAL_NODES:
            raise RosPpoError(
                f"this simulation takes {total} nodes, and DDS connects only {_MOST_LOCAL_NODES} "
                "when it is kept on one host: use fewer sims or robots"
            )
    return nodes


def simulator_node(layers: Layers, simulator: str, namespace: str, copy: int) -> NodePlan:
    settings = node_plan(layers, simulator, namespace).settings
    if settings.lockstep and settings.guard.stop_gap and not copy:
        _log.warning("lock-step has no guard: to use guard.stop_gap, set control.mode to realtime")
    return node_plan(layers.fixed({"seed": settings.seed + copy}), simulator, namespace)


def in_simulator(
    layers: Layers, simulator: str, namespace: str = "", *, unattended: bool = False
) -> Layers:
    """If the layers describe a real robot, let the simulator supply its goals, resets and sensors.

    The control mode stays, so a real-time robot keeps its guard. `unattended` means that nobody is
    there to arm the guard or to place the robot.
    """
    node = _full_name(simulator, namespace)
    lockstep = layers.parameters(node).get("control.mode") == "lockstep"
    # Lock-step is not yet valid with this robot's `episode.reset`.
    settings = layers.fixed({"control.mode": "realtime"}).settings(node)
    guard, reset = settings.guard, settings.episode.reset
    guard_waits = guard.start_disarmed or guard.heartbeat_timeout or guard.min_battery
    cannot_run = (
        (settings.goal.enabled and settings.goal.requested)
        or (lockstep and reset != "service")
        or (unattended and (reset == "operator" or (guard_waits and not lockstep)))
    )
    if not (cannot_run and (settings.arena.goal if simulator == "arena" else settings.gazebo.goal)):
        return layers
    changes = {"goal.enabled": False, "episode.reset": "service", **_simulated_topics(settings)}
    by_scan = changes.get("collision.topic", settings.collision.topic) == "scan"
    if by_scan and settings.collision_distance(scan=True) <= body_of(settings.robot).radius:
        changes["collision.topic"] = "collision"  # A simulated obstacle never enters the body.
    if not lockstep:
        changes |= {"use_sim_time": True, "arena.speed": max(settings.arena.speed, _ARENA_SPEED)}
    if unattended:  # Never in training, since the run would store a guard with no safeguards.
        layers = layers.preset("presets/unattended", Rank.PLACE)
    return layers.add(Rank.PLACE, f"the {simulator} simulator", changes)


def _simulated_topics(settings: Settings) -> dict[str, Any]:
    """Return the parameters that replace the robot's sensor topics with the simulator's."""
    kinds: dict[str, str] = {v.topic: v.type for v in settings.observations.values() if v.enabled}
    kinds |= {settings.guard.scan.topic: "scan", settings.guard.pose.topic: "odometry"}
    kinds.pop(RANGES, None)  # The ranges node runs in a simulator too.
    changes = {}
    for name, each in settings.range_sensors.items():
        kinds[each.topic], changes[f"ranges.{name}.camera_info"] = each.type, ""
        changes[f"ranges.{name}.type"] = each.type.replace("points", "depth")
    for name, topic in settings.flat().items():
        if name.endswith(".topic") and topic and kinds.get(topic) in _SIMULATED_TOPICS:
            changes[name] = _SIMULATED_TOPICS[kinds[topic]]
            changes[name.removesuffix("topic") + "message_type"] = ""
    return changes


def _for_agent(layers: Layers, agent: str, namespace: str) -> Layers:
    """A deployed policy has no teachers, and decides which kind of route its robot gets."""
    if agent != "policy":
        return layers
    from ros_ppo.acting.deployed import route_parameters

    settings = node_plan(layers, agent, namespace).settings
    return layers.fixed(without_teachers(settings) | route_parameters(settings))


def _placed(layers: Layers, simulator: str | None) -> Layers:
    """Only a run that trains in the arena has the arena's hints and greedy checks."""
    return layers.fixed({"evaluation.arena": simulator == "arena"})


def _full_name(executable: str, namespace: str) -> str:
    return "/" + "/".join(filter(None, [*namespace.split("/"), executable]))
