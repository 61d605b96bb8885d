"""Starts a simulator node and plays the collector's part, for benchmarks and tests."""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Bool, Float32
from std_srvs.srv import Trigger

from ros_ppo.cli.processes import node_command
from ros_ppo.deployment import node_plan
from ros_ppo.isolation import release_domain, simulation_environment
from ros_ppo.nodes.commands import to_message
from ros_ppo.settings.layers import Layers

ROOT = Path(__file__).resolve().parents[1]
CAMERA = "camera/image_raw"
TYPES = {
    CAMERA: Image,
    "goal_distance": Float32,
    "collision": Bool,
    "odom": Odometry,
    "scan": LaserScan,
    "/clock": Clock,
}
USUAL = (CAMERA, "goal_distance", "collision", "odom")


def use_checkout_gazebo():
    """Prefer the environment that `make gazebo-env` builds, unless another is named."""
    if (python := ROOT / ".gazebo" / "bin" / "python").exists():
        os.environ.setdefault("ROS_PPO_GAZEBO_PYTHON", str(python))
    return os.environ.get("ROS_PPO_GAZEBO_PYTHON") or sys.executable


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def pixels(image):
    return np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, -1)


class SimulatorClient:
    """`heard[topic]` lists every message so far. Use it in a `with` block."""

    def __init__(self, simulator, parameters, topics=USUAL, robots=("",), **variables):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        plan = node_plan(Layers.of(arguments=parameters), simulator)
        python, self.environment = plan.interpreter({**simulation_environment(), **variables})
        command = node_command(plan, Path(self._folder.name), python)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=self.environment, cwd=ROOT, stdout=log, stderr=log
            )
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        self._context = rclpy.Context()
        self._context.init(args=[], domain_id=int(self.environment["ROS_DOMAIN_ID"]))
        self.node = rclpy.create_node("client", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.heard = defaultdict(list)
        for robot in robots:
            for name in topics:
                self.node.create_subscription(
                    TYPES[name], robot + name, self.heard[robot + name].append, 100
                )
        self._bases = [self.node.create_publisher(Twist, f"{each}cmd_vel", 10) for each in robots]
        self.reset_service = self.node.create_client(Trigger, "reset")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
            self._executor.shutdown()
            self.node.destroy_node()
            self._context.try_shutdown()
            self._folder.cleanup()
            release_domain(self.environment)

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"no answer from the simulator: {self.log}")
            self._executor.spin_once(timeout_sec=0.05)

    def listen(self, seconds):
        deadline = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > deadline)

    def connect(self):
        self.wait_until(lambda: all(base.get_subscription_count() for base in self._bases))
        self.listen(0.5)  # The other side of each match follows a little later.
        return self

    def send(self, linear, angular, robot=0):
        self._bases[robot].publish(to_message("twist", (linear, angular)))

    def call_reset(self):
        self.wait_until(self.reset_service.service_is_ready)
        reply = self.reset_service.call_async(Trigger.Request())
        self.wait_until(reply.done)
        return reply.result()

    def answer(self, action):
        """Do something, and return the next message on every topic."""
        counts = {topic: len(messages) for topic, messages in self.heard.items()}
        action()
        self.wait_until(lambda: all(len(self.heard[t]) > count for t, count in counts.items()))
        return {topic: self.heard[topic][count] for topic, count in counts.items()}

    def reset(self):
        return self.answer(self.call_reset)

    def step(self, linear, angular):
        return self.answer(lambda: self.send(linear, angular))
