"""Where the learner computes, and in what precision."""

from __future__ import annotations

import functools
from pathlib import Path

import torch

from ros_ppo.errors import RosPpoError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise RosPpoError(f"device is {name}, but torch finds no such GPU: set device to auto")
    return device


def training_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Return the built-in CNN's dtype. bfloat16 halves its time on a CPU that supports it."""
    native = precision == "auto" and device.type == "cpu" and _cpu_has_bfloat16()
    return torch.bfloat16 if native or precision == "bfloat16" else torch.float32


@functools.cache
def _cpu_has_bfloat16() -> bool:
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
