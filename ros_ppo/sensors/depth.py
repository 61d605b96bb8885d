"""Depth images and point clouds as ranges: the nearest thing that the robot's body would touch."""

from __future__ import annotations

from typing import Any

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.errors import RosPpoError
from ros_ppo.robot.body import body_of
from ros_ppo.robot.sweep import wrapped
from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.range_memory import GEOMETRY, RAYS, RangeMemory, Sighting, rays_at
from ros_ppo.sensors.scans import Geometry, Scan, bearings
from ros_ppo.settings import Settings
from ros_ppo.settings.arena import CameraSettings
from ros_ppo.settings.ranges import SIGHT
from ros_ppo.settings.sensors import Mounting
from ros_ppo.spec import Array

# A point is floor up to these metres, plus a share of its range: a mounting is never quite level.
_FLOOR, _TILT = 0.02, 0.02
_FOCAL, _NARROWEST_RAY = 110.0, 0.02  # The pixels a radian that are used, and radians.
# Where the readings end within these metres, something that gives no reading may stand there.
_FLOOR_NEEDED = 1.5
_ONE_THING = 0.03  # Metres behind a return within which points belong to the same thing.
_DENSE = 150  # With this many points a ray, two strays are ignored, and not only one.
_MOST_POINTS = 40_000
_FIELD_TYPES = {7: "f4", 8: "f8"}


def body_top(settings: Settings, sensor_height: float) -> float:
    """Return the height of the robot, which is at least that of its sensor."""
    return max(settings.robot.height, sensor_height + 0.05)


class DepthRanges:
    """For one camera. Raises if that camera does not see the floor ahead."""

    def __init__(self, camera: Camera, settings: Settings) -> None:
        self._settings, self._stride = settings, max(round(camera.lens[0] / _FOCAL), 1)
        x, y, self._height = camera.position.tolist()
        forward, left, self._rise = camera.rays(self._stride).reshape(-1, 3).T.astype(np.float32)
        self._run = np.hypot(forward, left)
        step = max(1.3 * self._stride / camera.lens[0], _NARROWEST_RAY)
        turns = wrapped(np.arctan2(left, forward) - camera.yaw)
        rays = np.rint(turns / step).astype(int)
        lowest, highest = _slopes(rays - rays.min(), self._rise / self._run, np.ptp(rays) + 1)
        floor_seen = (lowest < -self._height / _FLOOR_NEEDED) & (highest > -self._height / 2)
        if self._height <= _FLOOR or floor_seen.sum() < 3:
            raise RosPpoError(
                f"it must see the floor from {_FLOOR_NEEDED} to 2 m ahead, and does not from a "
                f"height of {self._height:.2f} m. Check that its frame on TF is an optical one"
            )
        first, last = np.flatnonzero(floor_seen)[[0, -1]]
        self._rays, used = rays - rays.min() - first, slice(first, last + 1)
        self._blind = _blind(lowest[used], highest[used], self._height, settings)
        geometry = Geometry(
            (rays.min() + first) * step, step, settings.arena.camera.range_min, SIGHT
        )
        self._layout = Scan(self._blind, geometry, Mounting(x, y, camera.yaw))

    def sighting(self, depths: Array) -> Sighting:
        """Take `[robot, height, width]` of metres. 0 and NaN are no reading."""
        depths = depths[:, :: self._stride, :: self._stride].reshape(len(depths), -1)
        depths = np.minimum(depths, np.float32(2 * SIGHT))
        points = self._rays, depths * self._run, depths * self._rise
        return _sighting(points, self._layout, self._height, self._blind, self._settings)


def cloud_sighting(cloud: Any, pose: Array, origin: Array, settings: Settings) -> Sighting:
    """Take a `PointCloud2`, the matrix from its frame to the base's, and where its sensor is."""
    x, y, rise = (_points_of(cloud) @ pose[:3, :3].T + pose[:3, 3] - origin).T.astype(np.float32)
    run, height = np.hypot(x, y), float(origin[2])
    rays = rays_at(np.arctan2(y, x))
    blind = _blind(*_slopes(rays, rise / run.clip(1e-3), RAYS), height, settings)
    layout = Scan(blind, GEOMETRY, Mounting(*origin[:2].tolist()))
    return _sighting((rays, run[None], rise[None]), layout, height, blind, settings)


