"""Networks that treat all of the action's choices alike, from the `sweeps` observation."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import MOVING_GAPS, STILL_GAPS, SWEEP_FEATURES

_GAPS = MOVING_GAPS + STILL_GAPS
# Metres. A wall's place is surer than a person's, and a person's less sure with time.
_FADES = (*(0.12 + 0.03 * span for span in range(MOVING_GAPS)), *[0.04] * STILL_GAPS)
_POOLED, _WIDTH = 16, 48
_GAIN = 6.0  # Neighbouring choices have similar features, and their logits must differ.


def _closeness(sweeps: Tensor) -> Tensor:
    """Return `[batch, choice, gap]`: 1 at a touch, and near 0 for a wide gap."""
    gaps = sweeps.reshape(sweeps.shape[0], -1, SWEEP_FEATURES)[..., :_GAPS]
    return 2 * torch.sigmoid(-gaps / gaps.new_tensor(_FADES))


class SweepEncoder(nn.Module):
    """Says how much room the best choice has, and the average one."""

    features = 2 * _POOLED

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(_GAPS, _POOLED)

    def forward(self, sweeps: Tensor) -> Tensor:
        each = self.layer(2 * _closeness(sweeps) - 1).relu()
        return torch.cat([each.mean(1), each.amax(1)], -1)


class ChoiceScorer(nn.Module):
    """Gives each choice's logit, with the same weights for all of them.

    What it learns about one choice therefore holds for every other.
    """

    commands: Tensor

    def __init__(self, settings: Settings, key: str, context: int) -> None:
        super().__init__()
        action, self._key = settings.action, key
        self._bearings = settings.bearing_observations
        scales = [action.top_speed] * (len(action.low) - 1) + [action.top_turn_rate]
        self.register_buffer("commands", torch.tensor(action.commands) / torch.tensor(scales))
        self._top_speed = action.top_speed
        features = _GAPS + len(scales) + 2 * len(self._bearings)
        self.own, self.direct = nn.Linear(features, _WIDTH), nn.Linear(features, 1, bias=False)
        nn.init.zeros_(self.direct.weight)
        self.context = nn.Linear(context, _WIDTH, bias=False)
        self.hidden, self.logit = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, 1, bias=False)

    def describe(self, observations: Mapping[str, Tensor]) -> Tensor:
        """Return `[batch, choice, ...]`: its gaps, its speeds, and how it follows the route."""
        sweeps = observations[self._key]
        x, y, yaw = sweeps.reshape(sweeps.shape[0], -1, SWEEP_FEATURES)[..., _GAPS:].split(1, -1)
        parts = [2 * _closeness(sweeps), self.commands.abs() + torch.zeros_like(x)]
        for bearing in (observations[key][:, -1:, None] for key in self._bearings):
            progress = (x * bearing.cos() + y * bearing.sin()) / self._top_speed
            parts += [2 * progress, 2 * ((bearing - yaw) / 2).sin().abs() - 1]
        return torch.cat(parts, -1)

    def forward(self, context: Tensor, described: Tensor) -> Tensor:
        hidden = (self.own(described) + self.context(context).unsqueeze(-2)).relu()
        return _GAIN * (self.direct(described) + self.logit(self.hidden(hidden).relu()))[..., 0]
