"""What the simulators share: the public topics, and the lock-step contract."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Iterable
from functools import partial
from typing import Any

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, CameraInfo, CompressedImage, Image, LaserScan
from std_msgs.msg import Bool, Empty

from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.commands import from_message, message_type
from ros_ppo.nodes.guidance import GuidanceOutput
from ros_ppo.nodes.runtime import BaseNode
from ros_ppo.nodes.sensor_messages import info_message, link_message, scan_message
from ros_ppo.nodes.topics import latched_qos, under
from ros_ppo.nodes.transforms import TFMessage
from ros_ppo.sensors.cameras import Camera
from ros_ppo.sensors.frames import set_yaw, static_topics
from ros_ppo.sensors.images import decode
from ros_ppo.sensors.scans import Geometry
from ros_ppo.sim.readings import NANOSECONDS, Reading, Scan

_DEPTH = 10
_DISCOVERY_SECONDS = 0.5
_BASE_TIMEOUT = 0.5


def to_stamp(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // NANOSECONDS, nanosec=nanoseconds % NANOSECONDS)


class Sensors:
    """One robot's publishers."""

    def __init__(self, node: SimulatorNode, prefix: str, guidance: Iterable[str]) -> None:
        def advertise(kind: type, name: str) -> Any:
            return node.create_publisher(kind, under(prefix, name), _DEPTH)

        def cameras(kind: str, usual: str) -> list[Any]:
            """Also publish on the topics in the settings, so a robot's file needs no change."""
            topics = [topic for topic, its in settings.camera_topics.items() if its == kind]
            return [
                advertise(CompressedImage if topic.endswith("/compressed") else Image, topic)
                for topic in dict.fromkeys([usual, *topics])
                if not topic.endswith("/compressedDepth")
            ]

        settings = node.settings
        observed = settings.enabled_observations.values()
        self._cameras = cameras("image", "camera/image_raw")
        self._depths = cameras("depth", "camera/depth/image_raw")
        infos = [
            each.info_source.topic for each in settings.range_sensors.values() if each.is_camera
        ]
        self._infos = [advertise(CameraInfo, topic) for topic in dict.fromkeys(infos)]
        self._lens = settings.arena.camera
        self._battery = (
            advertise(BatteryState, "battery_state") if settings.guard.min_battery else None
        )
        self._full = BatteryState(percentage=100.0 if settings.guard.min_battery > 1 else 1.0)
        self._guidance = GuidanceOutput(node, guidance, prefix)
        self._goal_changed = advertise(Empty, "goal_changed")
        self._collision = advertise(Bool, "collision")
        self._scan = advertise(LaserScan, "scan")
        self._scan_frame = _announce_scanner(node, prefix)
        self._odometry = advertise(Odometry, "odom")
        self._frame = node.odometry_frame
        sources = [*observed, settings.distance, settings.collision]
        read = {
            node.resolve_topic_name(under(prefix, each.topic)) for each in sources if each.topic
        }
        self._read = [each for each in node.publishers if each.topic_name in read]
        # Building an rclpy message costs more than sending it.
        self._image, self._touched = Image(), Bool()
        self._image.header.frame_id = "camera"

    @property
    def subscribed(self) -> bool:
        return all(each.get_subscription_count() for each in self._read)

    @property
    def camera_wanted(self) -> bool:
        return any(each.get_subscription_count() for each in self._cameras)

    @property
    def depth_wanted(self) -> bool:
        return any(each.get_subscription_count() for each in self._depths)

    @property
    def scan_wanted(self) -> bool:
        return bool(self._scan.get_subscription_count())

    def publish_frames(self, reading: Reading, stamp: int) -> None:
        image = self._image
        for publishers, frame in ((self._cameras, reading.frame), (self._depths, reading.depth)):
            if frame is None:
                continue
            image.header.stamp = to_stamp(stamp)
            image.width, image.height, image.encoding = frame.width, frame.height, frame.encoding
            image.step = len(frame.data) // frame.height
            del image.data[:]
            image.data.frombytes(frame.data)
            if self._infos:
                info = info_message(Camera.of(self._lens, frame.width, frame.height), image.header)
                for publisher in self._infos:
                    publisher.publish(info)
            for publisher in publishers:
                publisher.publish(image if publisher.msg_type is Image else _compressed(image))

    def publish_state(self, reading: Reading, stamp: int) -> None:
        """Publish all but the frames."""
        if reading.replanned:
            self._goal_changed.publish(Empty())
        self._guidance.publish(reading.guidance)
        self._touched.data = reading.collided
        self._collision.publish(self._touched)
        if self._battery:
            self._battery.publish(self._full)
        if reading.scan is not None:
            self._scan.publish(_laser_scan(reading.scan, stamp, self._scan_frame))
        if self._odometry.get_subscription_count():
            self._odometry.publish(_odometry(reading, stamp, self._frame))


def _compressed(image: Image) -> CompressedImage:
    pixels = cv2.cvtColor(decode(image), cv2.COLOR_RGB2BGR)
    message = CompressedImage(header=image.header, format="png")
    message.data.frombytes(cv2.imencode(".png", pixels)[1].tobytes())
    return message


