"""Runs TD7's networks forwards, and back without autograd."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ros_ppo.models.chain import Chain
from ros_ppo.models.td7 import Head, UnitScale
from ros_ppo.models.working_weights import WorkingWeights

# Narrower layers stay float32. Converting would cost more than it saves, and in bfloat16 a value
# of 1000 would move in steps of 4.
WIDE = 128


class HeadPass:
    """What a `Head` gave, and the way back."""

    def __init__(self, first: Chain, rest: Chain) -> None:
        self._first, self._rest, self.output = first, rest, rest.output

    def backward(self, d_output: Tensor) -> tuple[Tensor, Tensor]:
        """Return the derivatives by the raw input, and by the embeddings that vary."""
        d_joined, width = self._rest.backward(d_output), self._first.output.shape[1]
        return self._first.backward(d_joined[:, :width]), d_joined[:, width:]


class Passes(WorkingWeights):
    """Passes through any of the networks whose weights it has. See `Chain` for the options."""

    def __init__(self, model: nn.Module, flat: Tensor, dtype: torch.dtype) -> None:
        super().__init__(model, flat, dtype, WIDE)

    def run(
        self, layers: nn.Sequential, *inputs: Tensor, learning: bool = True, varying: int = 0
    ) -> Chain:
        """Take the inputs, side by side, through the layers."""
        if len(inputs) > 1:
            dtype = self.layers[layers[0]][0].value.dtype
            inputs = (torch.cat([each.to(dtype) for each in inputs], 1),)
        chain = Chain(inputs[0], learning=learning, varying=varying)
        for layer in layers:
            if isinstance(layer, nn.Linear):
                chain.linear(*self.layers[layer])
            elif isinstance(layer, UnitScale):
                chain.unit_scale()
            else:
                chain.activation(type(layer))
        return chain

    def head(
        self,
        head: Head,
        inputs: Tensor,
        *embeddings: Tensor,
        learning: bool = True,
        varying: int = 0,
    ) -> HeadPass:
        """Here `varying` counts the embeddings that get a derivative."""
        first = self.run(head.input, inputs, learning=learning, varying=inputs.shape[1])
        columns = (1 + varying) * first.output.shape[1]
        rest = self.run(head.layers, first.output, *embeddings, learning=learning, varying=columns)
        return HeadPass(first, rest)
