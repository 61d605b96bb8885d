"""`LaserScan` messages to scans, with the faults of real scanners taken out or named."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.frames import TransformSource, frame_name
from ros_ppo.sensors.mounting import mounting_of
from ros_ppo.sensors.scans import Geometry, Scan, confirmed, is_full_circle, measured, within
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import ObservationSettings, Source
from ros_ppo.spec import Array

LASER_SCAN = "sensor_msgs/msg/LaserScan"
_MOST_RAYS = 100_000
_LEAST_KNOWN = 0.25
# A ray ends on an own part if it, or one beside it, ended inside the body in a share of the scans.
_OWN_SHARE, _OWN_SCANS = 0.25, 600
_OWN_NOISE = 0.03  # Metres by which an own part may seem to lie outside the body.
# A thing cannot leave the view in one scan if it is this wide, and this far from the view's sides
# (radians), and within this share of the range.
_WIDE, _FROM_SIDES, _NEAR = 0.1, 0.5, 0.8
_GROUP = 2.0  # Metres across a group of people.
_LEFT_OVER = 0.05  # The share of the returns that a dead scanner may still give.


class ScanReading(NamedTuple):
    """A scan and whether it shows a collision, or else the `fault` of its message."""

    scan: Scan | None = None
    contact: bool = False
    fault: str = ""

    def valid(self) -> Scan:
        if self.scan is None:
            raise RosPpoError(self.fault)
        return self.scan


class Scanner:
    """One topic's scanner. Give it every message in order: some faults show only over time."""

    def __init__(self, topic: str, settings: Settings, transforms: TransformSource | None) -> None:
        self._topic, self._settings, self._transforms = topic, settings, transforms
        self._unknown_is_clear = settings.unknown_is_clear(topic)
        by_angle = {each.topic for each in settings.scan_observations.values()}
        self._needs_angles = (
            topic in by_angle or settings.guard.stop_gap or settings.sweeps_observation
        )
        self._among_people = bool(settings.sweeps_observation)
        self._inside_share: Array = np.zeros(1)
        self._was_near: Array = np.zeros(1, bool)
        self._scans = 0
        self.forget_view()

    def forget_view(self) -> None:
        """Accept any change in the next scan, since the robot is in another place."""
        self._near_returns = 0

    def read(self, message: Any) -> ScanReading:
        try:
            return self._read(message)
        except RosPpoError as error:
            return ScanReading(fault=str(error))

    def _read(self, message: Any) -> ScanReading:
        scan = self._measure(message)
        if self._settings.is_merged(self._topic):
            return self._read_merged(scan, message)
        rays, geometry = len(scan.metres), scan.geometry
        # The number of rays of some scanners varies a little from scan to scan.
        same = np.arange(rays) * len(self._was_near) // rays
        self._inside_share, self._was_near = self._inside_share[same], self._was_near[same]
        edges = scan.edge_ranges(self._settings.robot)
        scan = self._without_own_parts(scan, edges)
        near = within(scan, edges, self._settings.collision_distance(scan=True))
        touching, self._was_near = confirmed(near, geometry, self._was_near), near
        scan.metres[~touching & (scan.metres < edges)] = np.nan  # Nothing can be there.
        if (unknown := int(np.isnan(scan.metres).sum())) > (1 - _LEAST_KNOWN) * rays:
            raise RosPpoError(
                f"the scanner is blind: {unknown} of {rays} rays are NaN, 0, outside its range or "
                "inside the robot's body"
            )
        self._check_alive(scan)
        return ScanReading(scan, bool(touching.any()))

    def _read_merged(self, scan: Scan, message: Any) -> ScanReading:
        """The ranges node has already taken out its sensors' faults."""
        if np.isnan(scan.metres).any() or len(message.intensities) != len(scan.metres):
            topics = " or ".join(each.topic for each in self._settings.range_sensors.values())
            raise RosPpoError(f"the sensor on {topics} has failed: the ranges node says why")
        edges = scan.edge_ranges(self._settings.robot)
        near = within(scan, edges, self._settings.collision_distance(scan=True))
        return ScanReading(
            scan._replace(in_view=np.array(message.intensities) > 0), bool(near.any())
        )

    def _measure(self, message: Any) -> Scan:
        geometry = Geometry(*(float(getattr(message, name)) for name in Geometry._fields))
        if not 0 < len(message.ranges) <= _MOST_RAYS:
            raise RosPpoError(f"the scan is empty, or has over {_MOST_RAYS:,} rays")
        if not math.isfinite(geometry.angle_min + geometry.angle_increment):
            raise RosPpoError("the scan's angles are NaN or infinite")
        if self._needs_angles and len(message.ranges) > 1 and not geometry.angle_increment:
            raise RosPpoError("the scan's angle_increment is 0, so its rays have no direction")
        ranges = np.asarray(message.ranges, np.float32)
        metres = measured(ranges, geometry)
        if self._unknown_is_clear and not np.isnan(ranges).all():
            too_near = (ranges > 0) & (ranges < geometry.range_min)
            metres[np.isnan(metres) & ~too_near] = np.inf
        frame = frame_name(message.header.frame_id) if hasattr(message, "header") else ""
        mounting = mounting_of(self._topic, frame, self._settings, self._transforms)
        return Scan(metres, geometry, mounting)

    def _without_own_parts(self, scan: Scan, edges: Array) -> Scan:
        """An own part is always inside the body. A thing that enters the body is a collision."""
        # What is too near to measure lies anywhere up to `range_min`.
        farthest = np.maximum(scan.metres, scan.geometry.range_min)
        inside = farthest < edges
        share = self._inside_share if self._scans else inside
        usual = np.convolve(share > _OWN_SHARE, np.ones(5))[2:-2] > 0
        self._scans = min(self._scans + 1, _OWN_SCANS)
        self._inside_share += (inside - self._inside_share) / self._scans
        own: Array = usual & (farthest < edges + _OWN_NOISE)
        scan.metres[own] = np.nan
        return scan._replace(own=own)

    def _check_alive(self, scan: Scan) -> None:
        """Many drivers report a failed ray as clear, so a dead scanner looks like open floor."""
        geometry, reach = scan.geometry, np.float32(scan.geometry.range_max or math.inf)
        if (scan.metres < reach).sum() < _LEFT_OVER * self._near_returns:
            raise RosPpoError("the scanner is blind: all that it saw nearby vanished at once")
        sides = round(_FROM_SIDES / (abs(geometry.angle_increment) or math.tau))
        middle = (
            scan.metres
            if is_full_circle(geometry.angle_increment, len(scan.metres))
            else scan.metres[sides:-sides]
        )
        near, step = middle[middle < _NEAR * reach], abs(geometry.angle_increment)
        is_wide = len(near) > 2 and len(near) * step >= _WIDE
        # On open floor, a few people in dark clothes can give no return from one scan to the next.
        may_be_people = self._among_people and near.sum() * step < _GROUP
        self._near_returns = len(near) if is_wide and not may_be_people else 0


class ScanFeed(Feed):
    """Its `reading` is a `ScanReading`, where the message is a `LaserScan`."""

    def __init__(
        self,
        source: Source,
        usual_type: str,
        settings: Settings,
        transforms: TransformSource | None = None,
    ) -> None:
        self._scanner = Scanner(source.topic, settings, transforms)
        super().__init__(source, usual_type, settings.control)

    def scan(self) -> Scan:
        """Return the latest scan. Raises if it is not valid."""
        if not isinstance(self.reading, ScanReading):
            raise RosPpoError(f"the wrong type of message: a {type(self.message).__name__}")
        return self.reading.valid()

    def message_for(self, observation: ObservationSettings) -> Any:
        return self.scan() if observation.type == "scan" else self.message

    def on_reset(self) -> None:
        self._scanner.forget_view()

    def _interpret(self, message: Any) -> Any:
        return self._scanner.read(message) if hasattr(message, "ranges") else message
