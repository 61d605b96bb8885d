"""Episodes as the `policy` node hands them to `ros-ppo eval`: a file for each, as it ends."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from ros_ppo.experience import Episode
from ros_ppo.runs.files import write_atomically
from ros_ppo.spec import Array

MOST_CLIPS, CLIP_FRAMES = 6, 60


class Played(NamedTuple):
    """An episode, with the last RGB frames of a failure, and the trip if it was in a building."""

    episode: Episode
    frames: Sequence[Array] = ()
    trip: Mapping[str, Any] | None = None


class EpisodeLog:
    """One process writes it, and another reads it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._count, self._clips = folder, 0, 0

    def write(self, played: Played) -> None:
        text = np.frombuffer(played.episode.model_dump_json().encode(), np.uint8)
        self._clips += bool(len(played.frames))
        frames = played.frames if self._clips <= MOST_CLIPS else ()
        tensors = {"episode": text, "frames": np.array(frames, np.uint8)}
        write_atomically(self._next, safetensors.numpy.save(tensors))
        self._count += 1

    def unread(self) -> Iterator[Played]:
        while self._next.exists():
            tensors = safetensors.numpy.load_file(self._next)
            self._count += 1
            episode = Episode.model_validate_json(tensors["episode"].tobytes())
            yield Played(episode, list(tensors["frames"]))

    @property
    def _next(self) -> Path:
        return self._folder / f"episode-{self._count:06d}.safetensors"
