"""Laser scans to sectors. Ranges are `[..., rays]`, of one robot or of many."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ros_ppo.robot.body import body_of
from ros_ppo.settings.body import RobotSettings
from ros_ppo.settings.sensors import Mounting, ObservationSettings
from ros_ppo.spec import Array

_WIDE_RAY = 0.1  # Radians. A ray this wide is never taken for a stray.
_TOUCHING = 0.001  # Metres.
_DROPOUT_REACH = 0.13  # Radians to each side in which a known ray replaces a dropped one.
_ROUNDING = 1e-3  # Radians. A message's angles are float32, and often typed with few digits.


class Geometry(NamedTuple):
    """As `sensor_msgs/LaserScan` has them, in the scanner's own frame."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float


class Scan(NamedTuple):
    """Ranges from a scanner. +Inf is clear, 0 too near to measure, and NaN unknown."""

    metres: Array
    geometry: Geometry
    mounting: Mounting
    own: Array | bool = False
    """Which rays end on the robot's own parts. They are NaN."""
    in_view: Array | bool = True
    """In a merged scan, which rays a sensor covers now. The rest hold only what is remembered."""

    @property
    def bearings(self) -> Array:
        return bearings(self.geometry, self.metres.shape[-1], self.mounting)

    @property
    def filled(self) -> Array:
        """The `metres`, where a narrow gap of unknown rays has the range of the rays beside it."""
        gaps = np.isnan(self.metres)
        return (
            np.where(gaps, nearest_around(self.metres, self.geometry), self.metres)
            if gaps.any()
            else self.metres
        )

    def edge_ranges(self, robot: RobotSettings) -> Array:
        """Return the range at which each ray leaves the body."""
        return _edge_ranges(robot, self.geometry, self.metres.shape[-1], self.mounting)


@functools.lru_cache(maxsize=32)
def _edge_ranges(robot: RobotSettings, geometry: Geometry, rays: int, mounting: Mounting) -> Array:
    return body_of(robot).edge_ranges(mounting.x, mounting.y, bearings(geometry, rays, mounting))


def measured(ranges: Array, geometry: Geometry) -> Array:
    """Return a driver's ranges as `Scan.metres`, by the rules of REP 117."""
    ranges = np.asarray(ranges, np.float32)
    valid = (ranges > 0) & (ranges >= np.float32(geometry.range_min))
    if geometry.range_max > 0:
        valid &= (ranges <= np.float32(geometry.range_max)) | np.isposinf(ranges)
    return np.where(valid | np.isneginf(ranges), ranges.clip(0), np.float32("nan"))


def within(scan: Scan, edges: Array, distance: float = 0.0) -> Array:
    """Return which returns are at the body's `edges`, or within a distance of the scanner."""
    return scan.metres < np.maximum(edges + _TOUCHING, distance)


def confirmed(rays: Array, geometry: Geometry, earlier: Array | bool = False) -> Array:
    """Return the marked rays without the strays: those alone, and not marked in the scan before."""
    if abs(geometry.angle_increment) >= _WIDE_RAY or rays.shape[-1] == 1:
        return rays
    return rays & (np.roll(rays, 1, -1) | np.roll(rays, -1, -1) | earlier)


def is_full_circle(step: float, rays: int) -> bool:
    """`step` is the angle between rays. Some drivers leave the last ray out."""
    return (rays + 1) * abs(step) >= math.tau - _ROUNDING


def bearings(geometry: Geometry, rays: int, mounting: Mounting) -> Array:
    """Return each ray's direction on the base: 0 is ahead, and left is positive."""
    angles = geometry.angle_min + geometry.angle_increment * np.arange(rays)
    return mounting.yaw + (-angles if mounting.upside_down else angles)


def nearest_around(metres: Array, geometry: Geometry) -> Array:
    """Return the nearest known return beside each ray. NaN is left in a wide unknown gap."""
    rays, step = metres.shape[-1], abs(geometry.angle_increment) or math.tau
    reach = min(math.ceil(_DROPOUT_REACH / step), rays)
    around = np.arange(-reach, rays + reach)
    padded = metres.take(around, -1, mode="wrap" if is_full_circle(step, rays) else "clip")
    return np.fmin.reduce(sliding_window_view(padded, rays, -1), -2)


def sectors(scan: Scan, settings: ObservationSettings) -> Array:
    """Return float32 `[..., beams]`: each sector's nearest return, as a share of `max_range`.

    Sectors run from right to left over `field_of_view`. Straight ahead begins sector `beams / 2`.
    """
    metres, geometry = np.where(scan.own, np.float32("inf"), scan.metres), scan.geometry
    layout = _layout(geometry, metres.shape[-1], scan.mounting, settings)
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


def unseen_sectors(scan: Scan, settings: ObservationSettings) -> Array:
    """Return the indices of the sectors that lie outside what the scanner sweeps."""
    return _layout(scan.geometry, scan.metres.shape[-1], scan.mounting, settings).unseen


class _Layout(NamedTuple):
    rays: Array
    """`[most, beams]`: the rays in each sector, repeated to one length."""
    unseen: Array

    def nearest(self, metres: Array) -> Array:
        return np.fmin.reduce(metres.take(self.rays, -1), -2)


@functools.lru_cache(maxsize=32)
def _layout(
    geometry: Geometry, rays: int, mounting: Mounting, settings: ObservationSettings
) -> _Layout:
    beams, view = settings.beams, min(settings.field_of_view, math.tau)
    if settings.sectors_by == "index":
        edges = np.arange(beams + 1) * rays // beams
        return _Layout(_padded(edges[:-1], np.maximum(np.diff(edges), 1)), np.arange(0))
    angles, width = bearings(geometry, rays, mounting), view / beams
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
