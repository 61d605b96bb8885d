"""Merges one robot's range sensors into one scan, with no ROS. The caller gives the time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.robot.body import body_of
from ros_ppo.robot.sweep import from_frame
from ros_ppo.sensors.colour import ColourRanges
from ros_ppo.sensors.frames import Pose, TransformSource
from ros_ppo.sensors.range_feeds import BlankError, FrozenError, RangeSensor, UnfitSensorError
from ros_ppo.sensors.range_memory import RangeMemory, Sighting, rays_at
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings import Settings
from ros_ppo.settings.view import View
from ros_ppo.spec import Array

_ROBOT, _POINTS = np.arange(1), 8192
_FROZEN_SECONDS = 0.25  # Some drivers send a frame twice.
_CLOSE = 0.2  # Metres beyond the body or a depth camera's nearest range.
_COVERED = 0.5  # The share of the view that close obstacles must fill to explain a blank frame.
_SAME_MOMENT = 0.25  # Seconds between a colour frame and its teacher's sighting, at most.


class Merger:
    """Give `take` each message. `faults` says, by topic, why a sensor cannot be used.

    If there are teacher sensors, the colour camera is the `student`. It is not merged: its
    messages go to `training_sample`.
    """

    def __init__(
        self,
        settings: Settings,
        transforms: TransformSource | None,
        view: View | None = None,
        vision: Callable[[Array], Array] | None = None,
    ) -> None:
        self._settings, self.sensors = settings, list[RangeSensor]()
        self.student: RangeSensor | None = None
        for each in settings.range_sensors.values():
            sensor = RangeSensor(each, settings, transforms, view, vision)
            if each.type == "image" and settings.teachers:
                self.student = sensor
            else:
                self.sensors.append(sensor)
        self._memory = RangeMemory(settings.robot, len(self.sensors), 1, _POINTS)
        self.faults: dict[str, str] = {}
        self._last: dict[RangeSensor, Sighting] = {}
        self.forget()

    def forget(self) -> None:
        """Clear the obstacle memory, as when the robot has been moved."""
        self._memory.forget(_ROBOT)
        self._seen = [(-math.inf, (0.0, 0.0, 0.0))] * len(self.sensors)
        for sensor in self.all_sensors:
            sensor.forget_view()

    @property
    def captured(self) -> float:
        """The time of the oldest among the sensors' latest sightings."""
        return min(self._seen)[0]

    @property
    def all_sensors(self) -> list[RangeSensor]:
        return [*self.sensors, self.student] if self.student else self.sensors

    def take(self, sensor: RangeSensor, message: Any, pose: Pose, captured: float) -> None:
        """Merge a message that was captured at a pose. Raises `UnfitSensorError`."""
        number = self.sensors.index(sensor)
        recent = captured - self._seen[number][0] < _FROZEN_SECONDS
        with self._recording_fault(sensor, message, may_repeat=recent):
            seen = self._sighting(sensor, message, pose)
            self._memory.see(number, _ROBOT, seen, np.array([pose]), captured)
            self._seen[number] = captured, pose

    def scan(self) -> Scan:
        """Return the merged scan, as seen at the time `captured`."""
        return self._scan_from(min(self._seen)[1])

    def training_sample(
        self, message: Any, pose: Pose, captured: float
    ) -> tuple[Array, Array] | None:
        """Return the student's frame as the network's view, and its labels. None is a fault."""
        assert self.student is not None
        with self._recording_fault(self.student, message):
            view = self.student.view_of(message, pose)
            return view, self._labels(self.student.colour, pose, captured)
        return None

    @contextmanager
    def _recording_fault(
        self, sensor: RangeSensor, message: Any, *, may_repeat: bool = False
    ) -> Iterator[None]:
        """Store an error from reading the message in `faults`, or else clear the sensor's fault."""
        topic = sensor.source.topic
        try:
            yield
        except UnfitSensorError:
            raise
        except RosPpoError as error:
            if not (isinstance(error, FrozenError) and may_repeat):
                self.faults[topic] = str(error)
        except (AttributeError, TypeError):
            kind = type(message).__name__
            self.faults[topic] = f"a {kind} cannot be read as the type {sensor.source.type}"
        else:
            self.faults.pop(topic, None)

    def _labels(self, colour: ColourRanges, pose: Pose, captured: float) -> Array:
        teachers = np.flatnonzero([each.source.teacher for each in self.sensors])
        time, then = min(self._seen[each] for each in teachers)
        x, y = from_frame(pose, *colour.mounting[:2])
        scan = self._scan_from((x, y, pose[2]), teachers)
        turned = round(math.remainder(pose[2] - then[2], math.tau) / scan.geometry.angle_increment)
        in_view = np.roll(scan.in_view, -turned) & (abs(captured - time) < _SAME_MOMENT)
        return colour.labels(scan._replace(in_view=in_view))

    def _scan_from(self, pose: Pose, sensors: Array | None = None) -> Scan:
        scan = self._memory.scan(_ROBOT, np.array([pose]), sensors)
        return scan._replace(metres=scan.metres[0], in_view=np.ravel(scan.in_view))

    def _sighting(self, sensor: RangeSensor, message: Any, pose: Pose) -> Sighting:
        try:
            self._last[sensor] = sensor.read(message, pose)
        except BlankError:
            if not (last := self._last.get(sensor)) or not self._is_covered(last.scan, pose):
                raise
            # No direction is in view, so the guard lets the robot only turn or back away.
            return last._replace(scan=last.scan._replace(metres=last.scan.metres * np.nan))
        return self._last[sensor]

    def _is_covered(self, view: Scan, pose: Pose) -> bool:
        """Return whether remembered obstacles fill a sensor's view from nearby."""
        scan, settings = self._scan_from(pose), self._settings
        rays = rays_at(view.bearings[~np.isnan(view.metres[0])])
        nearest = math.hypot(*view.mounting[:2]) + settings.arena.camera.range_min
        close = max(body_of(settings.robot).radius, nearest) + _CLOSE
        return bool((scan.metres[rays] < close).mean() > _COVERED)