def warm_up(settings: Settings) -> None:
    """Compile everything now, so that the first frames do not wait seconds for it."""
    depth = DepthRanges(Camera.of(CameraSettings(), 16, 16), settings)
    memory, robot, pose = RangeMemory(settings.robot, 1, 1, 64), np.arange(1), np.zeros((1, 3))
    memory.see(0, robot, depth.sighting(np.ones((1, 16, 16), np.float32)), pose, 0.0)
    memory.scan(robot, pose)


def _points_of(cloud: Any) -> Array:
    """Return up to `_MOST_POINTS` of its finite points, as `[points, 3]`."""
    fields = {each.name: each for each in cloud.fields if each.datatype in _FIELD_TYPES}
    if not fields.keys() >= set("xyz"):
        raise RosPpoError("the cloud has no x, y and z as floats")
    order, size = ">" if cloud.is_bigendian else "<", (cloud.height, cloud.width)
    try:
        steps, columns = (cloud.row_step, cloud.point_step), []
        for field in map(fields.__getitem__, "xyz"):
            kind = order + _FIELD_TYPES[field.datatype]
            columns.append(np.ndarray(size, kind, cloud.data, field.offset, steps).ravel())
    except (TypeError, ValueError):
        raise RosPpoError("the cloud has fewer bytes than its header says") from None
    # An odd stride does not pick the same few columns of each row.
    points = np.column_stack([each[:: len(each) // _MOST_POINTS | 1] for each in columns])
    return points[np.isfinite(points).all(1) & points.any(1)]


def _slopes(rays: Array, slopes: Array, count: int) -> tuple[Array, Array]:
    """Return the lowest and the highest slope that each ray covers."""
    lowest, highest = np.full((2, count), [[np.inf], [-np.inf]], slopes.dtype)
    np.minimum.at(lowest, rays, slopes)
    np.maximum.at(highest, rays, slopes)
    return lowest, highest


def _blind(lowest: Array, highest: Array, height: float, settings: Settings) -> Array:
    """Return the metres within which the floor, or the robot's own height, is out of view."""
    above = (body_top(settings, height) - height) / highest.clip(0.2)
    return np.maximum(height / (-lowest).clip(0.1), above)


def _sighting(
    points: tuple, layout: Scan, height: float, blind: Array, settings: Settings
) -> Sighting:
    directions = bearings(layout.geometry, len(blind), layout.mounting)
    own = body_of(settings.robot).edge_ranges(*layout.mounting[:2], directions)
    strays = 2 if len(points[0]) > _DENSE * len(blind) else 1
    metres, low = _ranges(points, own, height, body_top(settings, height), strays)
    return Sighting(layout._replace(metres=metres), blind, low, patience=2)


@compiled
def _ranges(points: tuple, own: Array, height: float, top: float, strays: int) -> tuple:
    """Return `Scan.metres` and `Sighting.low`, from each point's ray, range and rise."""
    (rays, runs, rises), count = points, len(own)
    metres = np.full((len(runs), count), np.nan, np.float32)
    low, hits = np.ones((len(runs), count)), np.empty(len(rays), np.int64)
    for robot in range(len(runs)):
        nearest, farthest, found = np.full((count, strays + 1), np.inf), np.zeros(count), 0
        for i in range(len(rays)):
            ray, run, z = rays[i], runs[robot, i], height + rises[robot, i]
            if not (0 <= ray < count and run > own[ray] and (z < top or run > SIGHT)):
                continue
            farthest[ray] = max(farthest[ray], run)
            if run < SIGHT and z > _FLOOR + _TILT * run:
                hits[found], found = i, found + 1
                for place in range(strays + 1):
                    nearest[ray, place], run = (
                        min(nearest[ray, place], run),
                        max(nearest[ray, place], run),
                    )
        for ray in range(count):
            if farthest[ray]:
                ends = farthest[ray] if farthest[ray] < _FLOOR_NEEDED else np.inf
                metres[robot, ray] = min(nearest[ray, strays], ends)
        for i in hits[:found]:
            if runs[robot, i] < metres[robot, rays[i]] + _ONE_THING:
                room = height if rises[robot, i] < 0 else top - height
                low[robot, rays[i]] = min(low[robot, rays[i]], abs(rises[robot, i]) / room)
    return metres, low
