"""Draws minibatches from a rollout: shuffled steps, chunks or whole sequences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ros_ppo.buffers.rollout import Rollout
from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array

if TYPE_CHECKING:
    import torch

Sampling = Literal["steps", "chunks", "sequences"]
_CRITIC_COLUMNS = ("value", "return", "critic_memory")


@dataclass
class Minibatch:
    """Tensors of shape `[time, sequence, ...]`. With shuffled steps, time has length 1.

    Padding and inactive steps hold zeros. `valid` marks the steps that may enter a loss, and
    `starts` those before which memory is cleared.
    """

    observations: dict[str, torch.Tensor]
    columns: dict[str, torch.Tensor]
    valid: torch.Tensor
    starts: torch.Tensor


def minibatches(
    rollout: Rollout,
    *,
    size: int | None = None,
    count: int | None = None,
    sampling: Sampling = "steps",
    chunk_length: int = 16,
    device: str | torch.device = "cpu",
    rng: np.random.Generator | None = None,
) -> Iterator[Minibatch]:
    """Yield one epoch, which has each valid step exactly once.

    Give either the `count` of minibatches or their `size` in steps, which is rounded down to whole
    chunks or sequences. The last minibatch may be smaller.
    """
    wanted = size if count is None else count
    if wanted is None or (size is None) == (count is None) or min(wanted, chunk_length) < 1:
        raise RosPpoError("give either size or count, and a chunk_length, of at least 1")
    valid = rollout.valid
    length = {"steps": 1, "chunks": chunk_length, "sequences": len(valid)}[sampling]
    first_rows = np.arange(0, len(valid), length)
    chunks, streams = np.nonzero(np.logical_or.reduceat(valid, first_rows))
    order = np.random.default_rng(rng).permutation(len(chunks))
    if count is None:
        per_batch = max(wanted // length, 1)
        parts = np.split(order, range(per_batch, len(order), per_batch))
    else:
        parts = np.array_split(order, count)
    gather = _Gatherer(rollout, device)
    for part in parts:
        if len(part):
            yield gather(first_rows[chunks[part]] + np.arange(length)[:, None], streams[part])


def critic_minibatches(
    rollout: Rollout,
    transform: Callable[[dict[str, torch.Tensor]], dict[str, torch.Tensor]] | None = None,
    **options: Any,
) -> Iterator[Minibatch]:
    """Like `minibatches`, with only what a critic needs, and `transform` on the observations."""
    kept = ("reward", "terminated", "truncated", "active", "takeover", *_CRITIC_COLUMNS)
    columns = {key: array for key, array in rollout.columns.items() if key in kept}
    for batch in minibatches(replace(rollout, columns=columns), **options):
        yield replace(batch, observations=transform(batch.observations)) if transform else batch


def in_order(rollout: Rollout, device: str | torch.device = "cpu") -> Minibatch:
    """Return the whole rollout as one batch, with its streams in their places."""
    rows, streams = rollout.stored.shape
    return _Gatherer(rollout, device)(np.arange(rows)[:, None], np.arange(streams))


class _Gatherer:
    def __init__(self, rollout: Rollout, device: str | torch.device) -> None:
        def flat(array: Array) -> Array:  # `take` is quicker than indexing by two arrays.
            return array.reshape(self._rows * self._streams, *array.shape[2:])

        self._device, (self._rows, self._streams) = device, rollout.stored.shape
        self._observations = {key: flat(array) for key, array in rollout.observations.items()}
        self._columns = {key: flat(array) for key, array in rollout.columns.items()}
        self._active, self._valid = flat(rollout.active), flat(rollout.valid)
        self._starts = flat(rollout.starts)

    def __call__(self, rows: Array, streams: Array) -> Minibatch:
        import torch

        inside = rows < self._rows
        index = np.where(inside, rows, 0) * self._streams + streams
        absent = ~(inside & self._active[index])
        any_absent, device = absent.any(), torch.device(self._device)
        on_cpu = device.type == "cpu"

        def take(array: Array, fill: bool = False) -> torch.Tensor:
            taken = array.take(index, 0)
            if any_absent:
                taken[absent] = fill
            return torch.from_numpy(taken) if on_cpu else torch.from_numpy(taken).to(device)

        return Minibatch(
            observations={key: take(array) for key, array in self._observations.items()},
            columns={
                key: take(array, fill=key == "action_mask") for key, array in self._columns.items()
            },
            valid=take(self._valid),
            starts=take(self._starts),
        )
