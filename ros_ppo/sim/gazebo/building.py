"""A Gazebo world from the settings: the shipped room, with the described robot and any map."""

from __future__ import annotations

import copy
import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from ros_ppo.navigation.maps import Map
from ros_ppo.resources import shipped
from ros_ppo.settings import Settings
from ros_ppo.settings.body import RobotSettings
from ros_ppo.sim.gazebo.chassis import fit_chassis, moves_sideways
from ros_ppo.sim.gazebo.sdf import FLOOR, OBSTACLES, collide_with, element, put, write_mesh
from ros_ppo.sim.readings import scan_geometry
from ros_ppo.spec import Array

_WALL_HEIGHT, _WALL_DEPTH = 2.4, 0.1  # Metres.
_CAMERA_AHEAD, _FARTHEST_SEEN = 0.05, 30.0  # Metres. The camera is as in the shipped world.
_LONGEST_STEP = 0.02  # Seconds.
_NEAREST_RANGE = 0.03  # Metres. Gazebo's lidar is a depth camera, and needs a near plane.


def is_shipped_robot(settings: Settings) -> bool:
    """Return whether the robot in `worlds/room.sdf` has the described body and drive."""
    plain = RobotSettings(), RobotSettings(drive="differential")
    return settings.robot in plain and not moves_sideways(settings)


def write_world(building: Map | None, settings: Settings, folder: Path) -> Path:
    """Write the world and its meshes, and return the world's file."""
    tree = ElementTree.parse(shipped("worlds/room.sdf"))
    world = element(tree.getroot(), "world")
    step = settings.period / math.ceil(settings.period / _LONGEST_STEP)
    put(world, "physics/max_step_size", step)
    if building:
        _build(world, building, folder)
    for model in world.findall("model[static]"):
        for collision in model.iter("collision"):
            collide_with(collision, FLOOR if model.get("name") == "floor" else OBSTACLES)
    robot = element(world, "model[@name='robot']")
    fit_chassis(robot, settings, folder)
    _fit_cameras(base := element(robot, "link[@name='base']"), settings)
    _fit_scanner(base, settings)
    tree.write(folder / "building.sdf", encoding="utf-8", xml_declaration=True)
    return folder / "building.sdf"


def _build(world: Element, building: Map, folder: Path) -> None:
    write_mesh(folder / "walls.obj", wall_boxes(building), 0.0, _WALL_HEIGHT)
    world.set("name", "building")
    walls = element(world, "model[@name='walls']/link")
    for part in list(walls)[2:]:
        walls.remove(part)
    for part in walls:
        put(part, "pose", 0, 0, 0, 0, 0, 0)
        element(part, "geometry").clear()
        put(part, "geometry/mesh/uri", folder / "walls.obj")

    rows, columns = building.free.shape
    floor = element(world, "model[@name='floor']")
    centre = building.to_world(np.array([columns, rows]) / 2)
    put(floor, "pose", *centre, 0, 0, 0, building.origin[2])
    for plane in floor.iter("plane"):
        put(plane, "size", columns * building.resolution, rows * building.resolution)


def wall_boxes(building: Map) -> Array:
    """Return `[boxes, 4, 2]`: the corners, anticlockwise, of the walls round the free floor."""
    depth = math.ceil(_WALL_DEPTH / building.resolution)
    free = np.pad(building.free, depth + 1)
    near = cv2.dilate(free.view(np.uint8), np.ones((2 * depth + 1,) * 2, np.uint8))
    boxes, growing = [], dict[tuple[int, int], int]()
    for row, solid in enumerate(near.view(bool) & ~free):
        edges = (np.flatnonzero(np.diff(solid)) + 1).tolist()
        runs = {run: growing.pop(run, row) for run in zip(edges[::2], edges[1::2], strict=True)}
        for (left, right), bottom in growing.items():
            boxes.append([(left, bottom), (right, bottom), (right, row), (left, row)])
        growing = runs
    return building.to_world(np.array(boxes) - depth - 1)


def _sensor_rate(settings: Settings) -> float:
    return settings.control.rate_hz if settings.lockstep else settings.arena.sensor_rate_hz


def _fit_cameras(base: Element, settings: Settings) -> None:
    camera, rules = element(base, "sensor[@name='camera']"), settings.arena.camera
    put(camera, "update_rate", _sensor_rate(settings))
    # With no TF, the ranges node takes a camera to be above the base's origin.
    ahead = 0.0 if settings.range_sensors else _CAMERA_AHEAD
    put(camera, "pose", ahead, 0, rules.height, 0, rules.pitch, 0)
    put(camera, "camera/horizontal_fov", rules.field_of_view)
    put(camera, "camera/image/width", settings.arena.width)
    put(camera, "camera/image/height", settings.arena.height)
    put(camera, "camera/clip/far", _FARTHEST_SEEN)
    if "depth" in settings.camera_topics.values():
        base.append(depth := copy.deepcopy(camera))
        depth.attrib = {"name": "depth", "type": "depth_camera"}
        put(depth, "topic", settings.gazebo.depth_topic)
        put(depth, "camera/clip/near", max(rules.range_min, _NEAREST_RANGE))


def _fit_scanner(base: Element, settings: Settings) -> None:
    scanner = element(base, "sensor[@name='scanner']")
    put(scanner, "update_rate", _sensor_rate(settings))
    rules, mounting = settings.arena.scanner, settings.mounting("scan")
    first, step, nearest, farthest = scan_geometry(rules)
    roll = math.pi * mounting.upside_down
    put(scanner, "pose", rules.ahead, 0, rules.height, roll, 0, mounting.yaw)
    put(scanner, "lidar/scan/horizontal/samples", rules.rays)
    put(scanner, "lidar/scan/horizontal/min_angle", first)
    put(scanner, "lidar/scan/horizontal/max_angle", first + step * (rules.rays - 1))
    put(scanner, "lidar/range/min", max(nearest, _NEAREST_RANGE))
    put(scanner, "lidar/range/max", farthest)
    if rules.noise:
        put(scanner, "lidar/noise/type", "gaussian")
        put(scanner, "lidar/noise/stddev", rules.noise)
