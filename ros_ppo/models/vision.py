"""A network that finds, in each column of a view, the row where the free floor ends."""

from __future__ import annotations

import json

import onnx
import onnx.compose
import torch
from torch import Tensor, nn
from torch.nn import functional

from ros_ppo.models.devices import training_dtype
from ros_ppo.models.graph import trace_onnx
from ros_ppo.settings.view import PREFIX, VIEW_HEIGHT, VIEW_KEY, VIEW_WIDTH, View

_ROWS = VIEW_HEIGHT // 2
_MIN_ANGLE = 0.01  # Radians below the horizon, which gives a range far beyond the limit.
# The output is this quantile of the predicted row. Below 0.5, errors tend to be too near, which
# is safer.
_QUANTILE = 0.4


def _block(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _edges(count: int) -> nn.Sequential:
    """Most filters start as edge detectors that saturate, so that a faint edge counts in full."""
    convolution, norm = nn.Conv2d(3, count, 4, 2, 1, bias=False), nn.BatchNorm2d(count)
    with torch.no_grad():
        convolution.weight[3:] -= convolution.weight[3:].mean((2, 3), keepdim=True)
        norm.weight.copy_(torch.logspace(-0.4, 0.8, count))
    return nn.Sequential(convolution, norm, nn.Hardtanh(inplace=True))


class RangeNetwork(nn.Module):
    """A small U-Net. It scores the rows of each column, so it can learn an edge in any row."""

    def __init__(self, view: View) -> None:
        super().__init__()
        self.view = view
        self.fine = nn.Sequential(_edges(16), _block(16, 32, 2), _block(32, 32))
        self.middle = nn.Sequential(_block(32, 64, 2), _block(64, 64))
        self.coarse = nn.Sequential(_block(64, 96, 2), _block(96, 96))
        # What the floor looks like, and where the light is, can be read only from the whole view.
        self.whole = nn.Sequential(
            nn.Linear(96 * VIEW_HEIGHT // 16, 64), nn.ReLU(), nn.Linear(64, 64)
        )
        self.to_middle = _block(96, 64, size=1)
        self.to_fine = _block(64, 32)
        self.scores = nn.Sequential(_block(32, 32), nn.Conv2d(32, 4, 1), nn.PixelShuffle(2))
        self.row_scores = nn.Parameter(torch.zeros(_ROWS, 1))

    def forward(self, views: Tensor) -> Tensor:
        """Return `[batch, columns]` ranges from right to left, divided by the camera's height."""
        probabilities = self.logits(views).softmax(1)
        nearer = probabilities.cumsum(1) - probabilities
        row = ((_QUANTILE - nearer) / (probabilities + 1e-9)).clamp(0, 1).sum(1)
        angle = -self.view.bottom - row / _ROWS * (self.view.top - self.view.bottom)
        return 1 / angle.clamp(min=_MIN_ANGLE).tan()

    def logits(self, views: Tensor, precision: str = "float32") -> Tensor:
        """Return `[batch, rows, columns]`, from the bottom right of the view."""
        # Logarithms turn the exposure and the colour of the light into an offset. That offset is
        # measured in the middle of the view, which every camera covers, and subtracted.
        logs = views.flatten(2).float().add_(12).log_()
        offset = logs.unflatten(2, (-1, 3))[:, 16:40:2, 24:72:4].mean((1, 2))
        inputs = logs.sub_(offset.repeat(1, VIEW_WIDTH)[:, None]).unflatten(2, (-1, 3))
        half = training_dtype(precision, views.device) == torch.bfloat16
        with torch.autocast(views.device.type, torch.bfloat16, enabled=half):
            fine = self.fine(inputs.permute(0, 3, 1, 2))
            coarse = self.coarse(middle := self.middle(fine))
            whole = self.whole(coarse.mean(3).flatten(1))[..., None, None]
            middle = middle + functional.interpolate(self.to_middle(coarse) + whole, scale_factor=2)
            scores = self.scores(
                fine + functional.interpolate(self.to_fine(middle), scale_factor=2)
            )
        return scores[:, 0].float().flip(1, 2) + self.row_scores

    def loss(self, views: Tensor, ranges: Tensor, precision: str) -> Tensor:
        """Return the cross-entropy, over the columns whose range is above 0."""
        span = self.view.top - self.view.bottom
        row = ((-self.view.bottom - (1 / ranges).atan()) / span * _ROWS - 0.5).clamp(0, _ROWS - 1)
        rows = torch.arange(_ROWS, device=views.device)[:, None]
        wanted = (1 - (rows - row[:, None]).abs()).clamp(min=0)
        errors = -(wanted * self.logits(views, precision).log_softmax(1)).sum(1)
        return (errors * (ranges > 0)).sum() / (ranges > 0).sum().clamp(min=1)

    def exported(self) -> bytes:
        views = torch.zeros(2, VIEW_HEIGHT, VIEW_WIDTH, 3, dtype=torch.uint8)
        model = onnx.compose.add_prefix(trace_onnx(self, {"view": views}, ["ranges"]), PREFIX)
        onnx.helper.set_model_props(model, {VIEW_KEY: json.dumps(self.view._asdict())})
        return model.SerializeToString()
