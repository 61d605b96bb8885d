"""Frames of boxes on a floor, for any camera. It shares no code with the arena's renderer."""

import math
from types import SimpleNamespace

import numpy as np

OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def mount(x=0.0, y=0.0, height=0.3, pitch=0.1, yaw=0.0, roll=0.0):
    """Return the matrix from a camera's optical frame to the base's."""
    from scipy.spatial.transform import Rotation

    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", [roll, pitch, yaw]).as_matrix() @ OPTICAL
    matrix[:3, 3] = x, y, height
    return matrix


def info(width=160, height=120, view=1.5):
    focal = width / 2 / math.tan(view / 2)
    k = [focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1]
    roi = SimpleNamespace(width=0, height=0)
    header = SimpleNamespace(frame_id="optical")
    return SimpleNamespace(
        header=header, width=width, height=height, k=k, d=[], p=[0] * 12, roi=roi
    )


def depth_frame(boxes, lens, matrix, pose=(0.0, 0.0, 0.0)):
    """`boxes` are `(x, y, z)` from and to. Return metres, and which box each pixel shows, or -1."""
    u, v = np.meshgrid(np.arange(lens.width), np.arange(lens.height))
    rays = np.dstack([(u - lens.k[2]) / lens.k[0], (v - lens.k[5]) / lens.k[4], np.ones(u.shape)])
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    rays, eye = rays @ (turn @ matrix[:3, :3]).T + 1e-9, turn @ matrix[:3, 3] + (*pose[:2], 0)
    depths, shown = np.where(rays[..., 2] < 0, -eye[2] / rays[..., 2], np.inf), np.full(u.shape, -1)
    for number, corners in enumerate(boxes):
        one, other = ((corner - eye) / rays for corner in corners)
        enters, leaves = np.minimum(one, other).max(-1), np.maximum(one, other).min(-1)
        hit = (enters > 0) & (enters < np.minimum(leaves, depths))
        depths[hit], shown[hit] = enters[hit], number
    return depths.astype(np.float32), shown


def image(pixels):
    encoding = {"float32": "32FC1", "uint16": "16UC1", "uint8": "rgb8"}[str(pixels.dtype)]
    return SimpleNamespace(
        header=SimpleNamespace(frame_id="optical"),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        is_bigendian=0,
        step=pixels[0].nbytes,
        data=pixels.tobytes(),
    )
