"""Turns a dict of observations into features."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor, nn

from ros_ppo.models.convolutions import HalvingConvolution, PatchConvolution
from ros_ppo.models.normalizers import ObservationNormalizer
from ros_ppo.settings.learning import PolicySettings
from ros_ppo.spec import ObservationSpec

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU}
_IMAGES_AT_ONCE = 256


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

    The first layer takes patches that do not overlap, at a tenth of the cost of NatureCNN's.
    """

    def __init__(self, spec: ObservationSpec, settings: PolicySettings) -> None:
        super().__init__()
        height, width, channels = (int(side) for side in spec.shape)
        scale = 2 / 255 if spec.dtype == "uint8" else 1.0
        layers: list[nn.Module] = []
        side = min(height, width)
        patch = max(1, min(4, side // 8), side // 16)  # Leaves 8 to 16 patches along that side.
        for depth, outputs in enumerate(settings.image_channels):
            convolution: nn.Conv2d
            if depth:
                convolution = HalvingConvolution(channels, outputs)
                height, width = math.ceil(height / 2), math.ceil(width / 2)
            else:
                convolution = PatchConvolution(channels, outputs, patch, scale)
                height, width = height // patch, width // patch
            nn.init.orthogonal_(convolution.weight, math.sqrt(2))
            layers.append(convolution)
            channels = outputs
        self.convolutions = nn.Sequential(*layers)
        self.projection = linear(height * width * channels, settings.image_features)
        self.norm = nn.LayerNorm(settings.image_features)

    def forward(self, images: Tensor) -> Tensor:
        if torch.is_grad_enabled() or torch.jit.is_tracing():
            return self._encode(images)
        # A whole rollout as floats would take four times the buffer's memory.
        return torch.cat([self._encode(part) for part in images.split(_IMAGES_AT_ONCE)])

    def _encode(self, images: Tensor) -> Tensor:
        if images.is_cpu and torch.is_autocast_enabled("cpu"):
            maps = images
            for convolution in self.convolutions:
                maps = convolution.by_product(maps)  # type: ignore[operator]
            flat = maps.permute(1, 2, 0, 3).flatten(0, 2).T
        else:
            flat = self.convolutions(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)
        return torch.relu(self.norm(self.projection(flat)))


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
        return {key: self.parts[self._places[key]](value) for key, value in observations.items()}

    def update_statistics(self, observations: Mapping[str, Tensor], rows: Tensor) -> None:
        """Show the normalisers the chosen rows."""
        for key, value in observations.items():
            if isinstance(part := self.parts[self._places[key]], ObservationNormalizer):
                part.update(value[rows])


def joined(features: Mapping[str, Tensor], keys: Iterable[str]) -> Tensor:
    return torch.cat([features[key] for key in sorted(keys)], -1)
