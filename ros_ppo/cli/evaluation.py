"""`ros-ppo eval`, and the score at the end of `demo`."""

from __future__ import annotations

import argparse
import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ros_ppo.cli.options import add_parameter_options, episode_count, given_sources
from ros_ppo.cli.processes import interrupt_on_signals, run_nodes
from ros_ppo.deployment import SIMULATOR_FILES, Sources, robot_nodes, simulated_nodes
from ros_ppo.errors import RosPpoError
from ros_ppo.isolation import how_to_join, simulation_environment

_log = logging.getLogger(__name__)
BATCHED_EPISODES, NODE_EPISODES = 1000, 100
_SEED_OFFSET = 1000  # So that the episodes scored are not the first ones trained on.


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("eval", help="score a policy, acting greedily")
    parser.add_argument("policy", nargs="?", metavar="RUN_DIR", help="or an ONNX file")
    parser.add_argument("--model", metavar="FILE", help="an ONNX file, in place of a run")
    parser.add_argument("--checkpoint", help="best, latest, or a saved one's name")
    parser.add_argument(
        "--episodes",
        type=episode_count,
        metavar="N",
        help=f"default: {BATCHED_EPISODES} in the batched arena, else {NODE_EPISODES}",
    )
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--sim", choices=tuple(SIMULATOR_FILES), default="arena")
    place.add_argument("--live", action="store_true", help="drive the robot that is running")
    parser.add_argument("--nodes", action="store_true", help="run the arena as a node, over ROS")
    parser.add_argument("--domain-id", type=int, help="the simulation's ROS domain; sets --nodes")
    parser.add_argument("--namespace", default="", help="the robot's namespace")
    add_parameter_options(parser)
    parser.set_defaults(run=_eval)


def _eval(args: argparse.Namespace) -> int:
    if args.episodes == 0:
        raise RosPpoError("--episodes must be at least 1")
    given, named = given_sources(args), Path(args.policy or "").expanduser()
    if args.live and args.domain_id is not None:
        raise RosPpoError("--live drives the robot in ROS_DOMAIN_ID: set that, not --domain-id")
    if args.policy and "model" in given.overrides:
        raise RosPpoError("give either a run directory or a model, not both")
    if not named.exists():
        raise RosPpoError(f"there is no run directory or ONNX file {named}")
    run_dir, sources = None, given
    if args.policy and not named.is_file():
        run_dir, sources = named, replace(given, files=[named / "params.yaml", *given.files])
    elif args.checkpoint or not (args.policy or given.given().get("model")):
        raise RosPpoError("give a run directory, or an ONNX file and no --checkpoint")
    elif not (given.files or args.live):
        sources = given.over(SIMULATOR_FILES[args.sim])
    changes: dict[str, Any] = {"model": str(named)} if named.is_file() else {}
    if args.live:  # How a simulator was driven in training must not reach a robot.
        changes |= {"control.mode": "realtime", "guard.enabled": True}
    sources = replace(sources, overrides={**changes, **sources.overrides})

    def environment() -> Mapping[str, str]:
        if args.live:
            return os.environ
        simulation = simulation_environment(args.domain_id)
        print(how_to_join(simulation), flush=True)
        return simulation

    place = "live" if args.live else args.sim
    scoring = Scoring(sources, place, environment, args.episodes, args.namespace)
    changed = [*map(str, given.files), *args.assignments]
    nodes = args.nodes or args.domain_id is not None
    scoring.score(run_dir, args.checkpoint, {"changed": changed}, nodes=nodes)
    return 0


@dataclass
class Scoring:
    """Scores the exported policy, so that the score is that of what ships."""

    sources: Sources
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
        """Score a run's checkpoint, or else the sources' `model`."""
        from ros_ppo.runs.export import export

        record = dict(about or {})
        with tempfile.TemporaryDirectory(prefix="ros_ppo-") as folder, interrupt_on_signals():
            if run_dir:
                record |= export(run_dir, Path(folder, "policy.onnx"), checkpoint)
                self._change(model=str(Path(folder, "policy.onnx")))
                print("Scoring the {checkpoint} checkpoint, of step {step}".format(**record))
            batched = self.place == "arena" and not nodes
            scores = self._in_batched_arena(run_dir, record) if batched else None
            return scores or self._with_nodes(run_dir, record, Path(folder, "episodes"))

    def _in_batched_arena(self, run_dir: Path | None, record: dict[str, Any]) -> dict | None:
        from ros_ppo.acting.deployed import DeployedPolicy, load_policy
        from ros_ppo.learning.evaluation import arena_for, evaluate_in_arena
        from ros_ppo.runs.evaluations import SCORE_SEED
        from ros_ppo.sim.arena.observations import NotInArenaError

        actor, settings = load_policy(self.sources.node("policy", self.namespace).settings)
        episodes = self.episodes or BATCHED_EPISODES
        try:
            task = arena_for(settings, episodes, SCORE_SEED)
        except NotInArenaError as error:
            _log.info("%s: running it over ROS, where other nodes can add to it", error)
            return None
        DeployedPolicy(actor, settings).missing(task.spec)
        return evaluate_in_arena(actor, task, episodes, run_dir, record)

    def _with_nodes(self, run_dir: Path | None, record: dict[str, Any], folder: Path) -> dict:
        from ros_ppo.learning.scorekeeping import keeping_score
        from ros_ppo.runs.episode_log import EpisodeLog
        from ros_ppo.runs.evaluations import Evaluation

        settings = self.sources.node("policy", self.namespace).settings
        episodes, log = self.episodes or NODE_EPISODES, EpisodeLog(folder)
        self._change(seed=settings.seed + _SEED_OFFSET, exit_with_run=False)
        self._change(**{"episode.count": episodes, "episode.log_dir": str(folder)})
        if self.place == "live":
            nodes = robot_nodes(self.sources, "policy", self.namespace)
        else:
            nodes = simulated_nodes(self.sources, self.place, "policy", self.namespace)
        place = "arena node" if self.place == "arena" else self.place
        evaluation = Evaluation(
            place, settings.period, defines_success=bool(settings.distance.topic)
        )
        with keeping_score(evaluation, episodes, run_dir, record) as add:
            try:
                run_nodes(nodes, self.environment(), lambda: add(log.unread()))
            finally:
                add(log.unread())
        if len(evaluation.episodes) < episodes:  # The policy node was told to stop.
            raise KeyboardInterrupt
        return evaluation.scores()

    def _change(self, **changes: Any) -> None:
        self.sources = replace(self.sources, overrides={**self.sources.overrides, **changes})
