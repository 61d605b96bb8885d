"""Laser scans to sectors. Ranges are `[..., rays]`, of one robot or of many."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.sensors import Mounting, ObservationSettings
from ros_ppo.spec import Array

_LEAST_KNOWN = 0.25
_DROPOUT_REACH = 0.13  # Radians to each side in which a known ray stands in for a dropped one.
_ROUNDING = 1e-3  # Radians. A message's angles are float32, and often typed with few digits.


class Geometry(NamedTuple):
    """As `sensor_msgs/LaserScan` has them, in the scanner's own frame."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float


def scan_in(message: Any, *, needs_angles: bool = True) -> tuple[Array, Geometry]:
    """Return a `LaserScan`'s raw ranges and geometry. Raises if it is blind or malformed."""
    geometry = Geometry(*(float(getattr(message, name)) for name in Geometry._fields))
    ranges = np.asarray(message.ranges, np.float32)
    if not len(ranges):
        raise RosPpoError("the scan is empty")
    if not math.isfinite(geometry.angle_min + geometry.angle_increment):
        raise RosPpoError("the scan's angles are NaN or infinite")
    if needs_angles and len(ranges) > 1 and not geometry.angle_increment:
        raise RosPpoError("the scan's angle_increment is 0, so its rays have no direction")
    unknown = int(np.isnan(measured(ranges, geometry)).sum())
    if unknown > (1 - _LEAST_KNOWN) * len(ranges):
        raise RosPpoError(
            f"the scanner is blind: {unknown} of {len(ranges)} rays are NaN, 0 or below range_min"
        )
    return ranges, geometry


def measured(ranges: Array, geometry: Geometry) -> Array:
    """Return metres as REP 117 means them: infinity is clear, 0 too near and NaN unknown."""
    ranges = np.asarray(ranges, np.float32)
    metres = ranges.copy()
    if geometry.range_max > 0:
        metres[ranges > geometry.range_max] = np.inf
    invalid = (ranges <= 0) | (ranges < geometry.range_min)
    if invalid.any():
        metres[invalid] = np.where(np.isneginf(ranges[invalid]), 0, np.nan)
    return metres


def bearings(geometry: Geometry, rays: int, mounting: Mounting) -> Array:
    """Return each ray's direction on the base: 0 is ahead, and left is positive."""
    angles = geometry.angle_min + geometry.angle_increment * np.arange(rays)
    return mounting.yaw + (-angles if mounting.upside_down else angles)


def nearest_around(metres: Array, geometry: Geometry) -> Array:
    """Return the nearest known return beside each ray. NaN is left in a wide unknown gap."""
    rays, step = metres.shape[-1], abs(geometry.angle_increment) or math.tau
    reach = min(math.ceil(_DROPOUT_REACH / step), rays)
    around = np.arange(-reach, rays + reach)
    full_circle = (rays + 1) * step >= math.tau
    padded = metres.take(around, -1, mode="wrap" if full_circle else "clip")
    return np.fmin.reduce(sliding_window_view(padded, rays, -1), -2)


def sectors(ranges: Array, geometry: Geometry, settings: ObservationSettings) -> Array:
    """Return float32 `[..., beams]`: each sector's nearest return, as a share of `max_range`.

    Sectors run from right to left over `field_of_view`. Straight ahead begins sector `beams / 2`.
    """
    metres = measured(ranges, geometry)
    layout = _layout(geometry, metres.shape[-1], settings)
    dropped, cautious = np.isnan(metres), settings.unknown == "near"
    if cautious and dropped.any():
        beside = nearest_around(metres, geometry)
        metres[np.isnan(beside)] = 0
        nearest = layout.nearest(metres)
        nearest = np.where(np.isnan(nearest), layout.nearest(beside), nearest)
    else:
        nearest = layout.nearest(metres)
    nearest[..., layout.unseen] = 0 if cautious else np.inf
    return np.fmin(nearest / np.float32(settings.max_range), np.float32(1))


def sector_edges(settings: ObservationSettings) -> Array:
    """Return the `beams + 1` directions on the base between which the sectors lie."""
    view = min(settings.field_of_view, math.tau)
    return np.linspace(-view / 2, view / 2, settings.beams + 1)


def unseen_sectors(geometry: Geometry, rays: int, settings: ObservationSettings) -> Array:
    """Return the indices of the sectors that lie outside what the scanner sweeps."""
    return _layout(geometry, rays, settings).unseen


class _Layout(NamedTuple):
    rays: Array
    """`[most, beams]`: the rays in each sector, repeated to one length."""
    unseen: Array

    def nearest(self, metres: Array) -> Array:
        return np.fmin.reduce(metres.take(self.rays, -1), -2)


@functools.lru_cache(maxsize=32)
def _layout(geometry: Geometry, rays: int, settings: ObservationSettings) -> _Layout:
    beams, view = settings.beams, min(settings.field_of_view, math.tau)
    if settings.sectors_by == "index":
        edges = np.arange(beams + 1) * rays // beams
        return _Layout(_padded(edges[:-1], np.maximum(np.diff(edges), 1)), np.arange(0))
    angles, width = bearings(geometry, rays, settings.mounting), view / beams
    rounding = min(_ROUNDING, width / 4)
    from_right = (angles + view / 2 + rounding) % math.tau
    sector = (from_right // width).astype(int)
    sector[(sector >= beams) & (from_right <= view + 2 * rounding)] = beams - 1
    order = np.argsort(sector, kind="stable")
    counts = np.bincount(sector, minlength=beams)[:beams]
    members = order.take(_padded(np.cumsum(counts) - counts, np.maximum(counts, 1)), mode="clip")
    # A sector between two rays takes the ray that is closest to its middle.
    empty = np.flatnonzero(counts == 0)
    middles = (empty[:, None] + 0.5) * width - view / 2
    off = np.abs((angles - middles + math.pi) % math.tau - math.pi)
    members[:, empty] = off.argmin(-1)
    reach = (abs(geometry.angle_increment) + width) / 2
    return _Layout(members, empty[off.min(-1) > reach - rounding])


def _padded(starts: Array, counts: Array) -> Array:
    return starts + np.minimum(np.arange(counts.max())[:, None], counts - 1)
