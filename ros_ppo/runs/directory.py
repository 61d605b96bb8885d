"""A run directory: its lock, settings, metrics and events."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import json
import logging
import os
import re
import time
from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.files import write_atomically, writing
from ros_ppo.settings import Settings
from ros_ppo.settings.files import parameter_file_text
from ros_ppo.settings.stored import is_stored

FORMAT = 1
Row = dict[str, Any]
_LOGS = ("metrics.jsonl", "events.jsonl")
_WRITTEN = (
    "params.yaml",
    "summary.json",
    *_LOGS,
    "replay/[0-9]*.zip",
    "clips/early.gif",
    "clips/late.gif",
)
_WRITTEN_LINE = re.compile(r'    (\S+): (?:".*"|\[.*\]|\S+)')
_log = logging.getLogger(__name__)


def choose_run_dir(setting: str) -> Path:
    """Return the folder that `run_dir` names, or make a new one under `runs/`."""
    if setting:
        path = Path(setting).expanduser().resolve()
        with writing(path):
            _check_no_file_is_replaced(path)
        return path
    stem = time.strftime("%Y%m%d-%H%M%S")
    for suffix in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
        path = Path("runs", stem + suffix).resolve()
        with writing(path):
            path.parent.mkdir(exist_ok=True)
            with contextlib.suppress(FileExistsError):
                path.mkdir()
                break
    return path


def _check_no_file_is_replaced(path: Path) -> None:
    """Refuse a folder that has files which a run would overwrite, but no checkpoint."""
    taken = [each for pattern in _WRITTEN for each in sorted(path.glob(pattern))]
    if taken and not Checkpoints(path).newest_intact():
        raise RosPpoError(
            f"{path} has no checkpoint to resume from, and a new run would write over its "
            f"{taken[0].relative_to(path)}: choose another run_dir, such as {path / 'run'}"
        )


def _is_edited(text: str) -> bool:
    """Return whether a `params.yaml` has more than values, such as comments or sections."""
    lines = [_WRITTEN_LINE.fullmatch(line) for line in text.splitlines()[2:]]
    return not (all(lines) and is_stored({line[1]: None for line in lines if line}))


def read_rows(path: Path) -> list[Row]:
    """Read a JSON-lines file. A last line that is still being written is left out."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [json.loads(line) for line in lines if line.strip()]
    except ValueError as error:
        raise RosPpoError(f"{path} has a damaged line ({error}): delete that line") from None


def read_summary(run_dir: Path) -> Row:
    return read_json(run_dir / "summary.json")


def read_json(path: Path) -> Row:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise RosPpoError(f"{path} is damaged ({error}): delete it") from None


def write_summary(run_dir: Path, summary: Row) -> None:
    text = json.dumps({"format": FORMAT, **summary}, indent=2) + "\n"
    write_atomically(run_dir / "summary.json", text.encode())


class RunDirectory:
    """Write access to a run, which one process has at a time."""

    def __init__(self, setting: str) -> None:
        self.path = choose_run_dir(setting)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = (self.path / ".lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise RosPpoError(
                f"another learner is using {self.path}: stop it, or choose another run_dir"
            ) from None
        self.checkpoints = Checkpoints(self.path)
        self._board: Any = None
        for log in (self.path / name for name in _LOGS):
            if log.exists():  # A crash may have cut the last line short.
                with writing(log):
                    os.truncate(log, log.read_bytes().rfind(b"\n") + 1)

    def read_metrics(self) -> list[Row]:
        return read_rows(self.path / "metrics.jsonl")

    def write_settings(self, settings: Settings, *, use_sim_time: bool = False) -> None:
        # Without `run_dir`, the file repeats the run and does not resume it.
        repeatable = settings.model_copy(update={"run_dir": ""})
        text = parameter_file_text(repeatable, use_sim_time=use_sim_time)
        path = self.path / "params.yaml"
        with writing(path):
            if path.exists() and _is_edited(path.read_bytes().decode(errors="replace")):
                kept = path.rename(self.path / time.strftime("params-%Y%m%d-%H%M%S.yaml"))
                _log.warning("your edited params.yaml is kept as %s", kept)
        write_atomically(path, text.encode())

    def add_event(self, step: int, kind: str, text: str) -> None:
        self._append(
            "events.jsonl", {"time": time.time(), "step": step, "kind": kind, "text": text}
        )

    def add_metrics(self, row: Row) -> None:
        # Imported here, so that reading a run needs no TensorBoard.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.compat.proto.summary_pb2 import Summary
        from tensorboard.summary.writer.record_writer import RecordWriter

        self._append("metrics.jsonl", row)
        values = [
            Summary.Value(tag=tag, simple_value=value)
            for tag, value in row.items()
            if isinstance(value, int | float) and tag not in ("step", "format")
        ]
        event = Event(wall_time=time.time(), step=row["step"], summary=Summary(value=values))
        path = self.path / f"events.out.tfevents.{int(time.time())}.{os.getpid()}"
        with writing(path):
            self._board = self._board or RecordWriter(path.open("ab", buffering=0))
            self._board.write(event.SerializeToString())

    def close(self) -> None:
        if self._board:
            self._board.close()
        self._lock.close()

    def _append(self, name: str, row: Row) -> None:
        with writing(self.path / name), (self.path / name).open("a") as file:
            file.write(json.dumps({"format": FORMAT, **row}, allow_nan=False) + "\n")
