"""The image encoder's convolutions, each with its ReLU.

With so few channels, a CPU's convolutions gain nothing from bfloat16, while its matrix products
get up to four times as fast. So `by_product` gives what `forward` does, by one product. Its maps
are `[channels, height, width, batch]`, where a window is a few long copies.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, embedding_bag, pad


class PatchConvolution(nn.Conv2d):
    """Takes `pixels * scale - 1` in patches that do not overlap.

    It scales its few weights, and not the many pixels, which bfloat16 holds exactly as they are.
    """

    bias: Tensor

    def __init__(self, inputs: int, outputs: int, patch: int, scale: float) -> None:
        super().__init__(inputs, outputs, patch, patch)
        self._scale = scale

    def forward(self, pixels: Tensor) -> Tensor:
        return conv2d(pixels.float(), *self._scaled(), self.stride).relu_()

    def by_product(self, images: Tensor) -> Tensor:
        """Take images as they are stored: `[batch, height, width, channels]`."""
        weight, bias = self._scaled()
        patches = _patches(images, self.stride[0])
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else weight.dtype
        columns = patches.flatten(0, 2).to(dtype).T
        maps = torch.addmm(bias[:, None], weight.permute(0, 2, 3, 1).flatten(1), columns)
        return maps.relu_().view(-1, *patches.shape[:3])

    def _scaled(self) -> tuple[Tensor, Tensor]:
        return self.weight * self._scale, self.bias - self.weight.sum((1, 2, 3))


class HalvingConvolution(nn.Conv2d):
    """3x3, with a stride of 2."""

    bias: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, 2, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps).relu_()

    def by_product(self, maps: Tensor) -> Tensor:
        channels, height, width, batch = maps.shape
        columns = _Copy.apply(maps.view(-1, batch), *_windows(channels, height, width))
        halved = torch.addmm(
            self.bias[:, None], self.weight.flatten(1), columns.view(9 * channels, -1)
        )
        return halved.relu_().view(self.out_channels, (height + 1) // 2, -1, batch)


def _patches(images: Tensor, side: int) -> Tensor:
    """Return `[rows, columns, batch, a patch's values]`. Edges that fill no patch are left out."""
    batch, height, width, channels = images.shape
    rows, columns = height // side, width // side
    lines = images[:, : rows * side, : columns * side].contiguous().numpy()
    # As one opaque item, a patch's line moves in one copy, not byte by byte.
    items = lines.reshape(batch, rows, side, -1).view(f"V{side * channels * lines.itemsize}")
    return torch.from_numpy(items.transpose(1, 3, 0, 2).copy().view(lines.dtype))


class _Sums(NamedTuple):
    """Makes row `n` the sum of the rows `sources[starts[n] : starts[n + 1]]`, or zeros of none."""

    sources: Tensor
    starts: Tensor

    @classmethod
    def linking(cls, sources: Tensor, targets: Tensor, rows: int) -> _Sums:
        targets, order = targets.sort(stable=True)
        return cls(sources[order], torch.searchsorted(targets, torch.arange(rows)))

    def of(self, matrix: Tensor) -> Tensor:
        return embedding_bag(self.sources, matrix.detach(), self.starts, mode="sum")


@functools.cache
def _windows(channels: int, height: int, width: int) -> tuple[_Sums, _Sums]:
    """Return what copies maps into `[channel, 3, 3, row, column]` windows, and its transpose."""
    places = torch.arange(channels * height * width).view(channels, height, width)
    windows = pad(places, (1, 1, 1, 1), value=-1).unfold(1, 3, 2).unfold(2, 3, 2)
    sources = windows.permute(0, 3, 4, 1, 2).flatten()
    (inside,) = torch.where(sources >= 0)
    return (
        _Sums.linking(sources[inside], inside, len(sources)),
        _Sums.linking(inside, sources[inside], places.numel()),
    )


class _Copy(torch.autograd.Function):
    """Copies rows. Autograd's own gradient of that, `index_add`, takes four times as long."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, there: _Sums, back: _Sums) -> Tensor:
        context.back = back
        return there.of(matrix)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.back.of(gradient), None, None
