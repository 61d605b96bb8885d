"""A Gazebo world from the settings: the shipped room, with the described robot and any map."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import cv2
import numpy as np

from ros_ppo.navigation.maps import Map
from ros_ppo.resources import shipped
from ros_ppo.robot.body import body_of
from ros_ppo.settings import Settings
from ros_ppo.sim.readings import scan_geometry
from ros_ppo.spec import Array

_WALL_HEIGHT, _WALL_DEPTH = 2.4, 0.1  # Metres.
_HULL_HEIGHT = 0.05  # Metres, as in the shipped world.
_CAMERA_AHEAD, _FARTHEST_SEEN = 0.05, 30.0  # Metres. The camera is as in the shipped world.
_LONGEST_STEP = 0.02  # Seconds.
_NEAREST_RANGE = 0.03  # Metres. Gazebo's lidar is a depth camera, and needs a near plane.


def write_world(building: Map | None, settings: Settings, folder: Path) -> Path:
    """Write the world and its meshes, and return the world's file."""
    tree = ElementTree.parse(shipped("worlds/room.sdf"))
    world = _element(tree.getroot(), "world")
    step = settings.period / math.ceil(settings.period / _LONGEST_STEP)
    _set(world, "physics/max_step_size", step)
    if building:
        _build(world, building, folder)
    robot = _element(world, "model[@name='robot']")
    _fit_base(robot, settings, folder)
    _fit_cameras(base := _element(robot, "link[@name='base']"), settings)
    _fit_scanner(base, settings)
    tree.write(folder / "building.sdf", encoding="utf-8", xml_declaration=True)
    return folder / "building.sdf"


def _build(world: Element, building: Map, folder: Path) -> None:
    _write_mesh(folder / "walls.obj", wall_boxes(building), 0.0, _WALL_HEIGHT)
    world.set("name", "building")
    walls = _element(world, "model[@name='walls']/link")
    for part in list(walls)[2:]:
        walls.remove(part)
    for part in walls:
        _set(part, "pose", 0, 0, 0, 0, 0, 0)
        _element(part, "geometry").clear()
        _set(part, "geometry/mesh/uri", folder / "walls.obj")

    rows, columns = building.free.shape
    floor = _element(world, "model[@name='floor']")
    centre = building.to_world(np.array([columns, rows]) / 2)
    _set(floor, "pose", *centre, 0, 0, 0, building.origin[2])
    for plane in floor.iter("plane"):
        _set(plane, "size", columns * building.resolution, rows * building.resolution)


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


def _write_mesh(path: Path, outlines: Iterable[Array], bottom: float, top: float) -> None:
    """Write convex prisms as an OBJ file. One mesh draws much faster than a model for each."""
    lines, corners = [], 0
    faces = (face for outline in outlines for face in _faces(outline, bottom, top))
    for number, (face, normal) in enumerate(faces, 1):
        lines += ["v {:.4f} {:.4f} {:.4f}".format(*corner) for corner in face]
        lines.append("vn {:.4f} {:.4f} {:.4f}".format(*np.divide(normal, math.hypot(*normal))))
        for last in range(3, len(face) + 1):
            lines.append("f " + " ".join(f"{corners + i}//{number}" for i in (1, last - 1, last)))
        corners += len(face)
    path.write_text("\n".join(lines), encoding="ascii")


def _faces(outline: Array, bottom: float, top: float) -> Iterator[tuple[list, tuple]]:
    """Yield the corners and the normal of a prism's top, and of each of its sides."""
    low, high = ([(x, y, z) for x, y in outline.tolist()] for z in (bottom, top))
    yield high, (0, 0, 1)
    for i, (x, y) in enumerate(outline - np.roll(outline, 1, 0)):
        yield [low[i - 1], low[i], high[i], high[i - 1]], (y, -x, 0)


