"""What a scan shows in a direction of travel."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ros_ppo.spec import Array

_AHEAD = 0.5  # Radians to each side of the direction of travel that may have no blind gap.
_ROUNDING = 0.05


class Surroundings(NamedTuple):
    """For each ray: its direction on the base, its range, and whether it is in a blind gap."""

    bearings: Array
    metres: Array
    blind: Array

    def obstacle(self, direction: float, distance: float, angle: float) -> bool:
        off = self._off(direction)
        cone = off <= max(angle, self._step / 2)  # However narrow, it has the nearest ray.
        return bool((self.metres[cone] < distance).any())

    def covers(self, direction: float) -> bool:
        """Return whether the scanner sweeps that way at all."""
        return bool(self._off(direction).min() <= self._step + _ROUNDING)

    def blind_towards(self, direction: float, angle: float) -> bool:
        off, angle = self._off(direction), max(angle, self._step / 2)
        ahead, cone = self.blind[off <= min(angle, _AHEAD)], self.blind[off <= angle]
        return bool(ahead.any() or 2 * cone.sum() > len(cone))

    @property
    def _step(self) -> float:
        return float(abs(self.bearings[1] - self.bearings[0])) if len(self.bearings) > 1 else 0.0

    def _off(self, direction: float) -> Array:
        return np.abs((self.bearings - direction + math.pi) % math.tau - math.pi)
