"""A recurrent layer whose state is one flat vector, whatever its kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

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
            state = torch.cat(self.cell(features, state.chunk(2, -1)), -1)
        else:
            state = self.cell(features, state)
        return self.output(features, state), state

    def output(self, features: Tensor, state: Tensor) -> Tensor:
        """The input passes by too, so that reacting need not be learned through the gates."""
        hidden = state.chunk(2, -1)[0] if isinstance(self.cell, nn.LSTMCell) else state
        return torch.cat([features, hidden], -1)

    def forward(self, features: Tensor, state: Tensor, starts: Tensor) -> Tensor:
        """Run `[time, batch, ...]` from `state`, and return the state after each step."""
        return unroll([self], [features], state[None], starts)[0]


def unroll(
    memories: Sequence[Memory], inputs: Sequence[Tensor], state: Tensor, starts: Tensor
) -> Tensor:
    """Run like memories, each on its `[time, batch, ...]`. Return `[memory, time, batch, size]`.

    These are the cells' own equations. `nn.GRU` cannot clear its state where an episode starts,
    and a loop over a cell pays for each call. Here the inputs take one product, and all the
    memories one loop.
    """
    cells: list[Any] = [memory.cell for memory in memories]
    linear, advance = nn.functional.linear, _lstm if isinstance(cells[0], nn.LSTMCell) else _gru
    given = [linear(x, cell.weight_ih, cell.bias_ih) for cell, x in zip(cells, inputs, strict=True)]
    weight = torch.stack([cell.weight_hh.T for cell in cells])
    bias = torch.stack([cell.bias_hh for cell in cells])[:, None]
    states = []
    for gates, kept in zip(torch.stack(given, 1), (~starts[..., None]).float(), strict=True):
        state = advance(gates, state * kept, weight, bias)
        states.append(state)
    return torch.stack(states, 1)


def _gru(given: Tensor, hidden: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    sizes = [2 * hidden.shape[-1], hidden.shape[-1]]
    gates, new = given.split_with_sizes(sizes, -1)
    own_gates, own_new = torch.baddbmm(bias, hidden, weight).split_with_sizes(sizes, -1)
    reset, update = (gates + own_gates).sigmoid().chunk(2, -1)
    return torch.addcmul(new, reset, own_new).tanh().lerp(hidden, update)


def _lstm(given: Tensor, state: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    hidden, cell = state.chunk(2, -1)
    write, keep, new, read = (given + torch.baddbmm(bias, hidden, weight)).chunk(4, -1)
    cell = keep.sigmoid() * cell + write.sigmoid() * new.tanh()
    return torch.cat([read.sigmoid() * cell.tanh(), cell], -1)
