"""The report's charts: one for each metric, with a line for each run."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from ros_ppo.runs.directory import Row

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")

# A metric goes to the first section whose pattern it matches, so new metrics need no entry here.
_SECTIONS = {
    "Learning": "success_rate|greedy_.*|episode_return|team_return|episode_length",
    "Outcomes": "(collision|guard.*|timeout|interrupted|takeover)_rate|reward/.*",
    "Updates": ".*_loss|entropy|kl|clip_fraction|explained_variance|learning_rate|q|.*_norm",
    "Timing": ".*(second|late|lag|_ms).*",
    "Other figures": ".*",
}
_NOT_DRAWN = ("format", "step", "wall_time", "policy_version", "episodes")
_FIRST = ("greedy_success_rate", "success_rate", "episode_return")
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
}

Curves = Sequence[tuple[str, list[Row]]]


def draw_charts(runs: Curves) -> dict[str, list[tuple[str, bytes]]]:
    """Return the titles and SVG images of each section, given each run's colour and metrics."""
    sections: dict[str, list[tuple[str, bytes]]] = {section: [] for section in _SECTIONS}
    metrics = _metrics_worth_drawing([row for _, rows in runs for row in rows])
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for metric in metrics:
            section = next(key for key, names in _SECTIONS.items() if re.fullmatch(names, metric))
            sections[section].append((_title(metric), _draw(runs, "step", metric)))
        if metrics:
            by_time = (f"{_title(metrics[0])}, by time", _draw(runs, "wall_time", metrics[0]))
            sections["Learning"].append(by_time)
    return {section: charts for section, charts in sections.items() if charts}


def _metrics_worth_drawing(rows: list[Row]) -> list[str]:
    """Leave out metrics that were always 0, and the team's return of a single agent."""
    names = dict.fromkeys([*_FIRST, *(name for row in rows for name in row)])
    if all(row.get("team_return") == row.get("episode_return") for row in rows):
        names.pop("team_return", None)
    return [
        name
        for name in names
        if name not in _NOT_DRAWN and any(_is_number(row.get(name)) and row[name] for row in rows)
    ]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _title(metric: str) -> str:
    return "KL" if metric == "kl" else metric.replace("_", " ").replace("/", ": ").capitalize()


def _draw(runs: Curves, across: str, metric: str) -> bytes:
    figure = Figure(figsize=(3.8, 2.3))
    figure.subplots_adjust(left=0.16, right=0.96, bottom=0.19, top=0.93)
    axes = figure.subplots()
    for color, rows in runs:
        points = [(row[across], row[metric]) for row in rows if _is_number(row.get(metric))]
        if points:
            marker = "o" if len(points) == 1 else ""
            axes.plot(*zip(*points, strict=True), color=color, linewidth=1.3, marker=marker)
    axes.set_xlabel("steps" if across == "step" else "seconds")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if metric.endswith("_rate") and metric != "learning_rate":
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    file = io.BytesIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return file.getvalue()
