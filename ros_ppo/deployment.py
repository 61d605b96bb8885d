"""Which nodes run for a job, and with what. `ros-ppo` and the launch files share this."""

from __future__ import annotations

import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.resources import shipped
from ros_ppo.robot.body import body_of
from ros_ppo.runs.resume import Basis, run_basis
from ros_ppo.settings import Settings
from ros_ppo.settings.files import parameter_file_text, read_parameters
from ros_ppo.settings.parameters import from_parameters, uses_sim_time, with_changes

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SIMULATOR_FILES = {"arena": "config/demo.yaml", "gazebo": "config/gazebo.yaml"}
# The arena in lock-step makes steps faster than the defaults, which suit a robot, learn from them.
# These learn from each step less often, and with ReLU the demo's greedy policy scores higher.
_LOCKSTEP_ARENA_DEFAULTS = {
    "rollout.steps": 1024,
    "ppo.reused_rollouts": 1,
    "ppo.minibatch_size": 256,
    "policy.activation": "relu",
}
# With the discovery range at LOCALHOST, two nodes past that many never find each other.
_MOST_LOCAL_NODES = 32
_GAZEBO_PYTHON = "ROS_PPO_GAZEBO_PYTHON"
_ROS_PATHS = ("_ROS_WHEELS_BOOTSTRAP_COMPLETE", "LD_LIBRARY_PATH", "PYTHONPATH")


@dataclass(frozen=True)
class NodePlan:
    executable: str
    namespace: str
    settings: Settings
    use_sim_time: bool

    def write_parameters(self, folder: Path) -> Path:
        """Write the resolved parameters, in the form that rcl reads without surprises."""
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
    # That Python has a ROS of its own, and must not hand the node on again.
    foreign = (*_ROS_PATHS, _GAZEBO_PYTHON) if python else ()
    return python, {k: v for k, v in environment.items() if k not in foreign}


@dataclass(frozen=True)
class Sources:
    """The user's files, of which the later win, and overrides, which win over all."""

    files: Sequence[str | Path] = ()
    overrides: Mapping[str, Any] = field(default_factory=dict)
    basis: Basis = field(default_factory=Basis)

    def given(self, node: str | None = None) -> dict[str, Any]:
        """Return what the user gave the node of that full name, or a process with no nodes."""
        parameters: dict[str, Any] = {}
        for path in self.files:
            parameters |= read_parameters(path, node)
        return {**parameters, **self.overrides}

    def over(self, shipped_file: str) -> Sources:
        """Return these with a file such as `config/demo.yaml` for their defaults."""
        return replace(self, basis=Basis(read_parameters(shipped(shipped_file))))

    def for_training(self, namespace: str = "", *, with_learner: bool = True) -> Sources:
        """Return these with what a resumed run, or `init_from`, hands down to every node."""
        given = self.given(_full_name("learner", namespace))
        if not (with_learner or Path(str(given.get("init_from", ""))).expanduser().exists()):
            del given["init_from"]  # That run is on the learner's host.
        return replace(self, basis=run_basis(given, self.basis.defaults))

    def simulated(self, simulator: str, namespace: str = "") -> Sources:
        """Return these as they apply where the robot is in that simulator."""
        sources = self._with_trips(simulator, namespace)
        if simulator != "arena" or not sources.node(simulator, namespace).settings.lockstep:
            return sources
        defaults = {**_LOCKSTEP_ARENA_DEFAULTS, **self.basis.defaults}
        return replace(sources, basis=replace(self.basis, defaults=defaults))

    def _with_trips(self, simulator: str, namespace: str) -> Sources:
        """Let the simulator draw the trips of a robot that would wait for someone to send it."""
        changes: dict[str, Any] = {"control.mode": "lockstep", "episode.reset": "service"}
        settings = self.node(simulator, namespace, **changes).settings
        has_goal = settings.arena.goal if simulator == "arena" else settings.gazebo.goal
        if not (settings.goal.enabled and settings.goal.requested and has_goal):
            return self
        by_scan = settings.collision.topic == "scan"
        if by_scan and settings.collision_distance(scan=True) <= body_of(settings.robot).radius:
            changes["collision.topic"] = "collision"  # Nothing solid comes nearer than the hull.
        return replace(self, overrides={"goal.enabled": False, **changes, **self.overrides})

    def node(self, executable: str, namespace: str = "", **changes: Any) -> NodePlan:
        name = _full_name(executable, namespace)
        parameters = self.basis.under(self.given(name)) | changes
        namespace = name.rpartition("/")[0] or "/"
        return NodePlan(
            executable, namespace, from_parameters(parameters), uses_sim_time(parameters)
        )


def _full_name(executable: str, namespace: str) -> str:
    return "/" + "/".join(filter(None, [*namespace.split("/"), executable]))


def learner_node(sources: Sources, simulator: str | None, namespace: str = "") -> NodePlan:
    """Only where it trains in the arena does the batched one say how good a policy is."""
    return sources.node("learner", namespace, **{"evaluation.arena": simulator == "arena"})


def robot_nodes(sources: Sources, agent: str, namespace: str = "") -> list[NodePlan]:
    """Return the `collector` or `policy`, with any guard and goal node of each robot."""
    plan = sources.node(agent, namespace)
    settings, nodes = plan.settings, [plan]
    for robot in settings.team.robots or ("",):
        home = robot if robot.startswith("/") else f"{namespace}/{robot}"
        if settings.guarded:
            nodes.append(sources.node("guard", home))
        if settings.goal.enabled:
            nodes.append(sources.node("goal", home))
    return nodes


def guard_in_place_of(killed: NodePlan) -> NodePlan:
    """Return a guard that sends the stop which a killed one could not, and lets nothing through.

    Leave the collector or policy running meanwhile: it stops the base sooner than this can start.
    """
    return replace(killed, settings=with_changes(killed.settings, {"guard.start_disarmed": True}))


def deployed_nodes(sources: Sources, namespace: str = "") -> list[NodePlan]:
    """Return the `policy`, with any guard and goal node of each robot."""
    # A run that finishes elsewhere on the network must not take the guard with it.
    sources = replace(sources, overrides={"exit_with_run": False, **sources.overrides})
    return robot_nodes(sources, "policy", namespace)


def simulated_nodes(
    sources: Sources, simulator: str, agent: str, namespace: str = "", copies: int = 1
) -> list[NodePlan]:
    """Return `arena` or `gazebo` nodes, each with a seed, a namespace and a robot's nodes."""
    if copies > _MOST_LOCAL_NODES:
        raise RosPpoError(
            f"DDS connects only {_MOST_LOCAL_NODES} nodes on one host: use fewer sims"
        )
    sources, nodes = sources.simulated(simulator, namespace), []
    for copy in range(copies):
        home = f"{namespace}/sim_{copy}" if copies > 1 else namespace
        seed = sources.node(simulator, home).settings.seed + copy
        nodes += [sources.node(simulator, home, seed=seed), *robot_nodes(sources, agent, home)]
    if len(nodes) > _MOST_LOCAL_NODES:
        raise RosPpoError(
            f"this simulation takes {len(nodes)} nodes, and DDS connects only {_MOST_LOCAL_NODES} "
            "when it is kept on one host: use fewer sims or robots"
        )
    return nodes
