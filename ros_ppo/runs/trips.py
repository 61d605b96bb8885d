"""Trips through a building: how short they were, and a drawing of them."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

TripRecord = Mapping[str, Any]

LEGEND = (
    "Green trips arrived. Red ones failed at the cross, short of the ring, and are drawn with the "
    "boxes that the map did not show. The robot cannot reach the purple floor from the white."
)
_WIDTH, _GAP, _COLUMNS = 900, 10, 3
_MOST_ARRIVED, _MOST_FAILED = 60, 30  # In one drawing.
_GREEN, _RED = "#2a9d5c", "#d62839"


def spl(trips: Sequence[TripRecord]) -> float:
    """Return success weighted by path length (Anderson et al., 2018): 1 is always the shortest."""
    return statistics.fmean(
        (trip["ending"] == "success") * min(trip["shortest"] / max(trip["driven"], 1e-9), 1.0)
        for trip in trips
    )


def trip_picture(trips: Sequence[TripRecord], walls: Sequence[Mapping[str, Any]]) -> str:
    """Return SVG of the trips on each floor in `walls`. Only numbers are taken from either."""
    columns = max(min(len(walls), _COLUMNS), 1)
    side, panels, height = (_WIDTH - _GAP * (columns - 1)) / columns, [], 0.0
    for index, each in enumerate(walls):
        corners = np.concatenate(each["floor"]).astype(float)
        low, high = corners.min(0) - 0.2, corners.max(0) + 0.2
        scale = side / (high - low).max()
        row, column = divmod(index, columns)
        left, top, (wide, tall) = column * (side + _GAP), row * (side + _GAP), (high - low) * scale
        height = max(height, top + tall)
        own = [trip for trip in trips if trip["region"] == each["region"]]
        panels.append(
            f'<g transform="translate({left:.0f} {top:.0f})">'
            f'<rect width="{wide:.0f}" height="{tall:.0f}" fill="#555b66"/>'
            f"{_panel(each, own, len(walls), (low[0], high[1]), scale)}</g>"
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height:.0f}" fill="none" '
        f'stroke-linejoin="round" role="img"><title>{LEGEND}</title>{"".join(panels)}</svg>'
    )


def _panel(walls: Any, trips: list[TripRecord], panels: int, corner: Any, scale: float) -> str:
    def lines(each: Iterable[Any], ending: str = "") -> str:
        pixels = ((np.array(points, float) - corner) * (scale, -scale) for points in each)
        return "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in p) + ending for p in pixels)

    arrived = [t for t in trips if t["ending"] == "success"][: _MOST_ARRIVED // panels]
    failed = [t for t in trips if t["ending"] != "success"][:_MOST_FAILED]
    floor, cut_off = (lines(walls.get(key, ()), "Z") for key in ("floor", "unreachable"))
    boxes = lines((box for trip in failed for box in trip["boxes"]), "Z")
    crosses = lines((t["path"][-1:] for t in failed), "m-4-4l8 8m0-8l-8 8")
    rings = lines(([t["goal"]] for t in failed), "m-3 0a3 3 0 106 0a3 3 0 10-6 0")
    good, bad = (lines(t["path"] for t in some) for some in (arrived, failed))
    return (
        f'<path d="{floor}" fill="#fff" fill-rule="evenodd"/>'
        f'<path d="{cut_off}" fill="#c9b6e4" fill-rule="evenodd"/>'
        f'<path d="{good}" stroke="{_GREEN}" opacity="0.7"/>'
        f'<path d="{boxes}" fill="#e9b44c"/>'
        f'<path d="{bad}{rings}" stroke="{_RED}"/>'
        f'<path d="{crosses}" stroke="{_RED}" stroke-width="2.5"/>'
    )
