"""bfloat16 for the large products of training. Weights, outputs and acting stay float32."""

from __future__ import annotations

import torch


def training_dtype(precision: str, device: torch.device, *, large: bool) -> torch.dtype:
    """Unless the layers are `large`, converting costs more than it saves."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    reduced = precision == "bfloat16" or (precision == "auto" and native and large)
    return torch.bfloat16 if reduced else torch.float32


def autocast(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    """Return a reusable context for forward passes. Leave it before the weights change."""
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def product_dtype(device: torch.device) -> torch.dtype:
    """Return what products are done in now. bfloat16 holds a pixel's byte exactly."""
    return torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
