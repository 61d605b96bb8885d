"""Gazebo worlds with nothing loose in them, and the models that a benchmark puts there."""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from ros_ppo.sim.gazebo.building import write_world
from ros_ppo.sim.gazebo.sdf import OBSTACLES, collide_with, put, write_mesh

_HEIGHT = 1.0  # Metres.
_DRAWN_SIDES = 12


def write_bare_world(building, settings, folder, fit_wheels=None):
    """Write the robot on a floor, with a map's walls if there is one."""
    tree = ElementTree.parse(path := write_world(building, settings, Path(folder)))
    world, kept = tree.find("world"), ("floor", "robot", "walls" if building else "")
    for model in world.findall("model"):
        if model.get("name") not in kept:
            world.remove(model)
    if fit_wheels:
        fit_wheels(world.find("model[@name='robot']"), settings)
    tree.write(path)
    return path


def boxes(name, rows):
    """Return the SDF of a model of a trip's boxes."""
    root, link = _static_model(name)
    for number, (x, y, cos, sin, half_length, half_width) in enumerate(rows.tolist()):
        for part in (_collision(link, number), _visual(link, number)):
            put(part, "pose", x, y, _HEIGHT / 2, 0, 0, math.atan2(sin, cos))
            put(part, "geometry/box/size", 2 * half_length, 2 * half_width, _HEIGHT)
    return ElementTree.tostring(root, "unicode")


def cylinders(name, centres, radius, mesh):
    """Return the SDF of a model of cylinders. They are drawn as one `mesh`, which is written."""
    root, link = _static_model(name)
    for number, (x, y) in enumerate(centres.tolist()):
        put(part := _collision(link, number), "pose", x, y, _HEIGHT / 2, 0, 0, 0)
        put(part, "geometry/cylinder/radius", radius)
        put(part, "geometry/cylinder/length", _HEIGHT)
    # The corners are as far outside the circle as the middles of the sides are inside it.
    reach = 2 * radius / (1 + math.cos(math.pi / _DRAWN_SIDES))
    angles = np.linspace(0, math.tau, _DRAWN_SIDES, endpoint=False)
    outline = reach * np.column_stack([np.cos(angles), np.sin(angles)])
    write_mesh(mesh, centres[:, None] + outline, 0.0, _HEIGHT)
    put(_visual(link, 0), "geometry/mesh/uri", mesh)
    return ElementTree.tostring(root, "unicode")


def _static_model(name):
    root = Element("sdf", version="1.9")
    put(model := SubElement(root, "model", name=name), "static", "true")
    return root, SubElement(model, "link", name="link")


def _collision(link, number):
    collide_with(collision := SubElement(link, "collision", name=f"solid_{number}"), OBSTACLES)
    return collision


def _visual(link, number):
    visual = SubElement(link, "visual", name=f"drawn_{number}")
    put(visual, "material/diffuse", 0.7, 0.08, 0.05, 1)
    return visual
