"""Turns a dict of observations into features."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from ros_ppo.errors import RosPpoError
from ros_ppo.models.choices import SweepEncoder
from ros_ppo.models.clearances import ClearanceEncoder
from ros_ppo.models.devices import training_dtype
from ros_ppo.models.normalizers import ObservationNormalizer
from ros_ppo.models.user_encoder import UserEncoder
from ros_ppo.settings import Settings
from ros_ppo.settings.learning import PolicySettings
from ros_ppo.spec import Array, Arrays, ObservationSpec, Spec

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU}
_TRUNK = "/trunk"
# Larger batches of floats would take several times the rollout's memory, and miss the CPU's cache.
_IMAGES_AT_ONCE, _TRUNK_ROWS_AT_ONCE = 512, 16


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
    which is faster on a CPU than `nn.Conv2d`. The image is padded with black to whole windows.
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
        self.features = settings.image_features

    def forward(self, images: Tensor, precision: str = "float32") -> Tensor:
        dtype = training_dtype(precision, images.device)
        # Fold `pixels * scale - 1` into the first layer, which has fewer weights than pixels.
        first = self.layers[0]
        weight, bias = first.weight * self.scale, first.bias - first.weight.sum(1)
        with torch.autocast(images.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            maps = nn.functional.linear(self.patches(images).to(dtype), weight, bias)
            for layer in self.layers[1:]:
                maps = layer(maps.relu_().view(-1, layer.in_features))
        return self.norm(maps.float()).relu_()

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


def _window_order(rows: int, columns: int, patch: int, halvings: int) -> Tensor:
    """Order the lines of an image's patches so that each layer's windows are contiguous."""
    down, across = (rows, *[2] * halvings), (columns, *[2] * halvings)
    lines = torch.arange(rows * columns * patch * 4**halvings).view(*down, patch, *across)
    by_depth = [axis for depth in range(len(down)) for axis in (depth, len(down) + 1 + depth)]
    return lines.permute(*by_depth, len(down)).flatten()


class Encoders(nn.Module):
    """An encoder for each observation: the user's, or else a CNN, clearances or a normaliser.

    `stored_spec` describes observations after `run_trunks`. `forward` accepts raw and stored ones.
    """

    def __init__(self, spec: Spec, settings: Settings, outlier: float = 10.0) -> None:
        super().__init__()
        named = {
            k: each.encoder for k, each in settings.enabled_observations.items() if each.encoder
        }
        if unknown := named.keys() - spec.observations.keys():
            raise RosPpoError(
                f"observations.{min(unknown)}.encoder is set, but the task's observations are "
                f"{', '.join(spec.observations)}"
            )
        # A list, since a ModuleDict refuses names such as `type`, `keys` or `a.b`.
        self.parts = nn.ModuleList()
        self._places = {key: place for place, key in enumerate(sorted(spec.observations))}
        stored = {}
        for key, each in sorted(spec.observations.items()):
            if key in named:
                self.parts.append(own := UserEncoder(key, named[key], each))
                if own.split:
                    key, each = key + _TRUNK, ObservationSpec(shape=(own.split.size,))
            elif each.is_image:
                self.parts.append(ImageEncoder(each, settings.policy))
            elif key == settings.sweeps_observation:
                self.parts.append(SweepEncoder())
            elif (scan := settings.scan_observations.get(key)) and scan.clearances:
                self.parts.append(ClearanceEncoder(scan, settings))
            else:
                self.parts.append(ObservationNormalizer(each.shape[0], outlier))
            stored[key] = each
        self.stored_spec = spec.model_copy(update={"observations": stored})

    def size(self, keys: Iterable[str]) -> int:
        return sum(self.part(key).features for key in keys)

    def forward(
        self, observations: Mapping[str, Tensor], precision: str = "float32"
    ) -> dict[str, Tensor]:
        """Return the `[batch, features]` of each observation, as float32."""
        features = {}
        for name, batch in observations.items():
            part = self.part(key := name.removesuffix(_TRUNK))
            encode = part if key == name else part.head
            if isinstance(part, ImageEncoder):
                encode = partial(part, precision=precision)
            if batch.ndim == 4 and not (torch.is_grad_enabled() or torch.jit.is_tracing()):
                features[key] = torch.cat([encode(each) for each in batch.split(_IMAGES_AT_ONCE)])
            else:
                features[key] = encode(batch)
        return features

    def part(self, key: str) -> Any:
        return self.parts[self._places[key]]

    @torch.no_grad()
    def run_trunks(self, observations: Arrays, lead: int, device: torch.device) -> Arrays:
        """Replace observations by their frozen trunks' features. Each has `lead` batch axes."""
        stored = {}
        for key, array in observations.items():
            if key + _TRUNK in self.stored_spec.observations:
                rows = torch.from_numpy(array).flatten(0, lead - 1).split(_TRUNK_ROWS_AT_ONCE)
                found = torch.cat([self.part(key).trunk(each.to(device)) for each in rows])
                key, array = key + _TRUNK, found.unflatten(0, array.shape[:lead]).cpu().numpy()
            stored[key] = array
        return stored

    def update_statistics(self, observations: Arrays, rows: Array) -> None:
        """Update the encoders' running statistics with the chosen rows."""
        for key, array in observations.items():
            part = self.part(key.removesuffix(_TRUNK))
            if isinstance(part, ObservationNormalizer | ClearanceEncoder) and rows.any():
                part.update(torch.from_numpy(array[rows]).to(next(part.buffers()).device))


def joined(features: Mapping[str, Tensor], keys: Iterable[str]) -> Tensor:
    return torch.cat([features[key] for key in sorted(keys)], -1)
