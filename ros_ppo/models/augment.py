"""Random changes to images that should not change the action."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from ros_ppo.settings.learning import AugmentSettings


def augment(observations: Mapping[str, Tensor], settings: AugmentSettings) -> dict[str, Tensor]:
    """Augment each image of a `[batch, ...]` independently. Depth is only shifted."""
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
    left, right = (edge.expand(-1, -1, most, -1) for edge in (images[:, :, :1], images[:, :, -1:]))
    padded = torch.cat([left, images, right], 2)
    # Every run of `width` pixels, as a view, so that each new row is one plain copy.
    runs = padded.flatten().unfold(0, width * channels, channels)
    down, across = torch.randint(-most, most + 1, (2, count, 1), device=images.device)
    rows = (torch.arange(height, device=images.device) + down).clamp_(0, height - 1)
    rows += height * torch.arange(count, device=images.device)[:, None]
    firsts = rows * padded.shape[2] + most + across
    return runs.index_select(0, firsts.flatten()).view(images.shape)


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
