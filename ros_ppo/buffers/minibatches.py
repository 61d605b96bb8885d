"""Draws minibatches from a rollout: shuffled steps, chunks or whole sequences."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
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

    Padding and inactive steps hold zeros. `valid` marks the steps that count in a loss.
    `starts` marks the steps before which memory is cleared.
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
    if sizes := [len(part) for part in parts if len(part)]:
        rows = first_rows[chunks[order]] + np.arange(length)[:, None]
        yield from _gather(rollout, rows, streams[order], sizes, device)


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
    """Return the whole rollout as one batch, with its streams in order. Do not modify it."""
    import torch

    rows, streams = rollout.stored.shape
    # With no padding to set to zero, the observations need no copy.
    shared = rollout.observations if rollout.active.all() else {}
    copied = replace(rollout, observations={}) if shared else rollout
    batch = next(_gather(copied, np.arange(rows)[:, None], np.arange(streams), [streams], device))
    batch.observations |= {key: torch.from_numpy(each).to(device) for key, each in shared.items()}
    return batch


def _gather(
    rollout: Rollout, rows: Array, streams: Array, sizes: list[int], device: str | torch.device
) -> Iterator[Minibatch]:
    """Yield the steps at `rows[time, sequence]` of `streams[sequence]`, `sizes` sequences each."""
    import torch

    steps, width = rollout.stored.shape
    inside = rows < steps
    index = np.where(inside, rows, 0) * width + streams
    absent = ~(inside & rollout.active.take(index))
    any_absent = absent.any()

    def flat(array: Array) -> Array:  # `take` is quicker than indexing by two arrays.
        return array.reshape(steps * width, *array.shape[2:])

    def take(array: Array, part: slice, fill: bool = False) -> torch.Tensor:
        taken = array.take(index[:, part], 0)
        if any_absent:
            taken[absent[:, part]] = fill
        return torch.from_numpy(taken).to(device)

    def split(array: Array, fill: bool = False) -> tuple[torch.Tensor, ...]:
        return take(flat(array), slice(None), fill).split(sizes, 1)

    # Columns are small, and are taken for all minibatches at once. Images would fill the memory.
    columns = {key: split(array, key == "action_mask") for key, array in rollout.columns.items()}
    observations = {key: flat(array) for key, array in rollout.observations.items()}
    valid, starts = split(rollout.valid), split(rollout.starts)
    for number, bounds in enumerate(pairwise(accumulate(sizes, initial=0))):
        yield Minibatch(
            observations={key: take(array, slice(*bounds)) for key, array in observations.items()},
            columns={key: parts[number] for key, parts in columns.items()},
            valid=valid[number],
            starts=starts[number],
        )
