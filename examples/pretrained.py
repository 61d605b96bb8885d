"""A frozen DINOv2 (Oquab et al. 2023, arXiv:2304.07193) under a small head that learns.

The learner needs `pip install transformers`, and downloads 88 MB once. The robot needs neither.
"""

import torch
from torch import Tensor, nn
from transformers import AutoModel

MODEL = "facebook/dinov2-small"  # Or a folder that holds it.
PATCHES = 7  # Along each side, of 14 pixels each. The time grows with their square.


class Columns(nn.Module):
    """DINOv2's features, averaged down each column: a robot needs what is left and what right."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(MODEL, attn_implementation="eager")
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        resized = nn.functional.interpolate(images, size=14 * PATCHES, mode="bilinear")
        tokens = self.model((resized - self.mean) / self.std).last_hidden_state
        return tokens[:, 1:].unflatten(1, (PATCHES, PATCHES)).mean(1)


class Dino(nn.Module):
    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()
        if shape[0] != 3:
            raise ValueError("DINOv2 takes one RGB frame")
        self.trunk = Columns().requires_grad_(False)
        width = self.trunk.model.config.hidden_size
        self.head = nn.Sequential(
            nn.Linear(width, 16), nn.Flatten(), nn.LayerNorm(16 * PATCHES), nn.ReLU()
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.trunk(images))
