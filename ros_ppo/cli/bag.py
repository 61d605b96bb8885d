"""`ros-ppo import-bag`."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from ros_ppo.cli.options import add_parameter_options, given_sources
from ros_ppo.errors import RosPpoError
from ros_ppo.runs.files import output_path


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser("import-bag", help="turn recorded driving into demonstrations")
    parser.add_argument("bags", nargs="+", type=Path, metavar="BAG", help="MCAP or sqlite3")
    parser.add_argument(
        "--output", type=Path, required=True, metavar="FILE", help="for demonstrations.path"
    )
    add_parameter_options(parser)
    parser.add_argument("--namespace", default="", help="the robot's namespace in the recording")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from ros_ppo.recordings.bag_reader import read_bag, resolve
    from ros_ppo.recordings.transcriber import Transcriber
    from ros_ppo.runs.segment_files import Sourced, write_segments

    settings = given_sources(args).node("collector", args.namespace).settings
    output = output_path(args.output, "recording")
    commands = resolve(settings.action.topic, args.namespace)
    segments: list[Sourced] = []
    spec = None
    for number, bag in enumerate(args.bags):
        transcriber = Transcriber(settings)
        topics = {resolve(topic, args.namespace): topic for topic in transcriber.feeds}
        for topic, message, seconds in read_bag(bag.expanduser(), {commands, *topics}):
            if topic in topics:
                transcriber.on_message(topics[topic], message, seconds)
            if topic == commands:
                transcriber.on_command(message, seconds)
        kept = transcriber.finish()
        endings = Counter(each.ending for segment in kept for each in segment.episodes)
        print(f"{bag}: kept {sum(each.steps for each in kept)} steps in {len(kept)} episodes")
        for ending, count in endings.most_common():
            print(f"  {count} ended as {ending}")
        if transcriber.clipped:
            print(f"  {transcriber.clipped} commands were changed to the nearest allowed action")
        for reason, count in transcriber.skipped.most_common():
            print(f"  skipped {count}: {reason}")
        if spec and transcriber.spec and (differences := spec.differences(transcriber.spec)):
            raise RosPpoError(f"{bag} differs from the bags before it: {'; '.join(differences)}")
        spec = spec or transcriber.spec
        segments += [(f"bag {number}", segment) for segment in kept]
    if spec is None or not segments:
        raise RosPpoError("no step could be kept: check control.mode and action.topic")
    write_segments(output, spec, segments)
    print(f"Wrote {args.output}. Train with demonstrations.path set to it.")
    return 0
