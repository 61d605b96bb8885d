"""`ros-ppo demo`, `train` and `eval`: the commands that start nodes."""

from __future__ import annotations

import argparse
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ros_ppo.cli.options import add_parameter_options, add_settings_options, given_sources
from ros_ppo.cli.processes import run_nodes
from ros_ppo.deployment import SIMULATOR_FILES, NodePlan, Sources, robot_nodes, simulated_nodes
from ros_ppo.isolation import how_to_join, simulation_environment

_EVAL_SEED_OFFSET = 1000  # So that the episodes scored are not the first ones trained on.


def add_commands(subparsers: Any) -> None:
    demo = subparsers.add_parser("demo", help="train in a simulator, on this host alone")
    add_settings_options(demo)
    demo.add_argument("--sims", type=_count, default=1, metavar="N", help="simulators to run")
    demo.add_argument("--episodes", type=int, default=50, metavar="N", help="to score at the end")
    demo.set_defaults(run=_demo)

    train = subparsers.add_parser("train", help="train on a robot or simulator that is running")
    add_settings_options(train)
    train.add_argument("--only", choices=("collector", "learner"), help="start just this side")
    train.set_defaults(run=_train)

    score = subparsers.add_parser("eval", help="score a checkpoint, acting greedily")
    score.add_argument("run", metavar="RUN_DIR")
    score.add_argument("--checkpoint", default="latest", help="latest, best, or a saved one's name")
    score.add_argument("--episodes", type=_count, default=100, metavar="N")
    score.add_argument("--live", action="store_true", help="drive the robot that is running")
    add_parameter_options(score)
    score.set_defaults(run=_eval)

    for parser in (demo, score):
        parser.add_argument("--sim", choices=tuple(SIMULATOR_FILES), default="arena")
        parser.add_argument("--domain-id", type=int, help="the simulation's ROS domain")
    for parser in (train, score):
        parser.add_argument("--namespace", default="", help="the robot's namespace")


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _demo(args: argparse.Namespace) -> int:
    from ros_ppo.runs.directory import read_summary, write_summary

    sources = given_sources(args).over(SIMULATOR_FILES[args.sim]).simulated(args.sim).for_training()
    nodes = simulated_nodes(sources, args.sim, "collector", copies=args.sims)
    environment = simulation_environment(args.domain_id)
    print(how_to_join(environment), flush=True)
    with _learning(sources.node("learner"), nodes, environment) as run_dir:
        if args.episodes > 0:
            seed = sources.node("learner").settings.seed + _EVAL_SEED_OFFSET
            sources = replace(sources, overrides={**sources.overrides, "seed": seed})
            scores = _score(run_dir, "latest", args.episodes, sources, args.sim, environment)
            write_summary(run_dir, {**read_summary(run_dir), **scores})
    return 0


def _train(args: argparse.Namespace) -> int:
    sources = given_sources(args).for_training(args.namespace)
    nodes = [] if args.only == "learner" else robot_nodes(sources, "collector", args.namespace)
    if args.only == "collector":
        run_nodes(nodes)
        return 0
    with _learning(sources.node("learner", args.namespace), nodes, os.environ):
        return 0


def _eval(args: argparse.Namespace) -> int:
    from ros_ppo.runs.checkpoints import Checkpoints

    run_dir = Path(args.run).expanduser()
    trained = Checkpoints(run_dir).load(args.checkpoint).record["settings"]
    given = given_sources(args)
    changes = {"seed": trained["seed"] + _EVAL_SEED_OFFSET, **given.overrides}
    if args.live:  # How a simulator was driven in training must not reach a robot.
        changes = {"control.mode": "realtime", "guard.enabled": True, **changes}
    sources = Sources([run_dir / "params.yaml", *given.files], changes)
    environment: Mapping[str, str] = os.environ
    if not args.live:
        environment = simulation_environment(args.domain_id)
        print(how_to_join(environment), flush=True)
    simulator = None if args.live else args.sim
    _score(run_dir, args.checkpoint, args.episodes, sources, simulator, environment, args.namespace)
    return 0


@contextmanager
def _learning(
    learner: NodePlan, nodes: list[NodePlan], environment: Mapping[str, str]
) -> Iterator[Path]:
    """Train, with a progress bar. However that and the body end, say where the run is."""
    from ros_ppo.cli.progress import following
    from ros_ppo.runs.directory import choose_run_dir

    run_dir = choose_run_dir(learner.settings.run_dir)
    settings = learner.settings.model_copy(update={"run_dir": str(run_dir)})
    try:
        with following(run_dir, settings.total_steps) as watch:
            run_nodes([replace(learner, settings=settings), *nodes], environment, watch)
        yield run_dir
    finally:
        if (run_dir / "checkpoints").is_dir():
            print(f"The run is in {run_dir}")


def _score(
    run_dir: Path,
    checkpoint: str,
    episodes: int,
    sources: Sources,
    simulator: str | None,
    environment: Mapping[str, str],
    namespace: str = "",
) -> dict[str, float]:
    """Run the exported policy in the `policy` node, so that the score is that of what ships."""
    from ros_ppo.runs.export import export
    from ros_ppo.runs.scores import describe_evaluation

    with tempfile.TemporaryDirectory(prefix="ros_ppo-") as folder:
        model, results = Path(folder, "policy.onnx"), Path(folder, "scores.json")
        export(run_dir, model, checkpoint)
        changes = {
            "model": str(model),
            "episode.count": episodes,
            "episode.results_file": str(results),
            "exit_with_run": False,
        }
        sources = replace(sources, overrides={**sources.overrides, **changes})
        if simulator:
            run_nodes(simulated_nodes(sources, simulator, "policy", namespace), environment)
        else:
            run_nodes(robot_nodes(sources, "policy", namespace), environment)
        if not results.exists():  # The policy node was told to stop.
            raise KeyboardInterrupt
        scores: dict[str, float] = json.loads(results.read_bytes())
    print(describe_evaluation(scores))
    return scores
