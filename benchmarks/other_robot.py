"""The default settings, on a lock-step robot that shares no code with the arena.

It has other colours, a narrower 100x56 camera in padded bgr8, a 4 m round room, and a base
that drives 2.5 times and turns twice as fast as it is told.
"""

import argparse
import tempfile
from contextlib import closing

import numpy as np
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Float32
from std_srvs.srv import Trigger

from benchmarks.rig import Graph, metrics
from benchmarks.robots import image_message

ROOM_RADIUS, RADIUS, BODY_RADIUS = 2.0, 0.15, 0.1
_COLUMNS, _ROWS = np.linspace(0.6, -0.6, 100), np.linspace(0.34, -0.34, 56)[:, None]
_CEILING, _CARPET, _GOAL, _POST = (30, 30, 40), (40, 90, 130), (220, 40, 220), (40, 220, 230)


class RoundRoomRobot:
    """Positions are complex numbers. `self._things[0]` is the goal, and the rest are posts."""

    def __init__(self, node, seed):
        self._rng = np.random.default_rng(seed)
        self._camera = node.create_publisher(Image, "camera/image_raw", 10)
        self._distances = node.create_publisher(Float32, "goal_distance", 10)
        self._collisions = node.create_publisher(Bool, "collision", 10)
        node.create_subscription(Twist, "cmd_vel", self._on_command, 10)
        node.create_service(Trigger, "reset", self._on_reset)

    def _on_reset(self, _, response):
        while True:
            places = self._rng.uniform(-1.1, 1.1, (4, 2)) @ (1, 1j)
            if np.sort(abs(places[:, None] - places), None)[4] > 0.8:
                break
        self._place, self._things = places[0], places[1:]
        self._heading = np.exp(1j * self._rng.uniform(-np.pi, np.pi))
        self._publish()
        response.success = True
        return response

    def _on_command(self, message):
        self._heading *= np.exp(0.2j * message.angular.z)
        self._place += 0.25 * message.linear.x * self._heading
        self._publish()

    def _publish(self):
        seen = (self._things - self._place) / self._heading
        pixels = np.empty((len(_ROWS), len(_COLUMNS), 3), np.uint8)
        pixels[:28], pixels[28:] = _CEILING, _CARPET
        for index in np.argsort(-abs(seen)):
            distance, height = abs(seen[index]), 0.25 if index else 0.6
            across = abs(_COLUMNS - np.angle(seen[index])) < RADIUS / distance
            pixels[across & (_ROWS * distance > -0.15) & (_ROWS * distance < height - 0.15)] = (
                _POST if index else _GOAL
            )
        hit = abs(self._place) > ROOM_RADIUS or min(abs(seen[1:])) < RADIUS + BODY_RADIUS
        self._camera.publish(image_message(pixels, "bgr8", padding=4))
        self._distances.publish(Float32(data=float(abs(seen[0]))))
        self._collisions.publish(Bool(data=bool(hit)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    with tempfile.TemporaryDirectory() as folder, closing(Graph(folder)) as graph:
        RoundRoomRobot(graph.node, seed)
        settings = {"control.mode": "lockstep", "run_dir": graph.folder / "run", "seed": seed}
        graph.start("learner", settings), graph.start("collector", settings)

        def done():
            last = metrics(graph.folder / "run")[-1:]
            reached = any(row["episodes"] >= 100 and row["success_rate"] >= 0.9 for row in last)
            return reached or graph.processes[0].poll() is not None

        graph.wait_until(done, 1200, interval=1)
        row = metrics(graph.folder / "run")[-1]
    print(f"Seed {seed}: {row['success_rate']:.0%} success at step {row['step']}")


if __name__ == "__main__":
    main()
