"""`ros-ppo eval`, and the score at the end of `demo`."""

from __future__ import annotations

import argparse
import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ros_ppo.cli.options import add_parameter_options, episode_count, given_layers, print_settings
from ros_ppo.cli.processes import interrupt_on_signals, run_nodes
from ros_ppo.deployment import (
    SIMULATOR_PRESETS,
    deployed_nodes,
    in_simulator,
    node_plan,
    simulated_nodes,
)
from ros_ppo.errors import RosPpoError
from ros_ppo.isolation import how_to_join, simulation_environment
from ros_ppo.settings.layers import Layers, Rank

_log = logging.getLogger(__name__)
# A run that trained in lock-step must not drive a real robot without the guard.
_LIVE = {"control.mode": "realtime", "guard.enabled": True}
BATCHED_EPISODES, NODE_EPISODES = 1000, 100
_SEED_OFFSET = 1000  # So that the episodes scored are not the first ones trained on.


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("eval", help="score a policy, acting greedily")
    parser.add_argument("policy", nargs="?", metavar="RUN_DIR", help="a run, or an ONNX file")
    parser.add_argument("--model", metavar="FILE", help="an ONNX file, in place of a run")
    parser.add_argument("--checkpoint", help="best, latest, or a saved one's name")
    parser.add_argument(
        "--episodes",
        type=episode_count,
        metavar="N",
        help=f"default: {BATCHED_EPISODES} in the batched arena, else {NODE_EPISODES}",
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--sim", choices=tuple(SIMULATOR_PRESETS), default="arena")
    place.add_argument("--live", action="store_true", help="drive the robot that is running")
    parser.add_argument("--nodes", action="store_true", help="run the arena as a node, over ROS")
    parser.add_argument("--domain-id", type=int, help="the simulation's ROS domain; sets --nodes")
    parser.add_argument("--namespace", default="", help="the robot's namespace")
    add_parameter_options(parser)
    parser.set_defaults(run=_eval)


def _eval(args: argparse.Namespace) -> int:
    if args.episodes == 0:
        raise RosPpoError("--episodes must be at least 1")
    if args.live and args.domain_id is not None:
        raise RosPpoError("--live drives the robot in ROS_DOMAIN_ID: set that, not --domain-id")
    layers, run_dir = _policy_layers(args)
    place = "live" if args.live else args.sim
    if args.live:
        layers = layers.add(Rank.PLACE, "--live", _LIVE)
    nodes = args.nodes or args.domain_id is not None or place != "arena"
    if args.print_settings:
        if nodes and not args.live:
            layers = in_simulator(layers, place, args.namespace, unattended=True)
        return print_settings(node_plan(layers, "policy", args.namespace))

    def environment() -> Mapping[str, str]:
        if args.live:
            return os.environ
        simulation = simulation_environment(args.domain_id)
        print(how_to_join(simulation), flush=True)
        return simulation

    scoring = Scoring(layers, place, environment, args.episodes, args.namespace)
    changed = [*args.params_files, *args.assignments]
    scoring.score(run_dir, args.checkpoint, {"changed": changed}, nodes=nodes)
    return 0


def _policy_layers(args: argparse.Namespace) -> tuple[Layers, Path | None]:
    """Return the user's layers over what the run or the ONNX file stored, and any run directory."""
    from ros_ppo.acting.deployed import trained_parameters

    layers, named = given_layers(args), Path(args.policy or "").expanduser()
    if args.policy and "model" in layers.parameters(lowest=Rank.ARGUMENT):
        raise RosPpoError("give either a run directory or a model, not both")
    if not named.exists():
        raise RosPpoError(f"there is no run directory or ONNX file {named}")
    if args.policy and not named.is_file():
        return layers.add(Rank.RUN, str(named / "params.yaml"), named / "params.yaml"), named
    if args.policy:
        layers = layers.add(Rank.ARGUMENT, "argument", {"model": str(named)})
    given = layers.parameters(f"{args.namespace}/policy")
    if args.checkpoint or not (model := str(given.get("model") or "")):
        raise RosPpoError("give a run directory, or an ONNX file and no --checkpoint")
    if args.live and args.params_files:  # As in `deploy`, the robot's files set all of its limits.
        return layers, None
    if not (trained := trained_parameters(model)):
        as_demo = not (args.params_files or args.live)
        return layers.preset(SIMULATOR_PRESETS[args.sim]) if as_demo else layers, None
    # A policy file may come from anyone, so code that it names is never imported.
    if (function := trained.pop("task.function", "")) and "task.function" not in given:
        _log.warning("task.function is left out: to run it, give -p task.function:=%s", function)
    # The file does not store this, and a simulator that is faster than real time needs it.
    trained["use_sim_time"] = not args.live and trained.get("control.mode") == "realtime"
    return layers.add(Rank.RUN, model, trained), None


@dataclass
class Scoring:
    """Scores the exported ONNX file, which is what a robot runs."""

    layers: Layers
    place: str
    environment: Callable[[], Mapping[str, str]]
    episodes: int | None = None
    namespace: str = ""

    def score(
        self,
        run_dir: Path | None,
        checkpoint: str | None = None,
        about: Mapping[str, Any] | None = None,
        *,
        nodes: bool = False,
    ) -> dict[str, float]:
        """Score a run's checkpoint, or else the file in the parameter `model`."""
        from ros_ppo.runs.export import export

        record = {"place": self.place, **(about or {})}
        with tempfile.TemporaryDirectory(prefix="ros_ppo-") as folder, interrupt_on_signals():
            if run_dir:
                record |= export(run_dir, Path(folder, "policy.onnx"), checkpoint)
                self.layers = self.layers.fixed({"model": str(Path(folder, "policy.onnx"))})
                print("Scoring the {checkpoint} checkpoint, of step {step}".format(**record))
            batched = self.place == "arena" and not nodes
            scores = self._in_batched_arena(run_dir, record) if batched else None
            return scores or self._with_nodes(run_dir, record, Path(folder, "episodes"))

    def _in_batched_arena(self, run_dir: Path | None, record: dict[str, Any]) -> dict | None:
        from ros_ppo.acting.deployed import check_inputs, load_policy, with_critic_only
        from ros_ppo.learning.evaluation import arena_for, evaluate
        from ros_ppo.runs.evaluations import SCORE_SEED
        from ros_ppo.sim.arena.observations import NotInArenaError

        given = node_plan(self.layers, "policy", self.namespace).settings
        (actor, deployed), episodes = load_policy(given), self.episodes or BATCHED_EPISODES
        # Rewards may read `critic_only` observations, so keep those if the arena has them.
        for settings in (with_critic_only(deployed, given), deployed):
            try:
                task = arena_for(settings, episodes, SCORE_SEED)
            except NotInArenaError as error:
                lacking = str(error)
            else:
                check_inputs(actor, task.spec.for_actor())
                return evaluate(actor, task, episodes, run_dir, record)
        _log.info("%s: scoring over ROS, where your own nodes can publish what is missing", lacking)
        return None

    def _with_nodes(self, run_dir: Path | None, record: dict[str, Any], folder: Path) -> dict:
        from ros_ppo.learning.evaluation import keeping_score
        from ros_ppo.runs.episode_log import EpisodeLog
        from ros_ppo.runs.evaluations import Evaluation

        layers, namespace = self.layers, self.namespace
        if self.place != "live":
            layers = in_simulator(layers, self.place, namespace, unattended=True)
        settings = node_plan(layers, "policy", namespace).settings
        episodes, log = self.episodes or NODE_EPISODES, EpisodeLog(folder)
        layers = layers.fixed({"seed": settings.seed + _SEED_OFFSET, "exit_with_run": False})
        layers = layers.fixed({"episode.count": episodes, "episode.log_dir": str(folder)})
        if self.place == "live":
            nodes = deployed_nodes(layers, namespace)
        else:
            nodes = simulated_nodes(layers, self.place, "policy", namespace)
        record["place"] = "arena node" if self.place == "arena" else self.place
        evaluation = Evaluation(settings.period, defines_success=bool(settings.distance.topic))
        with keeping_score(evaluation, episodes, run_dir, record) as add:
            try:
                run_nodes(nodes, self.environment(), lambda: add(log.unread()))
            finally:
                add(log.unread())
        if len(evaluation.episodes) < episodes:  # A signal stopped the policy node.
            raise KeyboardInterrupt
        return evaluation.scores()
