"""A world built from a map."""

import math

import cv2
import numpy as np
import pytest
from floor import in_cells, two_rooms

from ros_ppo.navigation.maps import Map, load_map
from ros_ppo.resources import shipped
from ros_ppo.sensors.fields import pose_of
from ros_ppo.settings.files import read_parameters
from ros_ppo.sim.gazebo.building import wall_boxes


def to_walls(building, x, y, angles):
    away = np.arange(0, 8, 0.005)[:, None]
    cells = in_cells(building, np.stack([x + away * np.cos(angles), y + away * np.sin(angles)], -1))
    u, v = np.clip(cells, 0, (119, 99)).astype(int).T
    return away[building.free[v, u].argmin(1), 0]


def test_the_walls_enclose_the_floor_and_cover_none_of_it():
    free = np.random.default_rng(0).random((30, 40)) > 0.3
    building, covered = Map.of_floor(free, 0.1, (3.0, -2.0, 0.7)), np.zeros((32, 42), int)
    for corners in np.rint(in_cells(building, wall_boxes(building))).astype(int) + 1:
        covered[corners[0, 1] : corners[2, 1], corners[0, 0] : corners[2, 0]] += 1
    padded = np.pad(free, 1).astype(np.uint8)
    assert (covered == cv2.dilate(padded, np.ones((3, 3))) - padded).all()


@pytest.mark.parametrize(
    "footprint", ["", "[[0.25, 0.1], [-0.1, 0.1], [-0.1, -0.1], [0.25, -0.1]]"]
)
def test_a_lidar_robot_sees_the_maps_walls_and_is_stopped_by_them(
    gazebo_python, tmp_path, footprint
):
    from benchmarks.simulator_client import SimulatorClient

    parameters = {
        "map": two_rooms(tmp_path),
        "control.mode": "lockstep",
        "observations.image.enabled": False,
        "gazebo.obstacles": "",
        "robot.radius": 0.25,
        "robot.footprint": footprint,
        "arena.scanner.rays": 90,
        "arena.scanner.range_max": 10.0,
        "guard.scan_yaw": 1.0,
    }
    building = load_map(parameters["map"])
    topics = ("goal_distance", "collision", "odom", "scan")
    with SimulatorClient("gazebo", parameters, topics) as client:
        first = reading = client.connect().reset()
        for _ in range(100):
            if (reading := client.step(1.0, 0.0))["collision"].data:
                break
    assert first["odom"].header.frame_id == "map" and first["goal_distance"].data >= 2.0
    (x, y, yaw), scan = pose_of(first["odom"]), first["scan"]
    angles = yaw + 1.0 + scan.angle_min + scan.angle_increment * np.arange(90)
    expected = to_walls(building, x, y, angles)
    assert np.quantile(abs(expected - scan.ranges), 0.9) < 0.05

    walls = building.to_world(np.argwhere(~building.free)[:, ::-1] + 0.5)
    gap = min(math.dist(pose_of(reading["odom"])[:2], each) for each in walls) - 0.025
    assert reading["collision"].data and gap == pytest.approx(0.25, abs=0.05)


def test_a_depth_camera_gives_the_ranges_of_the_maps_walls(gazebo_python, graph, tmp_path):
    from nav_msgs.msg import Odometry
    from sensor_msgs.msg import LaserScan

    parameters = read_parameters(shipped("config/depth.yaml"))
    parameters |= {"map": two_rooms(tmp_path), "gazebo.obstacles": "", "use_sim_time": True}
    parameters |= {"control.sensor_timeout": 5.0, "control.max_latency": 5.0}
    building, scans, poses = load_map(parameters["map"]), [], []
    graph.node.create_subscription(LaserScan, "ranges", scans.append, 1)
    graph.node.create_subscription(Odometry, "odom", poses.append, 1)
    for name in ("gazebo", "ranges"):
        graph.start(name, parameters)
    graph.wait_until(lambda: poses and scans and scans[-1].intensities, 180)
    (x, y, yaw), scan = pose_of(poses[-1]), scans[-1]
    rays = np.flatnonzero(scan.intensities)
    angles = yaw + scan.angle_min + scan.angle_increment * rays
    expected = to_walls(building, x, y, angles).clip(max=4)
    assert len(rays) > 35
    assert np.median(abs(expected - np.take(scan.ranges, rays).clip(max=4))) < 0.06
