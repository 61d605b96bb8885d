"""One robot's range sensors as one scan. It is given the time, and knows nothing of ROS."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.robot.body import body_of
from ros_ppo.robot.sweep import from_frame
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
_COVERED = 0.5  # The share of the view that close things must fill, to explain a blank frame.
_SAME_MOMENT = 0.25  # Seconds between a colour frame and its teacher's sighting, at most.


class Merger:
    """Give `take` each message. `faults` says, by topic, why a sensor cannot be used.

    With teachers, the colour camera is not merged, and `lesson` serves it.
    """

    def __init__(
        self,
        settings: Settings,
        transforms: TransformSource | None,
        view: View | None = None,
        see: Callable[[Array], Array] | None = None,
    ) -> None:
        self._settings, self.sensors = settings, list[RangeSensor]()
        self.pupil: RangeSensor | None = None
        for each in settings.range_sensors.values():
            sensor = RangeSensor(
                each, settings, transforms, view if each.type == "image" else None, see
            )
            if each.type == "image" and settings.teachers:
                self.pupil = sensor
            else:
                self.sensors.append(sensor)
        self._memory = RangeMemory(settings.robot, len(self.sensors), 1, _POINTS)
        self.faults: dict[str, str] = {}
        self._last: dict[RangeSensor, Sighting] = {}
        self.forget()

    def forget(self) -> None:
        """Drop all that was seen, since the robot is in another place."""
        self._memory.forget(_ROBOT)
        self._seen = [(-math.inf, (0.0, 0.0, 0.0))] * len(self.sensors)
        for sensor in filter(None, [*self.sensors, self.pupil]):
            sensor.forget_view()

    @property
    def captured(self) -> float:
        """The time of the oldest among the sensors' latest sightings."""
        return min(self._seen)[0]

    def take(self, sensor: RangeSensor, message: Any, pose: Pose, captured: float) -> None:
        """Take a message that was captured at a pose. Raises `UnfitSensorError`."""
        number, topic = self.sensors.index(sensor), sensor.source.topic
        try:
            seen = self._sighting(sensor, message, pose)
        except UnfitSensorError:
            raise
        except RosPpoError as error:
            brief = captured - self._seen[number][0] < _FROZEN_SECONDS
            if not (isinstance(error, FrozenError) and brief):
                self.faults[topic] = str(error)
        except (AttributeError, TypeError):
            self.faults[topic] = f"a {type(message).__name__} is no {sensor.source.type}"
        else:
            self.faults.pop(topic, None)
            self._memory.see(number, _ROBOT, seen, np.array([pose]), captured)
            self._seen[number] = captured, pose

    def scan(self) -> Scan:
        """Return the merged scan, as seen at the time `captured`."""
        return self._scan_from(min(self._seen)[1])

    def lesson(self, message: Any, pose: Pose, captured: float) -> tuple[Array, Array]:
        """Return a colour frame as the network's view, and the teachers' answer to it."""
        assert self.pupil is not None
        view, colour = self.pupil.view_of(message, pose), self.pupil.colour
        teachers = np.flatnonzero([each.source.teacher for each in self.sensors])
        time, then = min(self._seen[each] for each in teachers)
        x, y = from_frame(pose, *colour.mounting[:2])
        scan = self._scan_from((x, y, pose[2]), teachers)
        turned = round(math.remainder(pose[2] - then[2], math.tau) / scan.geometry.angle_increment)
        in_view = np.roll(scan.in_view, -turned) & (abs(captured - time) < _SAME_MOMENT)
        return view, colour.lesson(scan._replace(in_view=in_view))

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
