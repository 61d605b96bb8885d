"""A Gazebo robot's sensors, put together into readings by their stamps."""

from __future__ import annotations

import cmath
import math

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.fields import pose_of
from ros_ppo.settings.gazebo import GazeboSettings
from ros_ppo.sim.gazebo.transport import Stream, Transport
from ros_ppo.sim.readings import NANOSECONDS, Frame, Reading, Scan

_ENCODINGS = {
    "RGB_INT8": "rgb8",
    "BGR_INT8": "bgr8",
    "RGBA_INT8": "rgba8",
    "BGRA_INT8": "bgra8",
    "L_INT8": "mono8",
    "L_INT16": "mono16",
    "R_FLOAT32": "32FC1",
    "BAYER_RGGB8": "bayer_rggb8",
    "BAYER_BGGR8": "bayer_bggr8",
    "BAYER_GBRG8": "bayer_gbrg8",
    "BAYER_GRBG8": "bayer_grbg8",
}


class RobotSensors:
    """Readings are timed by the `lead` sensor: a camera, or without one the scanner."""

    def __init__(self, transport: Transport, settings: GazeboSettings, sideways: bool) -> None:
        self._transport, self._settings, self._sideways = transport, settings, sideways
        listen, kind = transport.listen, transport.kind
        self._formats = kind("image", "PixelFormatType")
        self.odometry = listen(settings.odometry_topic, kind("odometry", "Odometry"))
        self.scanner: Stream | None = None
        self._cameras = [
            listen(topic, kind("image", "Image"), kept=4) if topic else None
            for topic in (settings.camera_topic, settings.depth_topic)
        ]
        self.lead = next(filter(None, self._cameras), None) or self._listen_to_scanner()
        if not any(self._cameras):
            self.scanner = self.lead
        self._contacts = None
        if settings.contact_topic:
            self._contacts = listen(settings.contact_topic, kind("contacts", "Contacts"))
        self._last_contact = self._last_scan = -1

    def want_scan(self, wanted: bool) -> None:
        """Gazebo renders a scan only while something listens to it."""
        topic = self._settings.scan_topic
        if wanted and not self.scanner and topic:
            self.scanner = self._listen_to_scanner()
        elif self.scanner not in (None, self.lead) and not wanted:
            self._transport.node.unsubscribe(topic)
            self.scanner = None

    def behind(self, stamp: int) -> Stream | None:
        """Return a stream whose message for `stamp` has not arrived yet, if there is one."""
        for stream in filter(None, [self.lead, *self._cameras]):
            if stream.time < stamp:
                return stream
        # Odometry is not synchronised with the sensors, so use its last message up to `stamp`.
        poses = self.odometry.messages.copy()
        if len(poses) < 2 or 2 * poses[-1][0] - poses[-2][0] <= stamp:
            return self.odometry
        return None

    def read(self, stamp: int) -> Reading:
        """Return the reading at the time of a message from the lead sensor."""
        poses = self.odometry.until(stamp)
        if len(poses) < 2:
            poses = list(self.odometry.messages.copy())[:2]
        (earlier, before), (later, after) = poses[-2:]
        pose = pose_of(after.pose)
        velocity = _velocity(pose_of(before.pose), pose, (later - earlier) / NANOSECONDS)
        frame, depth = (self._frame(each, stamp) if each else None for each in self._cameras)
        return Reading(
            frame,
            pose,
            velocity if self._sideways else velocity[::2],
            {},
            self._touched(stamp),
            self._scan(stamp),
            depth,
        )

    def _listen_to_scanner(self) -> Stream:
        kind = self._transport.kind("laserscan", "LaserScan")
        return self._transport.listen(self._settings.scan_topic, kind, kept=4)

    def _frame(self, camera: Stream, stamp: int) -> Frame:
        image = (camera.until(stamp) or camera.messages)[-1][1]
        name = self._formats.Name(image.pixel_format_type)
        if name not in _ENCODINGS:
            raise RosPpoError(f"{camera.topic} has the format {name}: use R8G8B8 or L8")
        return Frame(image.data, image.width, image.height, _ENCODINGS[name])

    def _touched(self, stamp: int) -> bool:
        """Gazebo sends nothing without contact, so a late contact counts in the next reading."""
        messages = self._contacts.until(stamp) if self._contacts else []
        newest = max((time for time, message in messages if message.contact), default=-1)
        touched, self._last_contact = newest > self._last_contact, max(newest, self._last_contact)
        return touched

    def _scan(self, stamp: int) -> Scan | None:
        scans = self.scanner.until(stamp) if self.scanner else []
        if not scans or scans[-1][0] == self._last_scan:
            return None
        self._last_scan, scan = scans[-1]
        rows = np.array(scan.ranges, np.float32).reshape(-1, scan.count)
        ranges = rows[len(rows) // 2]
        return Scan(ranges, scan.angle_min, scan.angle_step, scan.range_min, scan.range_max)


def _velocity(
    before: tuple[float, float, float], after: tuple[float, float, float], seconds: float
) -> tuple[float, float, float]:
    """Gazebo's own twist is a rolling mean, which shows a reset's jump long after the reset."""
    turn = math.remainder(after[2] - before[2], math.tau)
    heading = before[2] + turn / 2
    moved = complex(after[0] - before[0], after[1] - before[1]) * cmath.rect(1, -heading)
    return moved.real / seconds, moved.imag / seconds, turn / seconds
