"""Loss-adjusted prioritised replay (Fujimoto et al. 2020, arXiv:2007.06049)."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ros_ppo.buffers.priorities import SumTree
from ros_ppo.buffers.ram import free_bytes
from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array, Arrays, Spec

if TYPE_CHECKING:
    import torch

_NONE = -1
_PRIORITY_BYTES = 9  # A float64, and its share of the sum tree's parents.


@dataclass
class ReplaySample:
    """Tensors of shape `[batch, ...]`. The target is `reward + discount * value(next)`.

    `reward_terms` are the first step's, unweighted. `outcome` is the discounted return that really
    followed, or minus infinity unless the episode is stored up to a termination. `indices`
    identify the transitions for `update_priorities`. An index is never reused.
    """

    observations: dict[str, torch.Tensor]
    action: torch.Tensor
    reward: torch.Tensor
    reward_terms: torch.Tensor
    discount: torch.Tensor
    outcome: torch.Tensor
    next_observations: dict[str, torch.Tensor]
    indices: Array


class ReplayBuffer:
    """A ring of `capacity` slots, sampled in proportion to `max(|TD error|, min_priority)**alpha`.

    A slot holds one frame, the step taken from it, and links to the frames before and after. So
    each frame is stored once, and an episode's last frame takes a slot with no step. The reward is
    kept as terms, and weighted by `reward_weights` when sampled.
    """

    def __init__(
        self,
        spec: Spec,
        capacity: int,
        *,
        reward_terms: int = 1,
        prioritized: bool = True,
        alpha: float = 0.4,
        min_priority: float = 1.0,
        normalize_actions: bool = True,
        seed: int | None = None,
    ) -> None:
        self._depth = max(each.frames for each in spec.observations.values())
        if capacity < 2 * self._depth + 1:
            raise RosPpoError(f"replay.capacity must be at least {2 * self._depth + 1}")
        layout: dict[str, tuple[tuple[int, ...], str]] = {
            f"frame/{key}": ((*each.shape[:-1], each.shape[-1] // each.frames), each.dtype)
            for key, each in spec.observations.items()
        }
        layout |= {
            "action": ((spec.action.size,), "float32"),
            "reward_terms": ((reward_terms,), "float32"),
            "outcome": ((), "float32"),
            "has_step": ((), "bool"),
            "terminated": ((), "bool"),
            "serial": ((), "int64"),
            "previous": ((), "int64"),
            "next": ((), "int64"),
        }
        slot = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in layout.values())
        self.nbytes = capacity * (slot + _PRIORITY_BYTES)
        try:
            if self.nbytes > (free := free_bytes()):
                raise MemoryError(f"{free / 1e9:.1f} GB are free")
            self._slots = {k: np.zeros((capacity, *s), dtype) for k, (s, dtype) in layout.items()}
            self._priorities = SumTree(capacity)
        except MemoryError as error:
            raise RosPpoError(
                f"a replay buffer of {capacity} steps needs {self.nbytes / 1e9:.1f} GB, which does "
                f"not fit in memory ({error}): lower replay.capacity"
            ) from None
        self.spec, self.capacity = spec, capacity
        self.reward_weights = np.ones(reward_terms, np.float32)
        self.min_priority = min_priority
        self.max_priority = min_priority**alpha
        self.written = 0
        self._prioritized, self._alpha = prioritized, alpha
        self._normalize_actions = normalize_actions
        self._open: dict[Hashable, int] = {}
        self._new_ends: set[int] = set()
        self._outcome_basis: list[float] = []
        self._rng = np.random.default_rng(seed)

    def __len__(self) -> int:
        """Return the number of transitions that can be sampled."""
        return int(np.count_nonzero(self._slots["has_step"]))

    def add(
        self,
        observation: Mapping[str, ArrayLike],
        action: ArrayLike,
        reward: ArrayLike,
        next_observation: Mapping[str, ArrayLike],
        *,
        terminated: bool = False,
        truncated: bool = False,
        stream: Hashable = 0,
    ) -> None:
        """Store a transition at the highest priority. `reward` is a number, or its terms.

        If it begins where the last transition of its `stream` ended, the two share that frame.
        """
        before, after = self._checked(observation), self._checked(next_observation)
        action, terms = np.asarray(action, np.float32), np.atleast_1d(reward)
        for key, array in (("action", action), ("reward_terms", terms)):
            if array.shape != self._slots[key].shape[1:] or not np.isfinite(array).all():
                raise RosPpoError(f"{key} must be {self._slots[key].shape[1]} finite numbers")

        serial = self._open.pop(stream, _NONE)
        if not self._continues(serial, before):
            serial = self._write_stack(before)
        following = self._write_frame(after, age=0, previous=serial)
        slot = serial % self.capacity
        scale = self._normalize_actions
        self._slots["action"][slot] = self.spec.action.from_command(action) if scale else action
        self._slots["reward_terms"][slot] = terms
        self._slots["terminated"][slot] = terminated
        self._slots["outcome"][slot] = -np.inf
        self._slots["has_step"][slot] = True
        self._priorities.set(np.array([slot]), self.max_priority)
        if terminated:
            self._new_ends.add(slot)
        elif not truncated:
            self._open[stream] = following

    def sample(
        self, size: int, *, gamma: float = 0.99, n_step: int = 1, device: str | torch.device = "cpu"
    ) -> ReplaySample:
        """Draw transitions of up to `n_step` steps, fewer where the episode or the data ends."""
        import torch

        if not len(self):
            raise RosPpoError("the replay buffer is empty")
        self._update_outcomes(gamma)
        slots, links = self._priorities.sample(size, self._rng), self._slots["next"]
        reward, discount, last = np.zeros(size, np.float32), np.ones(size, np.float32), slots
        for _ in range(max(n_step, 1)):
            continues = self._slots["has_step"][last]
            reward += (
                continues * discount * (self._slots["reward_terms"][last] @ self.reward_weights)
            )
            factor = np.where(self._slots["terminated"][last], 0, np.float32(gamma))
            discount = np.where(continues, discount * factor, discount)
            last = np.where(continues, links[last] % self.capacity, last)

        def tensor(array: Array) -> torch.Tensor:
            return torch.from_numpy(array).to(device)

        return ReplaySample(
            observations={key: tensor(array) for key, array in self._stacks(slots).items()},
            action=tensor(self._slots["action"].take(slots, 0)),
            reward=tensor(reward),
            reward_terms=tensor(self._slots["reward_terms"][slots]),
            discount=tensor(discount),
            outcome=tensor(self._slots["outcome"][slots]),
            next_observations={key: tensor(array) for key, array in self._stacks(last).items()},
            indices=self._slots["serial"][slots],
        )

    def update_priorities(self, indices: Array, td_errors: ArrayLike) -> None:
        """Set priorities from TD errors. A transition overwritten since it was drawn is ignored."""
        errors = np.abs(np.asarray(td_errors, np.float64))
        if errors.shape != indices.shape or not np.isfinite(errors).all():
            raise RosPpoError("priorities need one finite TD error for each index, and no NaN")
        slots = indices % self.capacity
        kept = (self._slots["serial"][slots] == indices) & self._slots["has_step"][slots]
        if self._prioritized and kept.any():
            priorities = np.maximum(errors[kept], self.min_priority) ** self._alpha
            self._priorities.set(slots[kept], priorities)
            self.max_priority = max(self.max_priority, float(priorities.max()))

    def reset_max_priority(self) -> None:
        """Lower the priority of new transitions to the highest one now stored."""
        floor = self.min_priority**self._alpha
        self.max_priority = max(float(self._priorities.weights.max()), floor)

    def _update_outcomes(self, gamma: float) -> None:
        """Sum rewards back from each new termination, or from all if gamma or a weight changed."""
        stored, basis = self._slots, [gamma, *self.reward_weights.tolist()]
        same = basis == self._outcome_basis
        slots = np.fromiter(self._new_ends, int) if same else np.arange(self.capacity)
        self._outcome_basis, self._new_ends = basis, set()
        slots = slots[stored["terminated"][slots] & stored["has_step"][slots]]
        outcome = np.zeros(len(slots), np.float32)
        while len(slots):
            outcome = stored["reward_terms"][slots] @ self.reward_weights + gamma * outcome
            stored["outcome"][slots] = outcome
            earlier = stored["previous"][slots] % self.capacity
            linked = stored["has_step"][earlier] & (
                stored["next"][earlier] == stored["serial"][slots]
            )
            slots, outcome = earlier[linked], outcome[linked]

    def _checked(self, observation: Mapping[str, ArrayLike]) -> Arrays:
        arrays = {}
        for key, each in self.spec.observations.items():
            arrays[key] = array = np.asarray(observation.get(key))
            if array.shape != each.shape or (each.dtype == "uint8" and array.dtype != "uint8"):
                raise RosPpoError(f"{key} must be {each.dtype} of shape {each.shape}")
        return arrays

    def _continues(self, serial: int, observation: Arrays) -> bool:
        """Whether the stack that ends at frame `serial` is `observation`, and stays stored."""
        oldest = serial
        for _ in range(self._depth - 1):
            if oldest > max(self.written - self.capacity, _NONE):
                oldest = int(self._slots["previous"][oldest % self.capacity])
        if oldest <= max(self.written - self.capacity, _NONE):
            return False
        stored = self._stacks(np.array([serial % self.capacity]))
        return all(
            np.array_equal(stored[key][0], array.astype(stored[key].dtype, copy=False))
            for key, array in observation.items()
        )

    def _frames(self, observation: Arrays, age: int) -> Arrays:
        frames = {}
        for key, each in self.spec.observations.items():
            width = each.shape[-1] // each.frames
            first = max(each.frames - 1 - age, 0) * width
            frames[f"frame/{key}"] = observation[key][..., first : first + width]
        return frames

    def _write_stack(self, observation: Arrays) -> int:
        # An episode's first stack repeats one frame, stored once with a link to itself.
        oldest = self._frames(observation, self._depth - 1)
        age = self._depth - 1
        while age and all(
            np.array_equal(frame, oldest[key])
            for key, frame in self._frames(observation, age - 1).items()
        ):
            age -= 1
        serial = self.written
        for older in range(age, -1, -1):
            serial = self._write_frame(observation, older, previous=serial)
        return serial

    def _write_frame(self, observation: Arrays, age: int, previous: int) -> int:
        serial, slot = self.written, self.written % self.capacity
        if serial >= self.capacity:
            self._evict(slot)
        for key, frame in self._frames(observation, age).items():
            self._slots[key][slot] = frame
        self._slots["serial"][slot], self._slots["previous"][slot] = serial, previous
        self._slots["next"][slot] = _NONE
        if previous != serial:
            self._slots["next"][previous % self.capacity] = serial
        self.written += 1
        return serial

    def _evict(self, slot: int) -> None:
        """Remove the step in a slot, and the later ones whose stacks include its frame."""
        for _ in range(self._depth):
            if self._slots["has_step"][slot]:
                self._slots["has_step"][slot] = False
                self._priorities.set(np.array([slot]), 0.0)
            if self._slots["next"][slot] == _NONE:
                break
            slot = self._slots["next"][slot] % self.capacity

    def _stacks(self, slots: Array) -> Arrays:
        history = [slots]
        for _ in range(self._depth - 1):
            history.insert(0, self._slots["previous"][history[0]] % self.capacity)
        stacks = {}
        for key, each in self.spec.observations.items():
            frames = [self._slots[f"frame/{key}"].take(at, 0) for at in history[-each.frames :]]
            stacks[key] = np.concatenate(frames, -1) if each.frames > 1 else frames[0]
        return stacks
