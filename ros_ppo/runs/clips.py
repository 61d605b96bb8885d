"""Saves camera clips of an early and a late episode."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path

from ros_ppo.buffers import Rollout
from ros_ppo.runs.files import write_atomically
from ros_ppo.spec import Array, Spec

_MIN_FRAMES, _MAX_FRAMES = 10, 150


class Clips:
    """Follows one collector's first stream, and writes `clips/early.gif` and `clips/late.gif`."""

    def __init__(self, run_dir: Path, spec: Spec, period: float) -> None:
        self._folder, self._period = run_dir / "clips", period
        self._camera, self._spec = spec.first_camera, spec
        self._source: str | None = None
        self._frames: list[Array] = []
        self._finished: list[Array] = []

    def watch(self, rollouts: list[tuple[str, Rollout]]) -> None:
        if self._camera is None:
            return
        if self._source not in dict(rollouts):
            self._source, self._frames = rollouts[0][0], []
        for rollout in (rollout for source, rollout in rollouts if source == self._source):
            images = rollout.observations[self._camera][:, 0]
            for image, end, active in zip(
                images, rollout.ends[:, 0], rollout.active[:, 0], strict=True
            ):
                if active and len(self._frames) < _MAX_FRAMES:
                    self._frames.append(image)
                if end:
                    if len(self._frames) >= min(_MIN_FRAMES, len(self._finished)):
                        self._finished = self._frames
                    self._frames = []
        if not (self._folder / "early.gif").exists():
            self.save("early")

    def save(self, name: str = "late") -> None:
        if self._camera is None or not self._finished:
            return
        spec = self._spec.observations[self._camera]
        clip = to_gif([spec.viewable(frame) for frame in self._finished], self._period)
        write_atomically(self._folder / f"{name}.gif", clip)


def to_gif(frames: Sequence[Array], period: float) -> bytes:
    from PIL import Image  # Imported here, because the policy node runs without Pillow.

    first, *rest = (Image.fromarray(f).quantize(method=Image.Quantize.FASTOCTREE) for f in frames)
    file, duration = io.BytesIO(), max(1000 * period, 20)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return file.getvalue()
