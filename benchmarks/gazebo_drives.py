"""How closely each drive follows commanded twists in Gazebo, on an open floor."""

import argparse
import cmath
import contextlib
import json
import math
import tempfile

import numpy as np
from geometry_msgs.msg import Twist

from benchmarks import jackal
from benchmarks.gazebo_scenery import write_bare_world
from benchmarks.simulator_client import SimulatorClient, use_checkout_gazebo
from ros_ppo.nodes.commands import to_message
from ros_ppo.sensors.fields import pose_of
from ros_ppo.settings.files import parse_assignments
from ros_ppo.settings.layers import Layers

PERIOD = 0.1
COMMON = {
    "control.mode": "lockstep",
    "robot.max_acceleration": [2.0, 6.0],
    "gazebo.goal": "",
    "gazebo.obstacles": "",
}


def rectangle(rear, front, width):
    corners = [[front, width / 2], [rear, width / 2], [rear, -width / 2], [front, -width / 2]]
    return {"robot.footprint": json.dumps(corners)}


def _arcs(speed, turn):
    """Return twists: straight, and round to each side, forwards and in reverse."""
    ways = [(1, 0), (-1, 0), (1, 1), (1, -0.5), (-1, 1), (0.3, -0.3)]
    return [(ahead * speed, 0.0, left * turn) for ahead, left in ways]


_CAR = {"robot.drive": "ackermann", "robot.min_turning_radius": 0.8}
_NOSE = {"arena.scanner.ahead": 0.45, "arena.scanner.field_of_view": 4.712}
_OMNI = {"action.low": [-0.5, -0.5, -1.5], "action.high": [0.5, 0.5, 1.5]}
_SPINS = [(0.0, 0.0, 1.5), (0.0, 0.0, -0.3)]
_SIDEWAYS = [(0.0, 0.5, 0.0), (0.35, -0.35, 0.0), (0.0, -0.5, 1.5), (0.3, 0.4, -1.0)]
BODIES = {
    "delivery": (rectangle(-0.45, 0.45, 0.55) | _NOSE, _arcs(0.5, 1.5) + _SPINS),
    "mecanum": (rectangle(-0.25, 0.25, 0.4) | _OMNI, _arcs(0.5, 1.5) + _SPINS + _SIDEWAYS),
    "car": (rectangle(-0.1, 0.45, 0.3) | _CAR, _arcs(1.5, 1.5 / 0.8)),
    "centred_car": (rectangle(-0.275, 0.275, 0.3) | _CAR, _arcs(1.5, 1.5 / 0.8)),
    "small_disc": ({"robot.radius": 0.1}, _arcs(2.0, 2.0) + _SPINS),
    "large_disc": ({"robot.radius": 0.6}, _arcs(2.0, 2.0) + _SPINS),
    "jackal": (jackal.BODY, _arcs(2.0, 2.0) + [(1.0, 0.0, 2.0), (1.5, 0.0, 1.5)] + _SPINS),
}


class Base:
    """Steps a simulator under twists."""

    def __init__(self, client):
        self._client, self.reading = client, None
        self._commands = client.node.create_publisher(Twist, "cmd_vel", 10)
        client.wait_until(self._commands.get_subscription_count)
        client.connect()

    def step(self, twist):
        message = to_message("twist", twist)
        self.reading = self._client.answer(lambda: self._commands.publish(message))
        return self.reading["odom"]

    def follow(self, twist, settling_steps, steps):
        """Return the mean twist after the base has settled, from its true poses."""
        poses = [pose_of(self.step(twist)) for _ in range(settling_steps + steps)]
        twists = []
        for before, after in zip(poses[settling_steps - 1 :], poses[settling_steps:], strict=False):
            turn = math.remainder(after[2] - before[2], math.tau)
            chord = complex(*np.subtract(after, before)[:2]) * cmath.rect(1, -before[2] - turn / 2)
            arc = chord / np.sinc(turn / math.tau)
            twists.append((arc.real, arc.imag, turn))
        return np.mean(twists, 0) / PERIOD


@contextlib.contextmanager
def on_open_floor(name, parameters):
    settings = Layers.of(arguments=parameters).settings()
    with tempfile.TemporaryDirectory() as folder:
        path = write_bare_world(None, settings, folder, name == "jackal" and jackal.fit_wheels)
        with SimulatorClient(
            "gazebo", parameters | {"gazebo.world": str(path)}, ["odom"]
        ) as client:
            yield Base(client)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bodies", nargs="+", choices=BODIES, default=list(BODIES))
    parser.add_argument("-p", action="append", default=[], metavar="NAME:=VALUE")
    args = parser.parse_args()
    use_checkout_gazebo()
    for name in args.bodies:
        body, twists = BODIES[name]
        with on_open_floor(name, COMMON | body | parse_assignments(args.p)) as base:
            for twist in twists:
                base.follow((0.0, 0.0, 0.0), 11, 1)
                starting, steady = base.follow(twist, 1, 1), base.follow(twist, 12, 5)
                print(
                    f"{name}: {np.round(twist, 3)} gives {steady.round(3) + 0}, "
                    f"and {starting.round(3) + 0} in its second period",
                    flush=True,
                )


if __name__ == "__main__":
    main()
