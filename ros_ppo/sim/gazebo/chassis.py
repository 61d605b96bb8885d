"""The described robot's hull, wheels and drive, in place of those of the shipped robot."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from ros_ppo.robot.body import body_of
from ros_ppo.settings import Settings
from ros_ppo.sim.gazebo.sdf import (
    EXPRESSED_IN,
    FLOOR,
    OBSTACLES,
    collide_with,
    element,
    put,
    write_mesh,
)

TURN_SCALE = "ros_ppo_turn_scale"
"""In a drive's plugin: the number by which a turn rate must be divided before it is sent."""
# Metres, as in the shipped world. The hull is drawn low, so that it hides nothing from a sensor.
_HULL_BOTTOM, _DRAWN_TOP = 0.02, 0.07
_WHEEL_RADIUS, _CASTER_RADIUS, _MASS_HEIGHT = 0.035, 0.015, 0.03
_DENSITY = 35.0  # Kilograms for a square of the track's length.
_WHEEL_SHARE = 0.1  # Of the base's mass.
_STEERING_GAIN = 25.0  # Per second. It must be below one over the physics step.
_UNSEEN_BY_SCANNER = 1  # The bit that the scanner's visibility_mask lacks.
_SIDES = {"left": 1, "right": -1}


def moves_sideways(settings: Settings) -> bool:
    drive = settings.robot.drive
    return drive == "omni" or (drive == "auto" and len(settings.action.low) == 3)


def fit_chassis(robot: Element, settings: Settings, folder: Path) -> None:
    fit_hull(robot, settings, folder)
    if settings.robot.drive == "ackermann":
        _ackermann(robot, settings)
    elif moves_sideways(settings):
        _mecanum(robot, settings)
    else:
        _differential(robot, settings)


def fit_hull(robot: Element, settings: Settings, folder: Path) -> None:
    """Give the base its outline, up to `robot.height`."""
    body, base = body_of(settings.robot), _base(robot)
    hull, drawn = element(base, "collision[@name='hull']"), element(base, "visual")
    for part, top in ((hull, max(settings.robot.height, _DRAWN_TOP)), (drawn, _DRAWN_TOP)):
        element(part, "geometry").clear()
        put(part, "pose", 0, 0, (_HULL_BOTTOM + top) / 2, 0, 0, 0)
        height = top - _HULL_BOTTOM
        if len(body.corners):
            write_mesh(
                path := folder / f"{part.get('name')}.obj", [body.corners], -height / 2, height / 2
            )
            put(part, "geometry/mesh/uri", path)
        else:
            put(part, "geometry/cylinder/radius", body.radius)
            put(part, "geometry/cylinder/length", height)
    collide_with(hull, OBSTACLES)
    put(drawn, "visibility_flags", _UNSEEN_BY_SCANNER)


class Wheels:
    """Takes a robot's wheels and drive off, and builds new ones. The base has `mass` kilograms."""

    def __init__(
        self, robot: Element, track: float, radius: float = _WHEEL_RADIUS, mass: float = 0.0
    ) -> None:
        self._robot, self._track, self._radius = robot, track, radius
        self._mass = mass or _DENSITY * track**2
        base = _base(robot)
        for part in list(robot):
            is_drive = part.tag == "plugin" and part.find("wheel_radius") is not None
            if is_drive or (part.tag in ("link", "joint") and part is not base):
                robot.remove(part)
        for part in base.findall("collision"):
            if part.get("name") != "hull":
                base.remove(part)
        self.balance(0.0)

    def balance(self, x: float, height: float = _MASS_HEIGHT) -> None:
        """Place the centre of mass."""
        _weigh(_base(self._robot), self._mass, self._track / 2)
        put(_base(self._robot), "inertial/pose", x, 0, height, 0, 0, 0)

    def add_caster(self, name: str, x: float, gap: float = 0.0) -> None:
        caster = SubElement(_base(self._robot), "collision", name=name)
        put(caster, "pose", x, 0, _CASTER_RADIUS + gap, 0, 0, 0)
        put(caster, "geometry/sphere/radius", _CASTER_RADIUS)
        put(caster, "surface/friction/ode/mu", 0)
        put(caster, "surface/friction/ode/mu2", 0)
        collide_with(caster, FLOOR)

    def add(
        self, name: str, x: float, side: int, grip: tuple[int, int] = (1, 0), steered: bool = False
    ) -> Element:
        """Add a wheel on the joint `name`, and return its friction. `mu` acts along `grip`."""
        place, parent = (x, side * self._track / 2, self._radius), "base"
        if steered:
            parent = f"{name}_knuckle"
            self._add_link(parent, f"{name}_steering", "base", *place, 0, 0, 0)
        wheel = self._add_link(f"{name}_wheel", name, parent, *place, -math.pi / 2, 0, 0)
        # A sphere meets the floor at one point, so the track is the same in every turn.
        tyre = SubElement(wheel, "collision", name="collision")
        put(tyre, "geometry/sphere/radius", self._radius)
        collide_with(tyre, FLOOR)
        friction = element(tyre, "surface/friction/ode")
        put(friction, "fdir1", *grip, 0)
        element(friction, "fdir1").set(EXPRESSED_IN, "base")
        drawn = SubElement(wheel, "visual", name="visual")
        put(drawn, "geometry/cylinder/radius", self._radius)
        put(drawn, "geometry/cylinder/length", self._radius / 2)
        put(drawn, "material/diffuse", 0.05, 0.05, 0.05, 1)
        put(drawn, "visibility_flags", _UNSEEN_BY_SCANNER)
        return friction

    def add_drive(self, file: str, system: str, values: Mapping[str, object]) -> None:
        """Add one of Gazebo's drive systems. A list is an element that is repeated."""
        names = {"filename": f"gz-sim-{file}-system", "name": f"gz::sim::systems::{system}"}
        plugin = SubElement(self._robot, "plugin", names)
        usual = {"wheel_radius": self._radius, "topic": "/cmd_vel", "odom_topic": "/wheel_odom"}
        for name, value in {**usual, **values}.items():
            for each in value if isinstance(value, list) else [value]:
                SubElement(plugin, name).text = str(each)

    def _add_link(self, name: str, joint_name: str, parent: str, *pose: float) -> Element:
        """Add a link that turns about its own z axis."""
        link = SubElement(self._robot, "link", name=name)
        put(link, "pose", *pose)
        _weigh(link, _WHEEL_SHARE * self._mass, 0.7 * self._radius)
        joint = SubElement(self._robot, "joint", name=joint_name, type="revolute")
        put(joint, "parent", parent)
        put(joint, "child", name)
        put(joint, "axis/xyz", 0, 0, 1)
        return link


