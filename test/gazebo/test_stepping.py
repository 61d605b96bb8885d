"""The lock-step contract, against one real server."""

import math

import numpy as np
import pytest

pytest.importorskip("rclpy")

from benchmarks.gazebo_steps import count_faults  # noqa: E402
from benchmarks.simulator_client import (  # noqa: E402
    CAMERA,
    SimulatorClient,
    nanoseconds,
    pixels,
)
from ros_ppo.sensors.fields import pose_of  # noqa: E402
from ros_ppo.sensors.scans import Geometry, bearings  # noqa: E402
from ros_ppo.settings.sensors import Mounting  # noqa: E402


@pytest.fixture(scope="module")
def client(gazebo_python):
    with SimulatorClient("gazebo", {"control.mode": "lockstep"}) as client:
        yield client.connect()


def test_each_frame_is_one_period_on_and_shows_its_own_command(client):
    faults = count_faults(client, 60)
    assert faults.pop("bare_frames") < 30
    assert faults == {"uneven_stamps": 0, "wrong_turns": 0, "wrong_frames": 0}
    client.listen(0.2)
    assert len({len(messages) for messages in client.heard.values()}) == 1


def test_a_collision_is_reported_and_a_reset_leaves_it_behind(client):
    starts = []
    for _ in range(3):
        before = client.reset()
        starts.append(pose_of(before["odom"])[:2])
        assert not before["collision"].data and before["goal_distance"].data > 0.3
        rested = client.step(0.0, 0.0)
        assert pose_of(rested["odom"]) == pytest.approx(pose_of(before["odom"]), abs=1e-3)
        assert not rested["collision"].data
        assert any(client.step(0.5, 0.0)["collision"].data for _ in range(90))
    assert len(set(starts)) == 3
    stamps = [nanoseconds(image.header.stamp) for image in client.heard[CAMERA]]
    assert min(np.diff(stamps)) > 0


def test_the_wheels_drive_at_the_commanded_speed(client):
    client.reset()
    before, after = client.step(0.2, 0.0), client.step(0.2, 0.0)
    driven = math.dist(pose_of(before["odom"])[:2], pose_of(after["odom"])[:2])
    assert driven == pytest.approx(0.02, rel=0.02)
    assert after["odom"].twist.twist.linear.x == pytest.approx(0.2, rel=0.02)


def test_the_goal_is_seen_where_its_distance_says(client):
    """The marker's top is 0.65 m above the camera, so its row gives the range."""
    client.reset()
    for _ in range(70):
        reading = client.step(0.0, 1.0)
        red, green, blue = pixels(reading[CAMERA])[:, 32].astype(int).T
        if (rows := np.flatnonzero((green > red + 40) & (green > blue + 40))).size:
            break
    expected = 32 - 32 * 0.65 / (reading["goal_distance"].data - 0.05 - 0.1)
    assert rows[0] == pytest.approx(expected, abs=2)


def test_a_scan_comes_with_every_step_once_it_is_wanted(gazebo_python):
    parameters = {"control.mode": "lockstep", "gazebo.obstacles": "", "gazebo.goal": ""}
    parameters["gazebo.spawn_area"] = [-1.4, 0.7, -0.7, 1.4]
    with SimulatorClient("gazebo", parameters, (CAMERA, "odom", "scan")) as client:
        client.connect().reset()
        reading = [client.step(0.0, 1.0) for _ in range(5)][-1]
    assert [len(messages) for messages in client.heard.values()] == [6, 6, 6]
    _, y, yaw = pose_of(reading["odom"])
    ranges = reading["scan"].ranges
    geometry = Geometry(*(getattr(reading["scan"], name) for name in Geometry._fields))
    angles = bearings(geometry, len(ranges), Mounting())
    assert ranges[np.sin(angles + yaw).argmax()] == pytest.approx(1.5 - y, abs=0.02)
