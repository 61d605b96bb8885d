"""The progress bar of training and of evaluation."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from ros_ppo.runs.scores import RECENT_EPISODES

_FORMAT = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {unit} [{elapsed}<{remaining}{postfix}]"


def progress_bar(total: int, unit: str, initial: int = 0) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 5.0
    return tqdm(
        total=total, initial=initial, unit=unit, bar_format=_FORMAT, mininterval=interval, delay=1
    )


def show_update(bar: tqdm, metrics: Mapping[str, Any]) -> None:
    bar.set_postfix_str(
        f"{_score(metrics)}{metrics['steps_per_second']:.0f} steps/s", refresh=False
    )
    bar.update(min(metrics["step"], bar.total) - bar.n)


def _score(row: Mapping[str, Any]) -> str:
    if not (episodes := min(row["episodes"], RECENT_EPISODES)):
        return ""
    if "success_rate" in row:
        return f"exploring, success {row['success_rate']:.0%} of {episodes}, "
    return f"exploring, return {row['episode_return']:.1f}, "
