"""Trips through a building: how short they were, and a drawing of them."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

Trip = Mapping[str, Any]


def spl(trips: Sequence[Trip]) -> float:
    """Return success weighted by path length (Anderson et al., 2018): 1 is always the shortest."""
    return statistics.fmean(
        (trip["ending"] == "success") * min(trip["shortest"] / max(trip["driven"], 1e-9), 1.0)
        for trip in trips
    )
