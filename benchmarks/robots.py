"""Small scripted robots on real topics. The tests use these too."""

import array
import threading
import time
from collections import deque

import numpy as np
from geometry_msgs.msg import Twist
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Float32
from std_srvs.srv import Trigger

from ros_ppo.sensors.fields import command_of, stamp_of


def image_message(pixels, encoding="rgb8", padding=0):
    height, width = pixels.shape[:2]
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (0, padding)), constant_values=255)
    data = array.array("B", rows.tobytes())
    return Image(height=height, width=width, encoding=encoding, step=rows.shape[1], data=data)


class PaintingRobot:
    """Runs in real time, and paints its last command and its episode's number into each frame.

    Frames are published `latency` seconds after their capture, also across resets.
    """

    def __init__(
        self, node, rate=50, size=(8, 8), latency=0.0, offset=0.0, kind=Twist, best_effort=False
    ):
        self.commands = []  # (time, command)
        self.messages = deque(maxlen=1)
        self.delays = {}  # Seconds from the stamp to the arrival, of each stamped command.
        self.episode, self.distance = 0, 2.0
        self.camera_on = self.running = True
        self._node, self._rate, self._latency, self._offset = node, rate, latency, offset
        self._pixels = np.random.default_rng(0).integers(60, 200, (*size, 3), np.uint8)
        self._command = np.zeros(2)
        qos = qos_profile_sensor_data if best_effort else 10
        self._camera = node.create_publisher(Image, "camera/image_raw", qos)
        self._distances = node.create_publisher(Float32, "goal_distance", qos)
        self.collisions = node.create_publisher(Bool, "collision", 10)
        self.estop = node.create_publisher(Bool, "estop", 10)
        node.create_subscription(kind, "cmd_vel", self._on_command, 100)
        node.create_service(Trigger, "reset", self._on_reset)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def moving(self):
        return bool(self.commands) and self.commands[-1][1].any()

    def stop(self):
        self.running = False
        self._thread.join()

    @staticmethod
    def read_paint(image):
        """Return the command and the episode that a frame shows."""
        *command, episode = np.frombuffer(image[0, :4].tobytes(), np.float32)
        return np.array(command), int(episode)

    def _on_command(self, message):
        self._command = command_of(message, 2)
        self.commands.append((time.monotonic(), self._command))
        self.messages.append(message)
        if (stamp := stamp_of(message)) is not None:
            self.delays.setdefault(tuple(self._command), time.time() - stamp)

    def _on_reset(self, _, response):
        self.episode += 1
        response.success = True
        return response

    def _run(self):
        in_flight, due = deque(), time.monotonic()
        while self.running and self._node.context.ok():
            if time.monotonic() >= due:
                due = max(due + 1 / self._rate, time.monotonic())
                in_flight.append((time.monotonic() + self._latency, self._capture()))
                self._distances.publish(Float32(data=self.distance))
            while in_flight and in_flight[0][0] <= time.monotonic():
                frame = in_flight.popleft()[1]
                if self.camera_on:
                    self._camera.publish(frame)
            time.sleep(max(min(due, *(at for at, _ in in_flight), due) - time.monotonic(), 0))

    def _capture(self):
        stamp = time.time_ns() + int(self._offset * 1e9)
        paint = np.array([*self._command, self.episode], np.float32)
        self._pixels[0, :4] = paint.view(np.uint8).reshape(4, 3)
        frame = image_message(self._pixels)
        frame.header.stamp.sec, frame.header.stamp.nanosec = divmod(stamp, 10**9)
        return frame


class BeaconRobot:
    """Keeps the lock-step contract. It must turn towards a beacon that only its camera shows."""

    def __init__(self, node, seed=0, ignore_resets=0):
        self._rng, self._ignored = np.random.default_rng(seed), ignore_resets
        self.commands = 0
        self._camera = node.create_publisher(Image, "camera/image_raw", 10)
        self._distances = node.create_publisher(Float32, "goal_distance", 10)
        self._collisions = node.create_publisher(Bool, "collision", 10)
        node.create_subscription(Twist, "cmd_vel", self._on_command, 10)
        node.create_service(Trigger, "reset", self._on_reset)

    def _on_reset(self, _, response):
        self._ignored -= 1
        if self._ignored < 0:
            self._bearing = self._rng.choice([-1, 1]) * self._rng.uniform(0.6, 0.9)
            self._publish()
        response.success = True
        return response

    def _on_command(self, message):
        self.commands += 1
        self._bearing -= 0.2 * message.angular.z
        self._publish()

    def _publish(self):
        pixels = np.full((30, 50, 4), (90, 140, 20, 255), np.uint8)
        pixels[:, abs(np.linspace(1, -1, 50) - self._bearing) < 0.2] = (10, 200, 250, 255)
        self._camera.publish(image_message(pixels, "bgra8", padding=3))
        self._distances.publish(Float32(data=abs(self._bearing)))
        self._collisions.publish(Bool(data=bool(abs(self._bearing) > 1.1)))
