"""The rollout buffer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array, Arrays, Spec

Layout = dict[str, tuple[tuple[int, ...], str]]
# Optional columns that default to true. The others default to zero.
_DEFAULT_TRUE = ("active", "action_mask")


@dataclass
class Rollout:
    """Stored steps, `[time, stream, ...]`. Stream `s` is padding from `lengths[s]` on.

    The observation after a step is the next row's, except where an episode or the stream ends.
    Those are in `final_observations`, `[end, ...]`, and `final_index` has their time and stream.
    """

    observations: Arrays
    columns: Arrays
    lengths: Array
    final_index: Array
    final_observations: Arrays

    @property
    def stored(self) -> Array:
        """`[time, stream]`: true where there is a step, not padding."""
        return np.arange(len(self.columns["reward"]))[:, None] < self.lengths

    @property
    def active(self) -> Array:
        """`[time, stream]`: true where there is a step of an agent that was taking part."""
        return self.stored & self.columns["active"]

    @property
    def valid(self) -> Array:
        """`[time, stream]`: true where the policy acted, so that the step counts in a loss."""
        return self.active & ~self.columns["takeover"]

    @property
    def ends(self) -> Array:
        """`[time, stream]`: true on the last step of an episode."""
        return self.columns["terminated"] | self.columns["truncated"]

    @property
    def starts(self) -> Array:
        """`[time, stream]`: true where an episode starts after the first row."""
        # An agent that finishes before its team starts again only after its inactive steps.
        over = self.ends | ~self.active
        return np.concatenate([np.zeros_like(over[:1]), over[:-1]])

    def by_episode(self, array: Array, agents: int) -> Array:
        """View one of the arrays as `[episode, time, agent, ...]`, if the episodes are whole."""
        return array.reshape(len(array), -1, agents, *array.shape[2:]).swapaxes(0, 1)


def column_layout(
    spec: Spec, memory_size: int = 0, reward_terms: int = 0, hints: int = 0
) -> Layout:
    """Return the shape and dtype of each column that a collector fills."""
    layout: Layout = {
        "action": ((spec.action.size,), "int64" if spec.action.discrete else "float32"),
        "reward": ((), "float32"),
        "log_prob": ((), "float32"),
        "version": ((), "int64"),
        "terminated": ((), "bool"),
        "truncated": ((), "bool"),
        "active": ((), "bool"),
        "takeover": ((), "bool"),
    }
    if spec.action.masked:
        layout["action_mask"] = ((sum(spec.action.choices),), "bool")
    if memory_size:
        layout["actor_memory"] = ((memory_size,), "float32")
    if reward_terms:
        layout["reward_terms"] = ((reward_terms,), "float32")
    if hints:
        layout["hints"] = ((hints,), "float32")
    return layout


class RolloutBuffer:
    """Preallocated room for `steps` steps of each of `streams` robots, environments or agents.

    Fill it a step at a time with `add`, or a rollout at a time with `extend`; read it with
    `rollout`; reuse it after `clear`. `memory_size`, `reward_terms` and `hints` add those columns.
    """

    def __init__(
        self,
        spec: Spec,
        steps: int,
        streams: int = 1,
        memory_size: int = 0,
        reward_terms: int = 0,
        hints: int = 0,
    ) -> None:
        if steps < 1 or streams < 1:
            raise RosPpoError(f"a buffer of {steps} steps and {streams} streams holds nothing")
        self.spec, self.steps, self.streams = spec, steps, streams
        self._observations = {
            key: np.zeros((steps, streams, *each.shape), each.dtype)
            for key, each in spec.observations.items()
        }
        layout = column_layout(spec, memory_size, reward_terms, hints)
        self._columns = {
            key: np.zeros((steps, streams, *shape), dtype) for key, (shape, dtype) in layout.items()
        }
        self._lengths = np.zeros(streams, np.int64)
        self._finals: list[tuple[Array, Arrays]] = []
        self._latest: Arrays = {}

    def __len__(self) -> int:
        """Return the steps in the longest stream."""
        return int(self._lengths.max())

    @property
    def full(self) -> bool:
        return len(self) == self.steps

    def clear(self) -> None:
        self._lengths[:] = 0
        self._finals.clear()
        self._latest = {}

    def add(
        self,
        observation: Mapping[str, ArrayLike],
        next_observation: Mapping[str, ArrayLike],
        **columns: ArrayLike,
    ) -> None:
        """Store one step of every stream. Each array is `[stream, ...]`.

        `next_observation` is what the step led to, before any reset. `action` and `reward` are
        required; the other columns of `column_layout` are optional.
        """
        if self.full:
            keys = ", ".join(self._observations)
            raise RosPpoError(f"cannot store {keys}: the buffer is full, at {self.steps} steps")
        lead, row = (self.streams,), len(self)
        observed = _checked(observation, self._observations, lead)
        following = _checked(next_observation, self._observations, lead)
        given = _checked(columns, self._columns, lead, required=("action", "reward"))

        if self._latest:
            ended = self._columns["terminated"][row - 1] | self._columns["truncated"][row - 1]
            if np.count_nonzero(ended):
                self._finals.append(self._latest_of(np.flatnonzero(ended)))
        else:
            self._latest = {key: np.empty_like(a[0]) for key, a in self._observations.items()}
        for key, array in self._observations.items():
            array[row], self._latest[key][...] = observed[key], following[key]
        for key, array in self._columns.items():
            array[row] = given.get(key, key in _DEFAULT_TRUE)
        self._lengths[:] = row + 1

    def truncate(self) -> None:
        """End the episodes at the last step stored, as when a sensor goes silent."""
        if self._latest:
            self._columns["truncated"][len(self) - 1] = True

    def extend(self, rollout: Rollout) -> None:
        """Store a rollout's streams beside those already here."""
        first = int(np.count_nonzero(self._lengths))
        rows, count = lead = rollout.columns["reward"].shape
        if rows > self.steps or first + count > self.streams:
            raise RosPpoError(f"the buffer is full: no room for {count} streams of {rows} steps")
        observed = _checked(rollout.observations, self._observations, lead)
        given = _checked(rollout.columns, self._columns, lead)
        for stored, arrays in ((self._observations, observed), (self._columns, given)):
            for key, array in arrays.items():
                stored[key][:rows, first : first + count] = array
        self._lengths[first : first + count] = rollout.lengths
        self._finals.append((rollout.final_index + (0, first), rollout.final_observations))

    def rollout(self) -> Rollout:
        """Return views of what is stored. They are valid until the buffer is filled again."""
        if not len(self):
            raise RosPpoError("the buffer is empty")
        used = np.s_[: len(self), : np.count_nonzero(self._lengths)]
        last = [self._latest_of(np.arange(self.streams))] if self._latest else []
        indices, finals = zip(*self._finals, *last, strict=True)
        return Rollout(
            observations={key: array[used] for key, array in self._observations.items()},
            columns={key: array[used] for key, array in self._columns.items()},
            lengths=self._lengths[used[1]].copy(),
            final_index=np.concatenate(indices),
            final_observations={
                key: np.concatenate([final[key] for final in finals]) for key in self._observations
            },
        )

    def _latest_of(self, streams: Array) -> tuple[Array, Arrays]:
        index = np.stack([np.full_like(streams, len(self) - 1), streams], 1)
        return index, {key: array[streams] for key, array in self._latest.items()}


def _checked(
    given: Mapping[str, ArrayLike],
    stored: Arrays,
    lead: tuple[int, ...],
    required: Iterable[str] = (),
) -> Arrays:
    """Return arrays that fit those `stored`, with `lead` in place of `[time, stream]`.

    All are required, unless `required` names some.
    """
    arrays = {key: np.asarray(value) for key, value in given.items()}
    for key, array in arrays.items():
        if key not in stored:
            raise RosPpoError(f"{key} is not in this buffer, which has {', '.join(stored)}")
        shape, dtype = lead + stored[key].shape[2:], stored[key].dtype
        if array.shape != shape:
            raise RosPpoError(f"{key} has shape {array.shape}, not {shape}")
        if dtype.kind in "iu" and not np.can_cast(array.dtype, dtype):
            raise RosPpoError(f"{key} has dtype {array.dtype}, not {dtype}")
    if missing := set(required or stored) - arrays.keys():
        raise RosPpoError(f"{', '.join(sorted(missing))} is missing")
    return arrays
