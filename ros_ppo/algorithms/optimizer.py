"""Adam (Kingma and Ba 2015, arXiv:1412.6980), on all of a network's weights at once."""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.999


class FlatAdam:
    """Makes the weights views of one vector, since small networks pay mostly for each call.

    Move the network to its device first. It avoids `torch.optim`, whose first use imports torch's
    compiler: a quarter of the learner's start-up.
    """

    def __init__(self, weights: Iterable[nn.Parameter], eps: float = 1e-8) -> None:
        self._weights, self._eps = list(weights), eps
        self._flat = nn.utils.parameters_to_vector(self._weights).detach()
        nn.utils.vector_to_parameters(self._flat, self._weights)
        self.state = {
            "step": torch.zeros(()),
            "exp_avg": torch.zeros_like(self._flat),
            "exp_avg_sq": torch.zeros_like(self._flat),
        }

    def descend(self, loss: Tensor, rate: float, max_norm: float | None = None) -> None:
        """Take one step down `loss`, with a gradient no longer than `max_norm`."""
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        gradient = torch.cat([each.flatten() for each in gradients])
        if max_norm is not None:
            gradient.mul_((max_norm / gradient.dot(gradient).sqrt()).clamp(max=1))
        step = float(self.state["step"].add_(1))
        mean = self.state["exp_avg"].lerp_(gradient, 1 - _MEAN_DECAY)
        square = self.state["exp_avg_sq"].lerp_(gradient.square_(), 1 - _SQUARE_DECAY)
        correction = math.sqrt(1 - _SQUARE_DECAY**step)
        scale = torch.sqrt(square, out=gradient).add_(self._eps * correction)
        self._flat.addcdiv_(mean, scale, value=-rate * correction / (1 - _MEAN_DECAY**step))

    def reset(self) -> None:
        for tensor in self.state.values():
            tensor.zero_()
