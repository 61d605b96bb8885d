"""Domain randomisation: the colours, light, camera and wheels that are drawn for each episode."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.settings.arena import CameraSettings, RandomizeSettings

SKY, FLOOR, WALL, OBSTACLE, GOAL, COVERED_GOAL, ROBOT = range(7)
_COLORS = np.array(
    [
        (175, 205, 235),
        (110, 110, 110),
        (215, 205, 185),
        (205, 60, 45),
        (35, 215, 60),
        (240, 240, 240),
        (45, 75, 215),
    ],
    np.float32,
)
# The goal varies less than the rest, since its colour is what tells it from an obstacle.
_COLOR_RANGE = np.array([160, 130, 130, 110, 50, 50, 80], np.float32)[:, None]

# One episode's colours, light, camera and wheels, in metres, radians and shares.
VARIATION = np.dtype(
    [
        ("colors", "f4", _COLORS.shape),
        ("light_angle", "f8"),
        ("shadow", "f8"),
        ("texture", "f8"),
        ("texture_frequency", "f8"),
        ("camera_height", "f8"),
        ("camera_ahead", "f8"),  # As a share of the robot's radius.
        ("camera_pitch", "f8"),
        ("camera_yaw", "f8"),
        ("field_of_view", "f8"),
        ("noise", "f8"),
        ("latency", "f8"),
        ("motor_lag", "f8"),
        ("left_grip", "f8"),
        ("right_grip", "f8"),
    ],
    align=True,
)


def draw_variation(
    rng: np.random.Generator, amounts: RandomizeSettings, camera: CameraSettings
) -> tuple:
    """Return a row of `VARIATION`: the standard one, changed at random by up to `amounts`."""

    def vary(amount: float) -> float:
        return amount * (2 * rng.random() - 1)

    colors = _COLORS + amounts.colors * _COLOR_RANGE * rng.uniform(-1, 1, _COLORS.shape)
    colors = colors.clip(0, 255) * (1 + vary(0.6 * amounts.lighting))
    variation = {
        "colors": colors.clip(0, 255),
        "light_angle": 0.6 + vary(math.pi * amounts.lighting),
        "shadow": 0.3 + vary(0.3 * amounts.lighting),
        "texture": amounts.texture * rng.random(),
        "texture_frequency": 4 + 21 * rng.random(),
        "camera_height": camera.height * (1 + vary(0.08 / 0.15 * amounts.camera_pose)),
        "camera_pitch": camera.pitch - vary(0.2 * amounts.camera_pose),
        "camera_yaw": vary(0.1 * amounts.camera_pose),
        "field_of_view": camera.field_of_view + vary(0.5 * amounts.camera_pose),
        "noise": amounts.noise * rng.random(),
        "latency": amounts.latency * rng.random(),
        "motor_lag": amounts.motor_lag * rng.random(),
        "left_grip": 1 - amounts.wheel_slip * rng.random(),
        "right_grip": 1 - amounts.wheel_slip * rng.random(),
    }
    # Most cameras sit towards the front, and so lose sight of what is beside the robot sooner.
    farthest = min(3.5 * amounts.camera_pose, 0.9)
    variation["camera_ahead"] = farthest and farthest * rng.random()
    return tuple(variation[name] for name in VARIATION.names or ())