def _announce_scanner(node: SimulatorNode, prefix: str) -> str:
    """Return the scans' frame. AMCL, costmaps and RViz know a mounting only from TF."""
    mounting = node.settings.mounting("scan")
    if not (TFMessage and any(mounting)):
        return "base_link"
    pose, topic = mounting[:3], under(prefix, static_topics(node.settings)[0])
    link = link_message("base_link", "scanner", pose, Time(), upside_down=mounting.upside_down)
    node.create_publisher(TFMessage, topic, latched_qos()).publish(TFMessage(transforms=[link]))
    return "scanner"


def _laser_scan(scan: Scan, stamp: int, frame: str = "base_link") -> LaserScan:
    message = scan_message(scan.ranges, Geometry(*scan[1:]))
    message.header.stamp, message.header.frame_id = to_stamp(stamp), frame
    return message


def _odometry(reading: Reading, stamp: int, frame: str) -> Odometry:
    message = Odometry(child_frame_id="base_link")
    message.header.stamp, message.header.frame_id = to_stamp(stamp), frame
    pose, twist = message.pose.pose, message.twist.twist
    pose.position.x, pose.position.y, yaw = reading.pose
    set_yaw(pose.orientation, yaw)
    twist.linear.x, *sideways, twist.angular.z = reading.velocity
    twist.linear.y = sum(sideways, 0.0)
    return message


class SimulatorNode(BaseNode):
    """Simulates robots. A subclass supplies `reset`, `step` and `run_freely`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.prefixes = [f"{each.rstrip('/')}/" for each in self.settings.team.robots] or [""]
        self.commands = np.zeros((len(self.prefixes), 3))
        self.commanded: set[int] = set()
        self.sensors: list[Sensors] = []
        # Simulators that share a parameter file must not play the same episodes.
        self.seed = self.settings.seed + zlib.crc32(self.get_namespace().strip("/").encode())
        # As a real base does, a free-running robot stops when commands stop arriving.
        self.base_timeout = round(max(_BASE_TIMEOUT, 3 * self.settings.period) * NANOSECONDS)
        self.odometry_frame = self.settings.goal.frame if self.settings.map else "odom"
        self._clock_publisher: Any = None
        self._was_reset = False
        if self.settings.action.drives_joints:
            raise RosPpoError(
                f"the {name} node takes twists: action.type cannot be {self.settings.action.type}"
            )

    def open_topics(self, *, guidance: Iterable[str], reset_service: bool) -> None:
        """Call it last, so that the topics appear only once they can be served."""
        kind = message_type(self.settings.action.type.replace("auto", "twist"))
        for robot, prefix in enumerate(self.prefixes):
            self.sensors.append(Sensors(self, prefix, guidance))
            topic = prefix + self.settings.action.topic
            self.create_subscription(kind, topic, partial(self._on_command, robot), _DEPTH)
        if reset_service:
            self.offer("reset", self._on_reset)
        self.exit_with_run()

    def check_speed(self, name: str, speed: float) -> None:
        if speed != 1 and not (self.use_sim_time or self.settings.lockstep):
            raise RosPpoError(f"{name} is {speed:g}, which needs use_sim_time:=true on every node")

    def reset(self) -> None:
        """Begin an episode, and in lock-step `publish` its first readings."""
        raise NotImplementedError

    def step(self) -> None:
        """Advance one control period under `commands`, and `publish` the readings."""
        raise NotImplementedError

    def run_freely(self) -> float:
        """Apply new `commands`, simulate up to now, and return the seconds until the next call."""
        raise NotImplementedError

    def tick(self) -> float:
        if not self.settings.lockstep:
            return self.run_freely()
        if len(self.commanded) == len(self.prefixes):
            self.commanded.clear()
            self.step()
        return math.inf

    def publish(self, readings: list[Reading], stamp: int) -> None:
        for sensors, reading in zip(self.sensors, readings, strict=True):
            sensors.publish_state(reading, stamp)
            sensors.publish_frames(reading, stamp)

    def publish_clock(self, nanoseconds: int) -> None:
        if self._clock_publisher is None:
            self._clock_publisher = self.create_publisher(Clock, "/clock", _DEPTH)
        self._clock_publisher.publish(Clock(clock=to_stamp(nanoseconds)))

    def _on_command(self, robot: int, message: Any) -> None:
        if self.settings.lockstep:
            self.tick()  # One spin can deliver several commands, and each needs its own step.
        command = from_message(message, self.settings, size=3)
        if not np.isfinite(command).all():
            self.get_logger().warning("stopping on a command that is not finite", once=True)
            command = np.zeros(3)
        self.commands[robot] = command
        self.commanded.add(robot)

    def _on_reset(self) -> str:
        if self.settings.lockstep:
            self.tick()
            # If discovery lost the first answer, a second reset would change the episodes.
            deadline = time.monotonic() + (0 if self._was_reset else _DISCOVERY_SECONDS)
            while time.monotonic() < deadline and not all(each.subscribed for each in self.sensors):
                time.sleep(0.01)
        self._was_reset = True
        self.commands[:] = 0
        self.commanded.clear()
        self.reset()
        return ""
