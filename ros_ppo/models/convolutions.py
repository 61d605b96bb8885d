"""The image encoder's two kinds of convolution. Each equals `nn.Conv2d`, and trains sooner."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn


class PatchConvolution(nn.Conv2d):
    """Takes `pixels * scale - 1` in patches that do not overlap.

    It scales its few weights, and not the many pixels.
    """

    def __init__(self, inputs: int, outputs: int, patch: int, scale: float) -> None:
        super().__init__(inputs, outputs, patch, patch)
        self._scale = scale

    def forward(self, pixels: Tensor) -> Tensor:
        assert self.bias is not None
        bias = self.bias - self.weight.sum((1, 2, 3))
        return nn.functional.conv2d(pixels.float(), self.weight * self._scale, bias, self.stride)


class HalvingConvolution(nn.Conv2d):
    """3x3 with a stride of 2, whose input gradient is the slowest part of an update on a CPU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, 2, 1)

    def forward(self, maps: Tensor) -> Tensor:
        if torch.jit.is_tracing() or not (maps.is_cpu and maps.dtype == torch.float32):
            return super().forward(maps)
        return _GradientByProduct.apply(super().forward(maps.detach()), maps, self.weight.detach())


class _GradientByProduct(torch.autograd.Function):
    """Passes a halving convolution's output on, and gives its input the gradient."""

    @staticmethod
    def forward(context: Any, output: Tensor, maps: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(weight)
        context.sides = maps.shape[2:]
        context.mark_dirty(output)  # Or an in-place activation could not follow.
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (weight,), (height, width) = context.saved_tensors, context.sides
        taps = torch.tensordot(gradient.permute(0, 2, 3, 1), weight.permute(0, 2, 3, 1), 1)
        batch, rows, columns, *_, channels = taps.shape
        padded = taps.new_empty(batch, rows + 1, 2, columns + 1, 2, channels)
        padded[:, :-1, :, :-1] = taps[:, :, :, :2, :2].transpose(2, 3)
        padded[:, -1], padded[:, :, :, -1] = 0, 0
        padded[:, 1:, 0, :-1].add_(taps[:, :, :, 2, :2])
        padded[:, :-1, :, 1:, 0].add_(taps[:, :, :, :2, 2].transpose(2, 3))
        padded[:, 1:, 0, 1:, 0].add_(taps[:, :, :, 2, 2])
        inside = padded.flatten(3, 4).flatten(1, 2)[:, 1 : height + 1, 1 : width + 1]
        return gradient, inside.permute(0, 3, 1, 2), None
