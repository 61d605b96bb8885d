"""`report`, `export` and `parameters`: the commands that start no nodes and train nothing."""

from __future__ import annotations

import argparse
from typing import Any


def add_commands(subparsers: Any) -> None:
    report = subparsers.add_parser("report", help="write a run's report, or compare several runs")
    report.add_argument("run_dirs", nargs="+", metavar="RUN_DIR")
    report.add_argument("--output", metavar="FILE", help="default: report.html in the first run")
    report.set_defaults(run=_report)

    export = subparsers.add_parser("export", help="write a run's policy as one ONNX file")
    export.add_argument("run_dir", metavar="RUN_DIR")
    export.add_argument("--output", metavar="FILE", help="default: policy.onnx in the run")
    export.add_argument("--checkpoint", help="best, latest, or a saved one's name")
    export.set_defaults(run=_export)

    parameters = subparsers.add_parser("parameters", help="print the parameter reference")
    parameters.set_defaults(run=_parameters)


def _report(args: argparse.Namespace) -> int:
    from ros_ppo.runs.report import write_report

    print(f"Wrote {write_report(args.run_dirs, args.output)}")
    return 0


def _export(args: argparse.Namespace) -> int:
    from ros_ppo.runs.export import export

    output = args.output or f"{args.run_dir.rstrip('/')}/policy.onnx"
    source = export(args.run_dir, output, args.checkpoint)
    print(f"Wrote {output}, from the {source['checkpoint']} checkpoint, of step {source['step']}")
    return 0


def _parameters(_: argparse.Namespace) -> int:
    from ros_ppo.settings.reference import reference_page

    print(reference_page(), end="")
    return 0
