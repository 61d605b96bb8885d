"""Random changes to images that should not change the action."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from ros_ppo.settings.learning import AugmentSettings


def augment(observations: Mapping[str, Tensor], settings: AugmentSettings) -> dict[str, Tensor]:
    """Change each image of a `[batch, ...]` on its own. Depth is only shifted."""
    changed = dict(observations)
    for key, images in observations.items():
        if images.ndim != 4:
            continue
        if settings.shift:
            images = _shift(images, settings.shift)
        if images.dtype == torch.uint8 and (
            settings.brightness or settings.color or settings.noise
        ):
            images = _recolor(images, settings)
        changed[key] = images
    return changed


def _shift(images: Tensor, most: int) -> Tensor:
    """Move images by whole pixels, repeating the edge (Kostrikov et al. 2020, arXiv:2004.13649)."""
    count, height, width, channels = images.shape

    def moved(size: int) -> Tensor:
        offsets = torch.randint(-most, most + 1, (count, 1), device=images.device)
        return (torch.arange(size, device=images.device) + offsets).clamp_(0, size - 1)

    rows = moved(height) + height * torch.arange(count, device=images.device)[:, None]
    lines = images.reshape(count * height, width * channels).index_select(0, rows.flatten())
    columns = moved(width)[:, :, None] * channels + torch.arange(channels, device=images.device)
    sources = columns.flatten(1)[:, None].expand(-1, height, -1)
    return lines.view(count, height, -1).gather(2, sources).view(images.shape)


def _recolor(images: Tensor, settings: AugmentSettings) -> Tensor:
    def gain(channels: int, most: float) -> Tensor:
        shape = (len(images), 1, 1, channels)
        return torch.empty(shape, device=images.device).uniform_(1 - most, 1 + most)

    channels = images.shape[-1]
    colors = 3 if channels % 3 == 0 else 1
    tint = gain(colors, settings.color).repeat(1, 1, 1, channels // colors)
    pixels = images * (gain(1, settings.brightness) * tint)
    if settings.noise:
        pixels.add_(torch.randn_like(pixels), alpha=255 * settings.noise)
    return pixels.clamp_(0, 255).to(torch.uint8)
