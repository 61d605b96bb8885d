"""Scored episodes and their clips, and the files that pass them from the policy node to `eval`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from ros_ppo.experience import Episode
from ros_ppo.runs.files import write_atomically
from ros_ppo.spec import Array, Spec

MOST_CLIPS, CLIP_FRAMES = 6, 60


class Played(NamedTuple):
    """An episode, with the last RGB frames of a failure, and the trip if it was in a building."""

    episode: Episode
    frames: Sequence[Array] = ()
    trip: Mapping[str, Any] | None = None


class FailureClips:
    """Keeps the latest camera frames, and makes a clip for each of the first failed episodes."""

    def __init__(self, spec: Spec) -> None:
        self.camera = spec.first_camera
        """The observation to `record`, or None if no more frames are needed."""
        self._spec, self._count = spec, 0
        self._frames: deque[Array] = deque(maxlen=CLIP_FRAMES)

    def record(self, images: Array) -> None:
        """Keep one step's `[stream, ...]` images. The caller must not change them afterwards."""
        self._frames.append(images)

    def clip(self, episode: Episode, stream: int = 0) -> list[Array]:
        """Return the RGB frames of an episode that has just ended, if it gets a clip."""
        if not (self.camera and self._frames and episode.length) or episode.ending == "success":
            return []
        to_rgb, self._count = self._spec.observations[self.camera].viewable, self._count + 1
        if self._count == MOST_CLIPS:
            self.camera = None
        return [to_rgb(images[stream]) for images in list(self._frames)[-episode.length :]]


class EpisodeLog:
    """A folder with one file for each episode. One process writes it, and another reads it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0

    def write(self, played: Played) -> None:
        text = np.frombuffer(played.episode.model_dump_json().encode(), np.uint8)
        tensors = {"episode": text, "frames": np.array(played.frames, np.uint8)}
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
