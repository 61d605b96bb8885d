"""Each drive, in lock-step."""

from xml.etree import ElementTree

import numpy as np
import pytest

pytest.importorskip("rclpy")

from benchmarks.gazebo_drives import BODIES, COMMON, Base  # noqa: E402
from benchmarks.simulator_client import SimulatorClient  # noqa: E402
from ros_ppo.robot.body import body_of  # noqa: E402
from ros_ppo.sensors.fields import pose_of  # noqa: E402
from ros_ppo.settings.layers import Layers  # noqa: E402
from ros_ppo.sim.gazebo.building import is_shipped_robot, write_world  # noqa: E402

WALL = 1.5  # Metres from the middle of the room.
TWISTS = {
    "delivery": [(0.0, 0.0, 1.5), (0.5, 0.0, -1.0)],
    "mecanum": [(0.0, 0.0, 1.5), (0.0, 0.5, 0.0), (-0.3, -0.4, 1.0)],
    "car": [(0.5, 0.0, 0.625), (0.5, 0.0, -0.3)],
}


def settings_of(parameters):
    return Layers.of(arguments=parameters).settings()


@pytest.mark.parametrize("name", TWISTS)
def test_a_drive_follows_twists_until_its_outline_meets_a_wall(gazebo_python, tmp_path, name):
    parameters = COMMON | BODIES[name][0] | {"gazebo.spawn_area": [-0.7, -0.7, 0.7, 0.7]}
    settings = settings_of(parameters)
    tree = ElementTree.parse(path := write_world(None, settings, tmp_path))
    for model in tree.findall("world/model"):
        if model.get("name").startswith("pillar"):
            model.find("pose").text = "9 9 0 0 0 0"
        elif model.get("name") == "walls":  # They hang, and only the hull's upper part meets them.
            ElementTree.SubElement(model, "pose").text = "0 0 0.4 0 0 0"
    tree.write(path)
    parameters["gazebo.world"] = str(path)
    with SimulatorClient("gazebo", parameters, ("odom", "collision")) as client:
        base = Base(client)
        for twist in [*TWISTS[name], *np.negative(TWISTS[name][-1:])]:
            client.reset()
            starting = base.follow(twist, 1, 1)
            assert base.follow(twist, 2, 2) == pytest.approx(twist, abs=0.02)
            told = base.reading["odom"].twist.twist
            assert (told.linear.x, told.linear.y, told.angular.z) == pytest.approx(twist, abs=0.02)
            # 2 m/s² and 6 rad/s², for 0.14 s on average.
            expected = np.clip(twist, (-0.28, -0.28, -0.84), (0.28, 0.28, 0.84))
            axes = 2 if name == "car" else 3  # A car's turn rate is limited by its speed.
            assert starting[:axes] == pytest.approx(expected[:axes], abs=0.05)
        client.reset()
        assert any(base.step((0.3, 0.0, 0.0)) and base.reading["collision"].data for _ in range(80))
    x, y, yaw = pose_of(base.reading["odom"])
    corners = body_of(settings.robot).corners @ (1, 1j) * np.exp(1j * yaw) + complex(x, y)
    assert abs(corners.view(float)).max() == pytest.approx(WALL, abs=0.03)


def test_the_plain_room_gets_the_described_drive(gazebo_python):
    parameters = {"control.mode": "lockstep", "action.low": [-1.0] * 3, "action.high": [1.0] * 3}
    with SimulatorClient("gazebo", parameters, ("odom",)) as client:
        base = Base(client)
        client.reset()
        assert base.follow((0.0, 0.2, 0.0), 2, 1) == pytest.approx((0.0, 0.2, 0.0), abs=0.01)


def test_only_the_default_robot_is_the_shipped_one():
    assert is_shipped_robot(settings_of({}))
    assert is_shipped_robot(settings_of({"robot.drive": "differential"}))
    for other in ({"robot.radius": 0.3}, {"robot.max_acceleration": [1.0, 2.0]}, BODIES["car"][0]):
        assert not is_shipped_robot(settings_of(other))
