"""An algorithm's whole state as named tensors, to save it or to undo an update."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ros_ppo.algorithms.optimizer import FlatAdam
from ros_ppo.errors import RosPpoError

Statistics = dict[str, float]


class NonFiniteUpdateError(RosPpoError):
    """An update gave NaN or infinity, and has been undone."""


class Trainable:
    """Networks and their optimisers."""

    model: nn.Module
    optimizers: list[FlatAdam]

    def state(self) -> dict[str, Tensor]:
        """Return a copy of the weights, normalisers and optimiser moments."""
        return {
            key: tensor.clone(memory_format=torch.contiguous_format)
            for key, tensor in self._tensors().items()
        }

    def load_state(self, state: Mapping[str, Tensor], *, weights_only: bool = False) -> None:
        weights = {k.removeprefix("model/"): v for k, v in state.items() if k.startswith("model/")}
        shapes = {key: tensor.shape for key, tensor in self.model.state_dict().items()}
        if shapes != {key: tensor.shape for key, tensor in weights.items()}:
            raise RosPpoError(
                "the saved networks have other shapes: use the algorithm, policy.* and "
                "td7.hidden_size of that run's params.yaml"
            )
        self.model.load_state_dict(weights)
        if not weights_only:
            for key, tensor in self._moments().items():
                tensor.copy_(state.get(key, torch.zeros(())))

    @contextmanager
    def undone_unless_finite(self) -> Iterator[Statistics]:
        """Yield a dict to fill with statistics. They and the whole state must end up finite."""
        before = self.state()
        statistics: Statistics = {}
        try:
            yield statistics
            sums = [each.sum().item() for each in self._tensors().values()]
            if not all(map(math.isfinite, [*sums, *statistics.values()])):
                raise NonFiniteUpdateError("the update gave NaN or infinity, and was thrown away")
        except NonFiniteUpdateError:
            self.load_state(before)
            raise

    def _tensors(self) -> dict[str, Tensor]:
        return {**self.model.state_dict(prefix="model/"), **self._moments()}

    def _moments(self) -> dict[str, Tensor]:
        return {
            f"optimizer/{number}/0/{name}": tensor
            for number, optimizer in enumerate(self.optimizers)
            for name, tensor in optimizer.state.items()
        }


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise RosPpoError(f"device is {name}, but torch finds no such GPU: set device to auto")
    return device
