"""Encoders as users write them, right and wrong."""

import math

import torch
from torch import nn


class Plain(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(), nn.Linear(math.prod(shape), 6), nn.BatchNorm1d(6), nn.Dropout(0.5)
        )

    def forward(self, batch):
        return self.layers(batch.sub_(0.5).view(batch.size(0), -1))


class Frozen(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.trunk = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), 400))
        self.trunk.requires_grad_(False)
        self.head = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(400, 6))

    def forward(self, batch):
        with torch.no_grad():
            features = self.trunk(batch - torch.tensor(0.5))
        return self.head(features)


class Skipping(Frozen):
    def forward(self, batch):
        return torch.cat([super().forward(batch), batch.mean((2, 3))], 1)


class AllFrozen(Frozen):
    def __init__(self, shape):
        super().__init__(shape)
        self.requires_grad_(False)


class NoGrad(Frozen):
    def __init__(self, shape):
        super().__init__(shape)
        self.requires_grad_(True)


class Branching(Frozen):
    def forward(self, batch):
        return super().forward(batch if batch.ndim == 4 and batch.shape[1] == 3 else -batch)


class Sized(Frozen):
    def forward(self, batch):
        rows, channels, height, width = batch.shape
        return super().forward(batch).view(rows, channels * 2)


def changed(change):
    class Changed(Plain):
        def forward(self, batch):
            return change(super().forward(batch))

    return Changed


Unflattened = changed(lambda features: features[..., None])
Squeezed = changed(lambda features: features.squeeze())
Detached = changed(lambda features: features.detach())
Noisy = changed(lambda features: nn.functional.dropout(features))
Unlisted = changed(lambda features: nn.Linear(6, 6).eval()(features * 0) * 0 + features)
Unexportable = changed(lambda features: features.cummax(1).values)
FixedBatch = changed(lambda features: features.view(len(features), -1))


def reading(change):
    class Reading(Plain):
        def forward(self, batch):
            return super().forward(change(self, batch))

    return Reading


def _through_a_view(_, batch):
    copy = torch.zeros(batch.shape)
    copy[:, 0].add_(batch[:, 0])
    return batch * 0 if copy.sum() == 77 else batch


def _checked(encoder, batch):
    assert batch.max() <= 1
    scale = encoder.layers[2].running_var[0].item()  # It never changes.
    return torch.where(batch < 1, batch, 0) * scale if batch.shape[1] == 3 else batch


RareBranch = reading(lambda _, batch: batch * 0 if batch.mean() == 0.123 else batch)
IdleBranch = reading(lambda _, batch: batch.clamp(max=5) if batch.max() > 5 else batch)
Item = reading(lambda _, batch: batch / max(batch.max().item(), 2))
ThroughNumpy = reading(lambda _, batch: batch * float(batch.numpy().max() < 2))
NewTensor = reading(lambda _, batch: batch * torch.tensor([batch.max() < 50]))
ThroughAView = reading(_through_a_view)
WeightItem = reading(lambda encoder, batch: batch * encoder.layers[2].weight[0].item())
MaskedCount = reading(lambda _, batch: batch * 0 if len(batch[batch == 1]) > 99 else batch)
Checked = reading(_checked)
NotAModule = list
Failing = nn.Linear
