"""bfloat16 for the large products of training. Weights, outputs and acting stay float32."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_NATIVE = bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


def training_dtype(precision: str, device: torch.device, *, large: bool) -> torch.dtype:
    """Unless the layers are `large`, converting costs more than it saves."""
    native = device.type == "cpu" and _NATIVE
    reduced = precision == "bfloat16" or (precision == "auto" and native and large)
    return torch.bfloat16 if reduced else torch.float32


def fused_linear(inputs: Tensor, weight: Tensor, bias: Tensor, *, relu: bool) -> Tensor:
    """In bfloat16, oneDNN's own kernel takes two thirds of the time. It has no autograd."""
    if _NATIVE and inputs.dtype == torch.bfloat16 and inputs.is_cpu:
        kernel = torch.ops.mkldnn._linear_pointwise.default
        return kernel(inputs, weight, bias, "relu" if relu else "none", [], "")
    output = nn.functional.linear(inputs, weight, bias)
    return output.relu_() if relu else output
