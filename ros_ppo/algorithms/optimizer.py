"""Adam, on all of a network's weights at once."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class FlatAdam(torch.optim.Adam):
    """Makes the weights views of one vector, since small networks pay mostly for each call.

    Move the network to its device first.
    """

    def __init__(self, weights: Iterable[nn.Parameter], eps: float = 1e-8) -> None:
        self._weights = list(weights)
        self._flat = nn.utils.parameters_to_vector(self._weights).detach()
        nn.utils.vector_to_parameters(self._flat, self._weights)
        super().__init__([self._flat], eps=eps, fused=True)

    def descend(self, loss: Tensor, rate: float, max_norm: float | None = None) -> None:
        """Take one step down `loss`, with a gradient no longer than `max_norm`."""
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        self._flat.grad = gradient = torch.cat([each.flatten() for each in gradients])
        if max_norm is not None:
            gradient.mul_((max_norm / gradient.dot(gradient).sqrt()).clamp(max=1))
        self.param_groups[0]["lr"] = rate
        self.step()
