"""A recurrent layer whose state is one flat vector, whatever its kind."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class Memory(nn.Module):
    """A GRU, an LSTM, or with kind `none` a layer that passes its input on."""

    def __init__(self, kind: str, inputs: int, size: int) -> None:
        super().__init__()
        cells = {"gru": nn.GRUCell, "lstm": nn.LSTMCell}
        self.cell = cells[kind](inputs, size) if kind in cells else None
        self.state_size = {"none": 0, "gru": size, "lstm": 2 * size}[kind]
        self.outputs = inputs + (size if self.cell else 0)

    def step(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return `(output, next state)`, each `[batch, ...]`."""
        if self.cell is None:
            return features, state
        if isinstance(self.cell, nn.LSTMCell):
            hidden, cell = self.cell(features, state.chunk(2, -1))
            state = torch.cat([hidden, cell], -1)
        else:
            hidden = state = self.cell(features, state)
        # A skip connection, so that quick reactions need not be learned through the gates.
        return torch.cat([features, hidden], -1), state

    def forward(self, features: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """Run `[time, batch, ...]` from `state`. Return the output and the state after each step.

        The state is cleared where an episode `starts`, which `nn.GRU` cannot do.
        """
        if self.cell is None:
            return features, state.expand(len(features), -1, -1)
        outputs, states = [], []
        for inputs, kept in zip(features, ~starts[..., None], strict=True):
            output, state = self.step(inputs, state * kept)
            outputs.append(output)
            states.append(state)
        return torch.stack(outputs), torch.stack(states)
