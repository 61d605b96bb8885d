"""Turns a dict of observations into features."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from ros_ppo.models.normalizers import ObservationNormalizer
from ros_ppo.settings.learning import PolicySettings
from ros_ppo.spec import ObservationSpec

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU}


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def mlp(sizes: Sequence[int], activation: str) -> nn.Sequential:
    """Return layers from `sizes[0]` to `sizes[-1]`, each with an activation."""
    layers: list[nn.Module] = []
    for inputs, outputs in zip(sizes, sizes[1:], strict=False):
        layers += [linear(inputs, outputs), _ACTIVATIONS[activation]()]
    return nn.Sequential(*layers)


class ImageEncoder(nn.Module):
    """A small CNN from `[batch, height, width, channels]` to normalised features.

    No windows overlap: the first layer takes patches, and each later one 2x2 of the last one's
    outputs. With the pixels in the right order, every convolution is then one matrix product,
    which a CPU does several times as fast. Black is added where an edge fills no window.
    """

    order: Tensor
    word_order: Tensor

    def __init__(self, spec: ObservationSpec, settings: PolicySettings) -> None:
        super().__init__()
        height, width, channels = (int(side) for side in spec.shape)
        side, widths = min(height, width), settings.image_channels
        patch = max(1, min(4, side // 8), side // 16)  # Leaves 8 to 16 patches along that side.
        cell = patch << (len(widths) - 1)
        rows, columns = math.ceil(height / cell), math.ceil(width / cell)
        self._padding = (0, 0, 0, columns * cell - width, 0, rows * cell - height)
        self._line = patch * channels
        self.scale = 2 / 255 if spec.dtype == "uint8" else 1.0
        order = _window_order(rows, columns, patch, len(widths) - 1)
        self._lines = len(order)
        self.register_buffer("order", order, persistent=False)
        words, spare = divmod(self._line * getattr(torch, spec.dtype).itemsize, 4)
        word_order = order[:, None] * words + torch.arange(0 if spare else words)
        self.register_buffer("word_order", word_order.flatten(), persistent=False)
        inputs = [patch * self._line, *(4 * each for each in widths[:-1])]
        self.convolutions = nn.ModuleList(map(linear, inputs, widths))
        self.projection = linear(rows * columns * widths[-1], settings.image_features)
        self.layers = cast(list[nn.Linear], [*self.convolutions, self.projection])
        self.norm = nn.LayerNorm(settings.image_features)

    def forward(self, images: Tensor) -> Tensor:
        first = for_raw_pixels(self.layers[0].weight, self.layers[0].bias, self.scale)
        maps = nn.functional.linear(self.patches(images).float(), *first)
        for layer in self.layers[1:]:
            maps = layer(maps.relu_().view(-1, layer.in_features))
        return self.norm(maps).relu_()

    def patches(self, images: Tensor) -> Tensor:
        """Return a row of raw pixels for each patch."""
        if any(self._padding):
            images = nn.functional.pad(images, self._padding)
        if torch.jit.is_tracing() or not len(self.word_order):
            lines = images.reshape(-1, self._lines, self._line).index_select(1, self.order)
        else:  # torch gathers single floats twice as fast as short runs of bytes.
            words = images.flatten(1).contiguous().view(torch.float32)
            lines = words.index_select(1, self.word_order).view(images.dtype)
        return lines.view(-1, self.layers[0].in_features)


def for_raw_pixels(weight: Tensor, bias: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """A CNN's first layer takes `pixels * scale - 1`. Its weights are fewer to change than they."""
    return weight * scale, bias - weight.sum(1)


def _window_order(rows: int, columns: int, patch: int, halvings: int) -> Tensor:
    """Order the lines of an image's patches so that each window, at each depth, is one run."""
    down, across = (rows, *[2] * halvings), (columns, *[2] * halvings)
    lines = torch.arange(rows * columns * patch * 4**halvings).view(*down, patch, *across)
    by_depth = [axis for depth in range(len(down)) for axis in (depth, len(down) + 1 + depth)]
    return lines.permute(*by_depth, len(down)).flatten()


class Encoders(nn.Module):
    """A CNN for each image and a normaliser for each vector. The actor and critic share them."""

    def __init__(
        self,
        observations: Mapping[str, ObservationSpec],
        settings: PolicySettings,
        outlier: float = 10.0,
    ) -> None:
        super().__init__()
        # A list, since a ModuleDict refuses names such as `type`, `keys` or `a.b`.
        self._places = {key: place for place, key in enumerate(sorted(observations))}
        self._sizes = {
            key: settings.image_features if each.is_image else each.shape[0]
            for key, each in observations.items()
        }
        self.parts = nn.ModuleList(
            ImageEncoder(each, settings)
            if each.is_image
            else ObservationNormalizer(each.shape[0], outlier)
            for _, each in sorted(observations.items())
        )

    def size(self, keys: Iterable[str]) -> int:
        return sum(self._sizes[key] for key in keys)

    def forward(self, observations: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {key: self.part(key)(value) for key, value in observations.items()}

    def part(self, key: str) -> nn.Module:
        return self.parts[self._places[key]]

    def update_statistics(self, observations: Mapping[str, Tensor], rows: Tensor) -> None:
        """Show the normalisers the chosen rows."""
        for key, value in observations.items():
            if isinstance(part := self.part(key), ObservationNormalizer):
                part.update(value[rows])


def joined(features: Mapping[str, Tensor], keys: Iterable[str]) -> Tensor:
    return torch.cat([features[key] for key in sorted(keys)], -1)


def parted(whole: Tensor, features: Mapping[str, Tensor], keys: Iterable[str]) -> dict[str, Tensor]:
    """Split what is shaped like `joined(features, keys)` into the part of each key."""
    sizes = {key: features[key].shape[-1] for key in sorted(keys)}
    return dict(zip(sizes, whole.split_with_sizes([*sizes.values()], -1), strict=True))
