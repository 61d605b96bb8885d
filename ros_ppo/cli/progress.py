"""A progress bar for a run that another process is writing."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from ros_ppo.runs.scores import RECENT_EPISODES

_FORMAT = "{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} steps [{elapsed}<{remaining}{postfix}]"


@contextmanager
def following(run_dir: Path, total_steps: int) -> Iterator[Callable[[], None]]:
    """Yield a function that brings the bar up to date with `metrics.jsonl`."""
    path, position = run_dir / "metrics.jsonl", 0
    interval = 0.2 if sys.stderr.isatty() else 5.0
    with tqdm(total=total_steps, bar_format=_FORMAT, mininterval=interval, delay=1) as bar:

        def watch() -> None:
            nonlocal position
            if not path.exists():
                return
            with path.open("rb") as file:
                file.seek(position)
                complete, newline, _ = file.read().rpartition(b"\n")
            if complete:
                position += len(complete) + len(newline)
                row = json.loads(complete.rpartition(b"\n")[2])
                figures = f"{_score(row)}{row['steps_per_second']:.0f} steps/s"
                bar.set_postfix_str(figures, refresh=False)
                bar.update(min(row["step"], total_steps) - bar.n)

        yield watch


def _score(row: dict[str, float]) -> str:
    if not (episodes := min(row["episodes"], RECENT_EPISODES)):
        return ""
    if "success_rate" in row:
        return f"success {row['success_rate']:.0%} of {episodes}, "
    return f"return {row['episode_return']:.1f}, "
