"""One self-contained HTML page about a run, or about several side by side."""

from __future__ import annotations

import base64
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import jinja2

from ros_ppo.errors import RosPpoError
from ros_ppo.runs.directory import Row, read_json, read_rows, read_summary
from ros_ppo.runs.evaluations import stored_evaluations
from ros_ppo.runs.files import output_path, write_atomically
from ros_ppo.runs.report_charts import COLORS, draw_charts
from ros_ppo.runs.scores import CONTACTS, RECENT_EPISODES, describe_evaluation
from ros_ppo.runs.trips import LEGEND, trip_picture
from ros_ppo.settings import Settings
from ros_ppo.settings.files import read_parameters
from ros_ppo.settings.parameters import MARKERS


@dataclass
class _Evaluation:
    folder: Path
    scores: Row

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.scores["time"]))

    @property
    def failures(self) -> list[tuple[str, str]]:
        """The ending and the clip of each failed episode."""
        return [
            (_caption(clip), _data_address("image/gif", clip.read_bytes()))
            for clip in sorted(self.folder.glob("*.gif"))
        ]

    @property
    def contacts(self) -> str:
        return CONTACTS.format(**self.scores) if "eval_both_moved" in self.scores else ""

    @property
    def picture(self) -> str:
        drawing = read_json(self.folder / "trips.json")
        svg = trip_picture(drawing["trips"], drawing["walls"]) if drawing else ""
        return svg and _data_address("image/svg+xml", svg.encode())


@dataclass
class _Run:
    name: str
    color: str
    metrics: list[Row]
    events: list[Row]
    summary: Row
    parameters: dict[str, Any]
    clips: dict[str, str]
    evaluations: list[_Evaluation]

    @classmethod
    def read(cls, path: Path, name: str, color: str) -> _Run:
        parameters = path / "params.yaml"
        if not (parameters.exists() or (path / "metrics.jsonl").exists()):
            raise RosPpoError(f"{path} holds no metrics.jsonl: is it a run directory?")
        clips = {when: path / "clips" / f"{when}.gif" for when in ("early", "late")}
        return cls(
            name=name,
            color=color,
            metrics=read_rows(path / "metrics.jsonl"),
            events=read_rows(path / "events.jsonl"),
            summary=read_summary(path),
            evaluations=[_Evaluation(*each) for each in stored_evaluations(path)],
            parameters=read_parameters(parameters) if parameters.exists() else {},
            clips={
                when: _data_address("image/gif", clip.read_bytes())
                for when, clip in clips.items()
                if clip.exists()
            },
        )

    @property
    def last(self) -> Row:
        return self.metrics[-1] if self.metrics else {}

    @property
    def recent_episodes(self) -> int:
        return int(min(self.last.get("episodes", 0), RECENT_EPISODES))

    @property
    def duration(self) -> timedelta:
        return timedelta(seconds=round(self.last.get("wall_time", 0)))

    @property
    def state(self) -> str:
        if not self.metrics:
            return "no update yet"
        if not self._summary_is_current:
            return "in progress, or killed"
        return "finished" if self.summary.get("finished") else "stopped early"

    @property
    def evaluation(self) -> str:
        """The newest score on the task that the run trains on."""
        if own := [each.scores for each in self.evaluations if self._is_own_task(each.scores)]:
            return f"{describe_evaluation(own[-1])} ({own[-1]['place']}, step {own[-1]['step']:,})"
        evaluated = self._summary_is_current and "eval_episodes" in self.summary
        return describe_evaluation(self.summary) if evaluated else ""

    def _is_own_task(self, scores: Row) -> bool:
        """Whether it was scored where the run trains, with the run's present settings."""
        changes = [event.get("time", 0) for event in self.events if event["kind"] == "change"]
        if scores.get("changed") or scores["time"] < max(changes, default=0):
            return False
        # Only `ros-ppo eval` writes `changed`. The other scores are from the end of training.
        places = {each.scores["place"] for each in self.evaluations if "changed" not in each.scores}
        if self.parameters.get("evaluation.arena"):
            places |= {"arena", "arena node"}
        return scores["place"] in (places or {"gazebo", "live"})

    @property
    def _summary_is_current(self) -> bool:
        # A resumed run still has the summary of its last stop.
        return self.summary.get("step") == self.last.get("step")


def write_report(run_dirs: Sequence[str | Path], output: str | Path | None = None) -> Path:
    """Write the page, by default as `report.html` in the first run, and return its path."""
    paths = list(dict.fromkeys(Path(each).expanduser().resolve() for each in run_dirs))
    common = os.path.commonpath([path.parent for path in paths])
    runs = [
        _Run.read(path, os.path.relpath(path, common), COLORS[index % len(COLORS)])
        for index, path in enumerate(paths)
    ]
    sections = {
        section: [(title, _data_address("image/svg+xml", image)) for title, image in charts]
        for section, charts in draw_charts([(run.color, run.metrics) for run in runs]).items()
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("report.html").render(
        runs=runs, sections=sections, legend=LEGEND, **_settings_tables(runs)
    )
    target = Path(output).expanduser() if output else paths[0] / "report.html"
    write_atomically(output_path(target, "report"), page.encode(errors="replace"))
    return target


def _settings_tables(runs: list[_Run]) -> dict[str, dict[str, list[str]]]:
    names = dict.fromkeys(name for run in runs for name in run.parameters if name not in MARKERS)
    every = {name: [_shown(run.parameters.get(name)) for run in runs] for name in names}
    defaults = {"use_sim_time": False, **Settings().flat()}
    compared = every
    if len(runs) == 1:
        compared = {name: [*values, _shown(defaults.get(name))] for name, values in every.items()}
    notable = {name: values for name, values in compared.items() if len(set(values)) > 1}
    return {"every_setting": every, "notable_settings": notable}


def _shown(value: Any) -> str:
    # A parameter file has "" for an empty list.
    return "" if value in (None, "", []) else json.dumps(value, ensure_ascii=False, default=str)


def _caption(clip: Path) -> str:
    return clip.stem.partition("-")[2].replace("-", ": ", 1).replace("-", " ")


def _data_address(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
