"""A progress bar for a run that another process is writing."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ros_ppo.learning.progress import progress_bar, show_update


@contextmanager
def following(run_dir: Path, total_steps: int) -> Iterator[Callable[[], None]]:
    """Yield a function that brings the bar up to date with `metrics.jsonl`."""
    path, position = run_dir / "metrics.jsonl", 0
    with progress_bar(total_steps, "steps") as bar:

        def watch() -> None:
            nonlocal position
            if not path.exists():
                return
            with path.open("rb") as file:
                file.seek(position)
                complete, newline, _ = file.read().rpartition(b"\n")
            if complete:
                position += len(complete) + len(newline)
                show_update(bar, json.loads(complete.rpartition(b"\n")[2]))

        yield watch