def _fit_base(robot: Element, settings: Settings, folder: Path) -> None:
    body, base = body_of(settings.robot), _element(robot, "link[@name='base']")
    for name in ("collision[@name='hull']", "visual[@name='hull_visual']"):
        _element(base, f"{name}/geometry").clear()
        if len(body.corners):
            _write_mesh(folder / "hull.obj", [body.corners], -_HULL_HEIGHT / 2, _HULL_HEIGHT / 2)
            _set(base, f"{name}/geometry/mesh/uri", folder / "hull.obj")
        else:
            _set(base, f"{name}/geometry/cylinder/radius", body.radius)
            _set(base, f"{name}/geometry/cylinder/length", _HULL_HEIGHT)
    _set(base, "inertial/pose", 0.1 * body.rear, 0, 0.03, 0, 0, 0)
    # A second caster, just clear of the floor, keeps a fast robot from pitching as it brakes.
    rear = _element(base, "collision[@name='caster']")
    base.append(front := copy.deepcopy(rear))
    front.set("name", "front_caster")
    _set(rear, "pose", 0.8 * body.rear, 0, 0.015, 0, 0, 0)
    _set(front, "pose", 0.8 * body.front, 0, 0.016, 0, 0, 0)
    for side, y in (("left", 0.7 * body.half_width), ("right", -0.7 * body.half_width)):
        _set(robot, f"link[@name='{side}_wheel']/pose", 0, y, 0.035, -math.pi / 2, 0, 0)
    drive = _element(robot, "plugin[@name='gz::sim::systems::DiffDrive']")
    _set(drive, "wheel_separation", 1.4 * body.half_width)
    for kind, limit in zip(("linear", "angular"), settings.robot.max_acceleration, strict=False):
        _set(drive, f"max_{kind}_acceleration", limit)
        _set(drive, f"min_{kind}_acceleration", -limit)


def _sensor_rate(settings: Settings) -> float:
    return settings.control.rate_hz if settings.lockstep else settings.arena.sensor_rate_hz


def _fit_cameras(base: Element, settings: Settings) -> None:
    camera, rules = _element(base, "sensor[@name='camera']"), settings.arena.camera
    _set(camera, "update_rate", _sensor_rate(settings))
    # With no TF, the ranges node takes a camera to be above the base's origin.
    ahead = 0.0 if settings.range_sensors else _CAMERA_AHEAD
    _set(camera, "pose", ahead, 0, rules.height, 0, rules.pitch, 0)
    _set(camera, "camera/horizontal_fov", rules.field_of_view)
    _set(camera, "camera/image/width", settings.arena.width)
    _set(camera, "camera/image/height", settings.arena.height)
    _set(camera, "camera/clip/far", _FARTHEST_SEEN)
    if "depth" in settings.camera_topics.values():
        base.append(depth := copy.deepcopy(camera))
        depth.attrib = {"name": "depth", "type": "depth_camera"}
        _set(depth, "topic", settings.gazebo.depth_topic)
        _set(depth, "camera/clip/near", max(rules.range_min, _NEAREST_RANGE))


def _fit_scanner(base: Element, settings: Settings) -> None:
    scanner = _element(base, "sensor[@name='scanner']")
    _set(scanner, "update_rate", _sensor_rate(settings))
    rules, mounting = settings.arena.scanner, settings.mounting("scan")
    first, step, nearest, farthest = scan_geometry(rules)
    roll = math.pi * mounting.upside_down
    _set(scanner, "pose", rules.ahead, 0, rules.height, roll, 0, mounting.yaw)
    _set(scanner, "lidar/scan/horizontal/samples", rules.rays)
    _set(scanner, "lidar/scan/horizontal/min_angle", first)
    _set(scanner, "lidar/scan/horizontal/max_angle", first + step * (rules.rays - 1))
    _set(scanner, "lidar/range/min", max(nearest, _NEAREST_RANGE))
    _set(scanner, "lidar/range/max", farthest)
    if rules.noise:
        _set(scanner, "lidar/noise/type", "gaussian")
        _set(scanner, "lidar/noise/stddev", rules.noise)


def _element(parent: Element, path: str) -> Element:
    """Return the element at a path, and create any missing elements on the way."""
    for step in path.split("/"):
        found = parent.find(step)
        parent = SubElement(parent, step) if found is None else found
    return parent


def _set(parent: Element, path: str, *values: object) -> None:
    _element(parent, path).text = " ".join(map(str, values))
