"""The user's own encoder."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator
from typing import TypeVar

import torch
from torch import Tensor, nn

from ros_ppo.errors import RosPpoError
from ros_ppo.models.trunk import Split
from ros_ppo.plugins import cause, load_named
from ros_ppo.spec import ObservationSpec

_log = logging.getLogger(__name__)
_Network = TypeVar("_Network", bound=nn.Module)
_MAX_FEATURES = 1 << 17


class UserEncoder(nn.Module):
    """Checks the user's module, then feeds it float32, with images channels first from 0 to 1.

    The module stays in evaluation mode. With dropout or a batch's statistics, the learner would
    evaluate a different policy from the one that the robot ran.
    """

    def __init__(self, key: str, name: str, spec: ObservationSpec) -> None:
        super().__init__()
        self._spec, parameter = spec, f"observations.{key}.encoder"
        kind, self.label = load_named(parameter, name), f"{parameter} {name}"
        shape = (spec.shape[-1], *spec.shape[:-1])
        try:
            self.module = kind(shape)
            if not isinstance(self.module, nn.Module):
                raise RosPpoError("it is not a torch.nn.Module")
            self.cpu().eval()
            sample = torch.rand(3, *shape)
            self.features = self._check(sample)
        except RosPpoError as error:
            raise RosPpoError(f"{self.label}: {error}") from None
        except Exception as error:
            raise RosPpoError(f"{self.label} fails on the shape {shape}: {cause(error)}") from None
        self._frozen = {
            name
            for name, tensor in self.state_dict(keep_vars=True).items()
            if not tensor.requires_grad
        }
        self.split = Split.find(self.module, sample, self.label)

    def forward(self, observed: Tensor) -> Tensor:
        return self.module(self._prepared(observed))

    def trunk(self, observed: Tensor) -> Tensor:
        assert self.split is not None
        return self.split.trunk(self.module, self._prepared(observed))

    def head(self, stored: Tensor) -> Tensor:
        assert self.split is not None
        return self.split.head(self.module, stored)

    def train(self, mode: bool = True) -> UserEncoder:
        return super().train(False)

    def _prepared(self, observed: Tensor) -> Tensor:
        if self._spec.is_image:
            observed = observed.permute(0, 3, 1, 2).contiguous()  # So that `view` works on it.
        # Always a new tensor: the module may change it in place.
        return observed.float() / (255 if self._spec.dtype == "uint8" else 1)

    def _check(self, sample: Tensor) -> int:
        """Refuse a wrong module, or return its number of features."""
        output = self.module(sample.clone())
        if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != len(sample):
            found = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise RosPpoError(f"it gives {found} for {list(sample.shape)}, not [batch, features]")
        if output.dtype != torch.float32 or not 0 < output.shape[1] <= _MAX_FEATURES:
            raise RosPpoError(
                f"it gives {output.shape[1]} features of {output.dtype}, "
                f"not 1 to {_MAX_FEATURES} of float32"
            )
        if not output.isfinite().all():
            raise RosPpoError("it gives NaN or infinity")
        with torch.no_grad():
            alone = self.module(sample[:1].clone())
        if alone.shape != output[:1].shape:
            raise RosPpoError(f"it gives {list(alone.shape)} for a batch of 1, not [1, features]")
        # Rounding in a deep network stays within this.
        if not (alone - output[:1]).abs().max() <= 1e-3 * output[:1].abs().max() + 1e-6:
            raise RosPpoError("its output is random, or depends on the rest of the batch")
        self._check_gradients(output)
        return output.shape[1]

    def _check_gradients(self, output: Tensor) -> None:
        reached = set(_leaves(output))
        if reached - set(self.module.parameters()):
            raise RosPpoError(
                "it uses weights that are not among its parameters(), which would never be "
                "trained: make layers in __init__, and hold lists of them in an nn.ModuleList"
            )
        weights = self.module.named_parameters()
        unused = {
            name: each for name, each in weights if each.requires_grad and each not in reached
        }
        if unused and not reached:
            raise RosPpoError(
                "no gradient reaches its weights: remove the detach() or no_grad(), or freeze "
                "them with requires_grad_(False)"
            )
        if unused:
            layers = ", ".join(sorted({name.split(".")[0] for name in unused}))
            _log.warning("%s: weights in %s get no gradient, so are frozen", self.label, layers)
        for each in unused.values():
            each.requires_grad_(False)


def _leaves(output: Tensor) -> Iterator[Tensor]:
    """Yield each tensor that a gradient of `output` would reach."""
    waiting, seen = [output.grad_fn], set()
    while waiting:
        if (step := waiting.pop()) is not None and step not in seen:
            seen.add(step)
            waiting += [earlier for earlier, _ in step.next_functions]
            if hasattr(step, "variable"):
                yield step.variable


def frozen_names(network: nn.Module) -> set[str]:
    """Return the keys of `network.state_dict()` that the user's encoders never change."""
    return {
        f"{prefix}.{name}"
        for prefix, part in network.named_modules(remove_duplicate=False)
        if isinstance(part, UserEncoder)
        for name in part._frozen
    }


def fixed_copy(network: _Network) -> _Network:
    """Return a copy that takes no gradient, such as a target network. It shares frozen weights."""
    frozen = frozen_names(network)
    shared = {id(each): each for name, each in network.named_parameters() if name in frozen}
    return copy.deepcopy(network, shared).requires_grad_(False)
