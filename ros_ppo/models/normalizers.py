"""Running statistics, kept as buffers so that checkpoints and exports carry them."""

import torch
from torch import Tensor, nn

_MIN_STD = 1e-2
_RETURN_DECAY = 0.95


class _Moments(nn.Module):
    mean: Tensor
    std: Tensor
    count: Tensor

    def __init__(self, size: int, decay: float) -> None:
        super().__init__()
        self._decay = decay
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("std", torch.ones(size))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))

    @torch.no_grad()
    def update(self, batch: Tensor) -> None:
        """Add `[samples, size]` to the statistics."""
        self.count.mul_(self._decay).add_(len(batch))
        share = len(batch) / float(self.count)
        variance, mean = torch.var_mean(batch.float(), 0, correction=0)
        shift = mean - self.mean
        pooled = (1 - share) * (self.std**2 + share * shift**2) + share * variance
        self.mean.add_(share * shift)
        self.std.copy_(pooled.sqrt())


class ObservationNormalizer(_Moments):
    """Scales a vector by the mean and deviation of all samples so far.

    Values beyond `outlier` deviations are clipped.
    """

    def __init__(self, size: int, outlier: float) -> None:
        super().__init__(size, decay=1.0)
        self.features, self._outlier = size, outlier

    def forward(self, vector: Tensor) -> Tensor:
        scaled = (vector.float() - self.mean) / (self.std + _MIN_STD)
        return scaled.clamp(-self._outlier, self._outlier)


class ValueHead(_Moments):
    """Predicts returns on a unit scale, as in PopArt (van Hasselt et al. 2016, arXiv:1602.07714).

    When the scale changes, the layer is adjusted so that its predictions stay the same.
    """

    def __init__(self, features: int) -> None:
        super().__init__(1, decay=_RETURN_DECAY)
        self.layer = nn.Linear(features, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.layer(features).squeeze(-1)

    def normalize(self, returns: Tensor) -> Tensor:
        return (returns - self.mean) / self.std

    def denormalize(self, values: Tensor) -> Tensor:
        return values * self.std + self.mean

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        first, mean, std = not self.count, self.mean.clone(), self.std.clone()
        self.update(returns[:, None])
        self.std.clamp_(min=_MIN_STD)
        if not first:  # An untrained layer has no predictions worth keeping.
            self.layer.weight.mul_(std / self.std)
            self.layer.bias.mul_(std).add_(mean - self.mean).div_(self.std)
