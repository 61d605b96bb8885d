"""The topics that the settings require."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.safety.joints import commanded_joints, takes_positions
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import number, pose_of, stamp_of, twist_of
from ros_ppo.sensors.frames import TransformSource
from ros_ppo.sensors.joints import JointFeed
from ros_ppo.sensors.observer import feed_for, read_observation
from ros_ppo.sensors.range_feeds import CAMERA_INFO, MESSAGE_TYPES, RangeSensor
from ros_ppo.sensors.readers import READERS, collided
from ros_ppo.sensors.scanner import LASER_SCAN, ScanReading
from ros_ppo.settings import Settings
from ros_ppo.settings.sensors import ObservationSettings, Source

_FLOAT, _BOOL = "std_msgs/msg/Float32", "std_msgs/msg/Bool"
_ODOMETRY = "nav_msgs/msg/Odometry"


@dataclass
class Need:
    """A topic that the parameters under `group` require, and the messages received on it.

    If a `steady` topic goes silent, the robot stops. Each step waits for a topic that `paces`.
    """

    group: str
    feed: Feed
    read: Callable[[Any], Any]
    steady: bool = False
    paces: bool = False
    heard: list[tuple[float, float | None]] = field(default_factory=list)
    message: Any = None
    reading: Any = None
    unreadable: str = ""

    def receive(self, message: Any, now: float) -> None:
        self.heard.append((now, stamp_of(message)))
        self.message, self.reading = message, self.feed.receive(message, now)
        self.steady |= self.feed.streams


def needs_of(settings: Settings, transforms: TransformSource | None = None) -> list[Need]:
    """Return every topic that the collector, the guard and the goal node would read."""
    needs: list[Need] = []

    def add(
        group: str, source: Source, kind: str, read: Callable[..., object], **role: Any
    ) -> None:
        if source.topic:
            needs.append(Need(group, feed_for(source, kind, settings, transforms), read, **role))

    def add_joints(group: str, joints: ObservationSettings, *, paces: bool) -> None:
        feed = JointFeed([joints], settings.control)
        read = partial(_read_joints, feed, joints)
        needs.append(Need(group, feed, read, steady=True, paces=paces))

    for key, each in settings.enabled_observations.items():
        if each.type == "joints":
            add_joints(f"observations.{key}", each, paces=True)
        elif each.type == "sweeps":
            add(f"observations.{key}", each, LASER_SCAN, ScanReading.valid, steady=True, paces=True)
            add("guard.pose", settings.guard.pose, _ODOMETRY, twist_of, steady=True, paces=True)
        elif reader := READERS.get(each.type):
            read = partial(_read, reader.read, each)
            read = partial(_read_scan, each) if each.type == "scan" else read
            add(f"observations.{key}", each, reader.usual_type, read, steady=True, paces=True)
    for name, source in settings.range_sensors.items():
        sensor, group = RangeSensor(source, settings, transforms), f"ranges.{name}"
        if source.is_camera:  # CameraInfo comes first, since reading a frame needs it.
            add(group, source.info_source, CAMERA_INFO, partial(setattr, sensor, "info"))
        method: Callable[..., object] = sensor.view_of if source.type == "image" else sensor.read
        read = partial(method, pose=(0.0, 0.0, 0.0))
        add(group, source, MESSAGE_TYPES[source.type], read, steady=True, paces=True)
    distance, collision, guard = settings.distance, settings.collision, settings.guard
    add("distance", distance, _FLOAT, _number_at(distance.field), steady=True, paces=True)
    add("task.reward", settings.task.reward, _FLOAT, _number_at(settings.task.reward.field))
    add("task.done", settings.task.done, _BOOL, _number_at(settings.task.done.field))
    if collision.enabled:
        add("collision", collision, _BOOL, partial(_read, collided, settings))
    if settings.goal.enabled:
        add("goal.pose", settings.goal.pose, _ODOMETRY, pose_of, steady=True)
    with contextlib.suppress(RosPpoError):  # The guard's own finding names what is not set.
        if not settings.lockstep and takes_positions(settings):
            add_joints("action.joint_states", commanded_joints(settings), paces=False)
    if not settings.guarded:
        return needs
    if guard.stop_gap:
        add("guard.scan", guard.scan, LASER_SCAN, lambda reading: reading.valid(), steady=True)
    if guard.geofence or settings.range_sensors:
        add("guard.pose", guard.pose, _ODOMETRY, pose_of, steady=True)
    if guard.min_battery:
        add(
            "guard.battery", guard.battery, "sensor_msgs/msg/BatteryState", _number_at("percentage")
        )
    return needs


def _number_at(path: str) -> Callable[[Any], object]:
    return partial(_read, number, path)


def _read_scan(settings: ObservationSettings, reading: Any) -> object:
    return READERS["scan"].read(reading.valid(), settings)


def _read_joints(feed: JointFeed, settings: ObservationSettings, _latest: Any) -> object:
    return _read(read_observation, settings, feed)


def _read(read: Callable[[Any, Any], object], how: Any, message: Any) -> object:
    reading = read(message, how)
    if not np.isfinite(np.asarray(reading)).all():
        raise RosPpoError("the reading is NaN or infinite")
    return reading