def diff_drive_limits(settings: Settings) -> dict[str, float]:
    limits = zip(("linear", "angular"), settings.robot.max_acceleration, strict=False)
    return {
        f"{bound}_{kind}_acceleration": sign * limit
        for kind, limit in limits
        for bound, sign in (("min", -1), ("max", 1))
    }


def _differential(robot: Element, settings: Settings) -> None:
    body = body_of(settings.robot)
    wheels = Wheels(robot, track := 1.4 * body.half_width)
    wheels.balance(-0.1 * body.radius)
    wheels.add_caster("caster", -0.8 * body.radius)
    # A second caster, just clear of the floor, keeps a fast robot from pitching as it brakes.
    wheels.add_caster("front_caster", 0.8 * body.radius, gap=0.001)
    for name, side in _SIDES.items():
        wheels.add(name, 0.0, side)
    values = {"left_joint": "left", "right_joint": "right", "wheel_separation": track}
    wheels.add_drive("diff-drive", "DiffDrive", values | diff_drive_limits(settings))


def _mecanum(robot: Element, settings: Settings) -> None:
    body = body_of(settings.robot)
    wheels = Wheels(robot, track := 1.4 * body.half_width)
    wheelbase, joints = 0.7 * (body.front - body.rear), {}
    for axle, end in (("front", 1), ("back", -1)):
        for name, side in _SIDES.items():
            joint = joints[f"{axle}_{name}_joint"] = f"{axle}_{name}"
            # The rollers grip along one diagonal, and roll freely along the other.
            put(wheels.add(joint, end * wheelbase / 2, side, (1, -end * side)), "mu2", 0)
    sizes = _with_limits(settings, wheel_separation=track, wheelbase=wheelbase)
    wheels.add_drive("mecanum-drive", "MecanumDrive", {**joints, **sizes})


def _ackermann(robot: Element, settings: Settings) -> None:
    body, tightest = body_of(settings.robot), settings.robot.min_turning_radius
    # The system cannot turn in less than its wheelbase, nor round a point between its wheels.
    wheelbase = min(settings.robot.wheelbase or max(0.8 * body.front, body.half_width), tightest)
    wheels = Wheels(robot, track := min(1.4 * body.half_width, tightest))
    wheels.balance(0.35 * wheelbase)
    values: dict[str, object] = {"steer_p_gain": _STEERING_GAIN}
    for name, side in _SIDES.items():
        wheels.add(name, 0.0, side)
        wheels.add(f"front_{name}", wheelbase, side, steered=True)
        values |= {f"{name}_joint": name, f"{name}_steering_joint": f"front_{name}_steering"}
    values["steering_limit"] = math.asin(wheelbase / tightest)  # It uses the sine, not the tangent.
    sizes = _with_limits(
        settings, wheel_separation=track, kingpin_width=track, wheel_base=wheelbase
    )
    wheels.add_drive("ackermann-steering", "AckermannSteering", {**values, **sizes})


def _with_limits(settings: Settings, **sizes: float) -> dict[str, float]:
    """Return a drive's sizes and limits, for a system with one limit for both m/s² and rad/s².

    It is told of a robot that is some times as large, and is sent turn rates that are as many
    times as small. The wheels then move as they should, and each acceleration has its own limit.
    """
    if not settings.robot.max_acceleration:
        return sizes
    linear, angular = settings.robot.max_acceleration
    limits = {"min_acceleration": -linear, "max_acceleration": linear, TURN_SCALE: angular / linear}
    return {name: size * angular / linear for name, size in sizes.items()} | limits


def _base(robot: Element) -> Element:
    return element(robot, "link[@name='base']")


def _weigh(link: Element, mass: float, gyration_radius: float) -> None:
    put(link, "inertial/mass", mass)
    for axis in ("ixx", "iyy", "izz"):
        put(link, f"inertial/inertia/{axis}", mass * gyration_radius**2)
