"""The base class of algorithms: their interface, and saving and loading their state."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ros_ppo.algorithms.moments import load_moments, moments
from ros_ppo.buffers import Rollout
from ros_ppo.errors import RosPpoError
from ros_ppo.models.devices import choose_device
from ros_ppo.models.encoders import Encoders
from ros_ppo.models.user_encoder import frozen_names
from ros_ppo.settings import Settings
from ros_ppo.settings.group import Group
from ros_ppo.settings.parameters import algorithm_parameters
from ros_ppo.spec import Arrays, Spec, under
from ros_ppo.wire.messages import Sourced

Statistics = dict[str, float]


class NonFiniteUpdateError(RosPpoError):
    """An update gave NaN or infinity, and has been undone."""


class Algorithm(ABC):
    """A subclass sets `model`, `optimizers` and `explorer` in `__init__`, and implements `learn`.

    `model` and `optimizers` hold all that a checkpoint saves. `explorer` is the part of `model`
    that robots run. Its `act(observations, memory)` returns `(distribution, next memory)`: logits,
    or a normal's `[mean, log std]` for actions from -1 to 1. Its `memory_size` may be 0.
    """

    on_policy: ClassVar[bool] = True
    """If true, an update waits for `rollout.steps` recent steps. If false, it takes any segment."""

    takes_hints = False
    """If true, rollouts have a `hints` column when the run has hints."""

    class Parameters(Group):
        """Subclass this to declare `algorithm_parameters.*`. `self.parameters` has the values."""

    model: nn.Module
    optimizers: list[torch.optim.Optimizer]
    explorer: Any

    def __init__(self, spec: Spec, settings: Settings) -> None:
        self.check(settings)
        torch.manual_seed(settings.seed)
        self.spec, self.settings = spec, settings
        self.parameters: Any = algorithm_parameters(self.Parameters, settings)
        self.device = choose_device(settings.device)

    @classmethod  # noqa: B027
    def check(cls, settings: Settings) -> None:
        """Raise `RosPpoError` on unsupported settings. This runs before any robot has joined."""

    @property
    def deployed(self) -> Any:
        """The network to export, of the same shape as `explorer`."""
        return self.explorer

    def start(
        self, demonstrations: list[Sourced], earlier: Iterable[Sourced] = (), *, resumed: bool
    ) -> None:
        """Receive the demonstrations and, if off-policy, the steps from before a restart."""
        if demonstrations:
            raise RosPpoError(f"{type(self).__name__} takes no demonstrations.path")

    @abstractmethod
    def learn(self, segments: list[Sourced], step: int) -> Statistics:
        """Learn from segments that follow the run's first `step` steps. Return metrics to log."""

    @property
    def encoders(self) -> Encoders | None:
        return next((each for each in self.explorer.modules() if isinstance(each, Encoders)), None)

    def through_trunks(self, rollout: Rollout) -> Rollout:
        """Replace observations by their frozen trunks' features, so that a trunk runs only once."""
        if (encoders := self.encoders) is None:
            return rollout
        return replace(
            rollout,
            observations=encoders.run_trunks(rollout.observations, 2, self.device),
            final_observations=encoders.run_trunks(rollout.final_observations, 1, self.device),
        )

    def state(self) -> dict[str, Tensor]:
        """Return a copy of all that learning changes: weights, normalisers and moments."""
        return {
            key: tensor.clone(memory_format=torch.contiguous_format)
            for key, tensor in self._changing().items()
        }

    def frozen_state(self) -> Arrays:
        """Return the rest of the state: the frozen weights of the user's encoders."""
        frozen = frozen_names(self.model)
        return {f"model/{k}": v.cpu().numpy() for k, v in self._weights().items() if k in frozen}

    def load_state(self, state: Mapping[str, Tensor], *, weights_only: bool = False) -> None:
        """Load a `state`, with or without the `frozen_state`."""
        saved = under("model/", state)
        own = {key: tensor.shape for key, tensor in self.model.state_dict().items()}
        missing = self._weights().keys() - saved.keys() - frozen_names(self.model)
        if mismatched := missing | {key for key in saved if own.get(key) != saved[key].shape}:
            raise RosPpoError(
                f"the saved networks have other shapes, as at {min(mismatched)}: use the "
                "algorithm, the encoders and the sizes of that run's params.yaml"
            )
        self.model.load_state_dict(saved, strict=False)
        if not weights_only:
            load_moments(self.optimizers, state)

    @contextmanager
    def undone_unless_finite(self) -> Iterator[Statistics]:
        """Yield a dict to fill with statistics. Undo the update if they or the state hold NaN."""
        before = self.state()
        statistics: Statistics = {}
        try:
            yield statistics
            sums = [each.sum().to(self.device, torch.float32) for each in self._changing().values()]
            if not all(map(math.isfinite, [*torch.stack(sums).tolist(), *statistics.values()])):
                raise NonFiniteUpdateError("the update gave NaN or infinity, and was thrown away")
        except NonFiniteUpdateError:
            self.load_state(before)
            raise

    def _weights(self) -> dict[str, Tensor]:
        """Return the model's state, with each shared weight under one name only."""
        every = dict(self.model.named_parameters(remove_duplicate=False))
        repeated = every.keys() - dict(self.model.named_parameters()).keys()
        return {k: v for k, v in self.model.state_dict().items() if k not in repeated}

    def _changing(self) -> dict[str, Tensor]:
        frozen = frozen_names(self.model)
        weights = {f"model/{k}": v for k, v in self._weights().items() if k not in frozen}
        return weights | moments(self.optimizers)


def means(history: Iterable[Mapping[str, Tensor]]) -> Statistics:
    """Average each metric over the gradient steps that reported it."""
    values: dict[str, list[Tensor]] = {}
    for figures in history:
        for name, value in figures.items():
            values.setdefault(name, []).append(value)
    return {name: torch.stack(each).mean().item() for name, each in values.items()}
