"""Edits a world's SDF, and writes the meshes that it names."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, register_namespace

import numpy as np

from ros_ppo.spec import Array

FLOOR, OBSTACLES = 1, 2
"""Bits for `collide_with`. Wheels touch only the floor, so the hull alone is the robot's size."""
_GAZEBO = "http://gazebosim.org/schema"
EXPRESSED_IN = f"{{{_GAZEBO}}}expressed_in"
register_namespace("gz", _GAZEBO)  # Gazebo looks for this prefix, and ignores any other.


def element(parent: Element, path: str) -> Element:
    """Return the element at a path, and create any missing elements on the way."""
    for step in path.split("/"):
        found = parent.find(step)
        parent = SubElement(parent, step) if found is None else found
    return parent


def put(parent: Element, path: str, *values: object) -> None:
    element(parent, path).text = " ".join(map(str, values))


def collide_with(collision: Element, bits: int) -> None:
    """Two shapes collide only if they share a bit."""
    put(collision, "surface/contact/collide_bitmask", bits)


def write_mesh(path: Path, outlines: Iterable[Array], bottom: float, top: float) -> None:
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
