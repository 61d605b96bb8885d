"""`ros-ppo demo` and `train`: the commands that train with nodes."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ros_ppo.cli.evaluation import Scoring
from ros_ppo.cli.options import add_settings_options, episode_count, given_layers, print_settings
from ros_ppo.cli.processes import run_nodes
from ros_ppo.deployment import SIMULATOR_PRESETS, NodePlan, demo_layers, demo_nodes, training_nodes
from ros_ppo.isolation import how_to_join, simulation_environment


def add_commands(subparsers: Any) -> None:
    demo = subparsers.add_parser("demo", help="train in a simulator, isolated on this host")
    add_settings_options(demo)
    demo.add_argument("--sims", type=_count, default=1, metavar="N", help="simulators to run")
    demo.add_argument("--episodes", type=episode_count, metavar="N", help="for the final score")
    demo.add_argument("--sim", choices=tuple(SIMULATOR_PRESETS), default="arena")
    demo.add_argument("--domain-id", type=int, help="the simulation's ROS domain")
    demo.set_defaults(run=_demo)

    train = subparsers.add_parser("train", help="train on a robot or simulator that is running")
    add_settings_options(train)
    train.add_argument("--only", choices=("collector", "learner"), help="start just this side")
    train.add_argument("--namespace", default="", help="the robot's namespace")
    train.set_defaults(run=_train)


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _demo(args: argparse.Namespace) -> int:
    from ros_ppo.runs.directory import read_summary, write_summary

    layers = demo_layers(given_layers(args), args.sim)
    nodes = demo_nodes(layers, args.sim, copies=args.sims)
    if args.print_settings:
        return print_settings(nodes[0], trains=True)
    environment = simulation_environment(args.domain_id)
    print(how_to_join(environment), flush=True)
    with _learning(nodes, environment) as run_dir:
        if args.episodes != 0:
            scores = Scoring(layers, args.sim, lambda: environment, args.episodes).score(run_dir)
            write_summary(run_dir, {**read_summary(run_dir), **scores})
    return 0


def _train(args: argparse.Namespace) -> int:
    nodes = training_nodes(given_layers(args), args.namespace, args.only)
    if args.print_settings:
        return print_settings(nodes[0], trains=args.only != "collector")
    if args.only == "collector":
        run_nodes(nodes)
        return 0
    with _learning(nodes, os.environ):
        return 0


@contextmanager
def _learning(plans: list[NodePlan], environment: Mapping[str, str]) -> Iterator[Path]:
    """Train, with a progress bar. Print where the run is, also after an error."""
    from ros_ppo.cli.progress import following
    from ros_ppo.runs.directory import choose_run_dir

    learner, *nodes = plans
    run_dir = choose_run_dir(learner.settings.run_dir)
    settings = learner.settings.model_copy(update={"run_dir": str(run_dir)})
    try:
        with following(run_dir, settings.total_steps) as watch:
            run_nodes([replace(learner, settings=settings), *nodes], environment, watch)
        yield run_dir
    finally:
        if (run_dir / "checkpoints").is_dir():
            print(f"The run is in {run_dir}")
