"""Adam (Kingma and Ba 2015, arXiv:1412.6980), on all of a network's weights at once."""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn


def flattened(weights: Iterable[nn.Parameter]) -> Tensor:
    """Return one vector of the weights, and make them views of it."""
    weights = list(weights)
    flat = nn.utils.parameters_to_vector(weights).detach()
    nn.utils.vector_to_parameters(flat, weights)
    return flat


class FlatAdam:
    """Makes the weights views of one vector, since small networks pay mostly for each call.

    Move the network to its device first. It calls the fused kernel of `torch.optim.Adam` itself,
    since that class's first use imports torch's compiler: a quarter of the learner's start-up.
    """

    def __init__(self, weights: Iterable[nn.Parameter], eps: float = 1e-8) -> None:
        self.flat, self._eps = flattened(weights), eps
        self.state = {
            "step": self.flat.new_zeros(()),
            "exp_avg": torch.zeros_like(self.flat),
            "exp_avg_sq": torch.zeros_like(self.flat),
        }

    def step(
        self, gradient: Tensor, rate: float, max_norm: float | None = None, *, decay: float = 0.0
    ) -> None:
        """Take one step against the gradient of `flat`, shortened to `max_norm` if longer.

        `decay` is AdamW's (Loshchilov and Hutter 2019, arXiv:1711.05101).
        """
        if max_norm is not None and (norm := math.sqrt(gradient.dot(gradient))) > max_norm:
            gradient.mul_(max_norm / norm)
        torch._fused_adamw_(
            [self.flat],
            [gradient],
            [self.state["exp_avg"]],
            [self.state["exp_avg_sq"]],
            [],
            [self.state["step"].add_(1)],
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=decay,
            eps=self._eps,
            amsgrad=False,
            maximize=False,
        )

    def reset(self) -> None:
        for tensor in self.state.values():
            tensor.zero_()
