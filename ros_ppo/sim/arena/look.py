"""How the arena looks and how its robots respond: all that domain randomisation draws anew."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.settings.arena import RandomizeSettings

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
# The goal strays less than the rest, since its colour is what tells it from an obstacle.
_COLOR_STRAY = np.array([160, 130, 130, 110, 50, 50, 80], np.float32)[:, None]

# One episode's colours, light, camera and wheels, in metres, radians and shares.
LOOK = np.dtype(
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


def draw_look(rng: np.random.Generator, amounts: RandomizeSettings) -> tuple:
    """Return a row of `LOOK`: the standard one, changed at random by up to `amounts`."""

    def stray(amount: float) -> float:
        return amount * (2 * rng.random() - 1)

    colors = _COLORS + amounts.colors * _COLOR_STRAY * rng.uniform(-1, 1, _COLORS.shape)
    colors = colors.clip(0, 255) * (1 + stray(0.6 * amounts.lighting))
    look = {
        "colors": colors.clip(0, 255),
        "light_angle": 0.6 + stray(math.pi * amounts.lighting),
        "shadow": 0.3 + stray(0.3 * amounts.lighting),
        "texture": amounts.texture * rng.random(),
        "texture_frequency": 4 + 21 * rng.random(),
        "camera_height": 0.15 + stray(0.08 * amounts.camera_pose),
        "camera_pitch": stray(0.2 * amounts.camera_pose),
        "camera_yaw": stray(0.1 * amounts.camera_pose),
        "field_of_view": math.pi / 2 + stray(0.5 * amounts.camera_pose),
        "noise": amounts.noise * rng.random(),
        "latency": amounts.latency * rng.random(),
        "motor_lag": amounts.motor_lag * rng.random(),
        "left_grip": 1 - amounts.wheel_slip * rng.random(),
        "right_grip": 1 - amounts.wheel_slip * rng.random(),
    }
    # Most cameras sit towards the front, and so lose sight of what is beside the robot sooner.
    farthest = min(3.5 * amounts.camera_pose, 0.9)
    look["camera_ahead"] = farthest and farthest * rng.random()
    return tuple(look[name] for name in LOOK.names or ())
