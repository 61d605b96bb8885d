import functools
import math
import time

import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import LaserScan  # noqa: E402

from benchmarks.simulator_client import (  # noqa: E402
    CAMERA,
    USUAL,
    SimulatorClient,
    nanoseconds,
    pixels,
)
from ros_ppo.nodes.topics import latched_qos  # noqa: E402
from ros_ppo.resources import shipped  # noqa: E402
from ros_ppo.sensors.fields import pose_of  # noqa: E402
from ros_ppo.sensors.frames import TransformTree  # noqa: E402
from ros_ppo.sensors.mounting import mounting_of  # noqa: E402
from ros_ppo.sensors.scans import Geometry, bearings  # noqa: E402
from ros_ppo.settings import load_settings  # noqa: E402
from ros_ppo.settings.sensors import Mounting  # noqa: E402
from ros_ppo.sim.arena.world import Arena  # noqa: E402

LOCKSTEP = {"control.mode": "lockstep"}


def test_lockstep_answers_each_command_once_with_the_arenas_own_values():
    twin = Arena(load_settings(), seed=3)
    with SimulatorClient("arena", {**LOCKSTEP, "seed": 3}, (*USUAL, "scan")) as client:
        client.connect().reset()
        twin.reset()
        for _ in range(5):  # Not waiting for answers must not merge two commands.
            client.send(0.1, 1.0)
            twin.step([[0.1, 1.0]], 0.1)
        client.send(math.nan, 1.0)
        client.wait_until(lambda: len(client.heard[CAMERA]) == 7)
        client.listen(0.2)
    assert [len(messages) for messages in client.heard.values()] == [7] * 5
    stamps = [nanoseconds(image.header.stamp) for image in client.heard[CAMERA]]
    assert set(np.diff(stamps)) == {100_000_000}
    assert np.array_equal(pixels(client.heard[CAMERA][-1]), twin.frames()[0])
    assert client.heard["goal_distance"][-1].data == pytest.approx(
        twin.guidance["goal_distance"][0]
    )
    assert pose_of(client.heard["odom"][-1]) == pytest.approx(twin.poses[0])
    scan = client.heard["scan"][-1]
    ranges, geometry = scan.ranges, Geometry(*(getattr(scan, name) for name in Geometry._fields))
    angles = bearings(geometry, len(ranges), Mounting())
    assert list(ranges) == pytest.approx(twin.scans()[0]) and angles[180] == pytest.approx(
        0, abs=1e-5
    )


def test_it_stands_in_for_the_robot_of_a_shipped_file(graph):
    robot = "--params-file", shipped("config/turtlebot3.yaml")
    graph.run("arena", "--ros-args", *robot)
    graph.wait_until(lambda: graph.node.count_publishers("battery_state"))
    patient = "-p", "control.sensor_timeout:=5.0", "-p", "control.max_latency:=5.0"
    doctor = graph.run("doctor", *robot, *patient)
    assert doctor.wait(120) == 0 and "CompressedImage" in doctor.output, doctor.output


def test_a_team_steps_once_every_robot_has_commanded():
    parameters = {**LOCKSTEP, "team.robots": ["a", "b"]}
    with SimulatorClient("arena", parameters, robots=("a/", "b/")) as client:
        client.connect().reset()
        client.send(0.0, 1.0, robot=0)
        client.listen(0.2)
        assert len(client.heard["a/odom"]) == 1
        after = client.answer(lambda: client.send(0.0, -0.5, robot=1))
    assert [after[f"{name}/odom"].twist.twist.angular.z for name in "ab"] == pytest.approx(
        [1, -0.5]
    )


def test_a_free_run_delays_frames_and_stops_a_base_left_alone():
    parameters = {
        "use_sim_time": True,
        "arena.speed": 4.0,
        "arena.latency": 0.3,
        "arena.goal": False,
        "arena.reset_service": False,
    }
    with SimulatorClient("arena", parameters, (*USUAL, "/clock")) as client:
        client.connect().send(0.0, 1.0)

        def turning():
            return [bool(each.twist.twist.angular.z) for each in client.heard["odom"]]

        client.wait_until(lambda: any(turning()) and not turning()[-1] and client.heard[CAMERA])
        assert not client.reset_service.service_is_ready()
        assert client.node.count_publishers("/goal_distance") == 0
        frame = nanoseconds(client.heard[CAMERA][-1].header.stamp)
        client.wait_until(lambda: nanoseconds(client.heard["/clock"][-1].clock) >= frame + 3e8)
    assert sum(turning()) == 10  # Half a second, at 20 Hz.
    stamps = [nanoseconds(image.header.stamp) for image in client.heard[CAMERA]]
    assert set(np.diff(stamps)) == {50_000_000}


def test_without_sim_time_stamps_are_the_wall_clocks_at_capture():
    with SimulatorClient("arena", {"arena.latency": 0.2}, [CAMERA]) as client:
        start = time.time()
        client.wait_until(lambda: client.heard[CAMERA])
        assert start < nanoseconds(client.heard[CAMERA][0].header.stamp) / 1e9 <= time.time() - 0.2


def test_a_speed_needs_sim_time():
    with SimulatorClient("arena", {"arena.speed": 2.0}) as client:
        assert client.process.wait(60) == 1
        assert "arena.speed is 2, which needs use_sim_time" in client.log


def test_tf_tells_other_nodes_where_the_scanner_is(graph):
    tf = pytest.importorskip("tf2_msgs.msg")
    tree, scans = TransformTree(), []
    on_tf = functools.partial(tree.add_all, static=True)
    graph.node.create_subscription(tf.TFMessage, "/tf_static", on_tf, latched_qos())
    graph.node.create_subscription(LaserScan, "scan", scans.append, 1)
    mounted = {"guard.scan_yaw": 1.0, "guard.scan_upside_down": True}
    graph.start("arena", mounted | {"arena.scanner.ahead": 0.1})
    frame = graph.wait_until(lambda: scans)[0].header.frame_id
    graph.wait_until(lambda: tree.on_base("base_link", frame) is not None)
    assert mounting_of("scan", frame, load_settings(), tree) == pytest.approx((0.1, 0, 1, True))
