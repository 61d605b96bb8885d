"""An off-policy run's segments on disk, from which a restart refills the replay buffer."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

from ros_ppo.errors import RosPpoError
from ros_ppo.runs.segment_files import read_segments, write_segments
from ros_ppo.spec import Spec
from ros_ppo.wire.messages import Sourced

_log = logging.getLogger(__name__)


class Journal:
    """A file is named after its last step, and is deleted `capacity` steps later."""

    def __init__(self, folder: Path, spec: Spec, capacity: int) -> None:
        self._folder, self._spec, self._capacity = folder, spec, capacity

    def read(self) -> Iterator[Sourced]:
        for path in self._files():
            try:
                yield from read_segments(path, self._spec)
            except RosPpoError as error:
                _log.warning("%s: continuing without those steps", error)

    def write(self, segments: list[Sourced], step: int) -> None:
        end = step + sum(segment.steps for _, segment in segments)
        write_segments(self._folder / f"{end:012d}.zip", self._spec, segments)
        for path in self._files():
            if int(path.stem) < end - self._capacity:
                path.unlink()

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]" * 12 + ".zip"))
