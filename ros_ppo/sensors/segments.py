"""Cuts a scan into segments that may each be a person's body or leg, and finds their centres.

A scan here is `[rays]` metres with `(first, step)`: the first ray's direction, and the angle
between rays. Places are relative to the scanner.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ros_ppo.compiled import compiled, lean
from ros_ppo.sensors.rays import is_all_round
from ros_ppo.spec import Array

SEGMENT = np.dtype(
    [
        ("first", int),  # Rays. The numbers run on past the last ray of a full circle.
        ("last", int),
        ("first_free", bool),  # The next ray reaches farther, so this is the thing's own edge.
        ("last_free", bool),
        ("half_width", float),
        ("metres", float),  # The mean range.
    ],
    align=True,
)
_WIDEST = 0.85  # Metres.
_WIDEST_ANGLE = 1.6  # Radians. Only what touches the scanner fills more.
_JUMP = 0.09  # Metres between the ranges of two rays, beyond what their spacing explains.
_NOTCH, _SHOULDER = 0.07, 0.2  # Two people side by side leave a notch so deep, within so far.
_DROPOUT = 0.05  # Radians of unknown rays that a segment may span.


@compiled
def segments(metres: Array, step: float, reach: float) -> Array:
    """Return the `SEGMENT`s within `reach` that are no wider than a person."""
    rays, size, count = len(metres), abs(step), 0
    found, start = np.empty(rays, SEGMENT), 0
    if is_all_round(step, rays):  # Begin at the farthest ray, which is not inside a near thing.
        start = int(np.where(np.isnan(metres), 0, metres).argmax())
    first, last, free, total, hits = start, -1, False, 0.0, 0
    for ray in range(start, start + rays + 1):
        here = metres[ray % rays] if ray < start + rays else math.inf
        if math.isnan(here):
            continue
        before = metres[last % rays] if last >= 0 else math.nan
        apart = (ray - last) * size
        adjacent = apart < max(_DROPOUT, 1.5 * size) and (start > 0 or ray < rays)
        joined = adjacent and abs(here - before) < _JUMP + 2 * min(here, before) * apart
        if not joined or (before < reach and _is_notch(metres, last, size)):
            angle, mean = (last - first + 1) * size, total / max(hits, 1)
            if hits and angle * mean < _WIDEST and 0 < mean < reach:
                each, count = found[count], count + 1
                each.first, each.last, each.first_free = first, last, free
                each.last_free = adjacent and not joined and here > before
                each.half_width, each.metres = _half_width(angle, mean), mean
            first, free, total, hits = ray, adjacent and not joined and before > here, 0.0, 0
        last, total, hits = ray, total + here, hits + 1
    return found[:count]


@lean
def _half_width(angle: float, metres: float) -> float:
    """A round thing is widest behind its face, by about 0.8 of its radius."""
    sine = math.sin(min(angle, _WIDEST_ANGLE) / 2)
    return metres * sine / (1 - 0.8 * sine)


@lean
def centre(
    metres: Array, rays: tuple[float, float], segment: Any, radius: float
) -> tuple[float, float]:
    """Return the centre of a round thing. `radius` counts where a part of the thing is hidden."""
    (first, step), middle = rays, (segment.first + segment.last) / 2
    whole = segment.first_free and segment.last_free
    radius = segment.half_width if whole else max(segment.half_width, radius)
    hidden = (radius - segment.half_width) / (segment.metres * abs(step))
    middle += hidden * (int(segment.first_free) - int(segment.last_free))
    total, hits = 0.0, 0
    for ray in range(segment.first, segment.last + 1):
        away = metres[ray % len(metres)]
        if not math.isnan(away):
            beside = away * (ray - middle) * step
            total += math.sqrt(max(away**2 - beside**2, 0.0))
            total, hits = total + math.sqrt(max(radius**2 - beside**2, 0.0)), hits + 1
    bearing = first + middle * step
    return total / hits * math.cos(bearing), total / hits * math.sin(bearing)


@compiled
def _is_notch(metres: Array, ray: int, size: float) -> bool:
    rays = len(metres)
    here = metres[ray % rays]
    if not (here > metres[(ray - 1) % rays] and here >= metres[(ray + 1) % rays]):
        return False
    left = right = here
    for offset in range(1, min(int(_SHOULDER / (here * size)) + 2, rays // 8)):
        left = min(left, metres[(ray + offset) % rays])
        right = min(right, metres[(ray - offset) % rays])
    return max(left, right) < here - _NOTCH
