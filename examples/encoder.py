"""A camera encoder of your own: -p observations.image.encoder:=examples/encoder.py:SmallCnn"""

import torch
from torch import Tensor, nn


class SmallCnn(nn.Module):
    def __init__(self, shape: tuple[int, int, int]) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv2d(shape[0], 16, 4, stride=4),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
        )
        size = self.convolutions(torch.zeros(1, *shape)).shape[1]
        self.head = nn.Sequential(nn.Linear(size, 128), nn.LayerNorm(128), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        """From `[batch, channels, height, width]`, 0 to 1, to `[batch, features]`."""
        return self.head(self.convolutions(2 * images - 1))
