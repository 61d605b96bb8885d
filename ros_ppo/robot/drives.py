"""How a base can move. A twist is `[..., 3]`: forward, leftward and turning speeds."""

from __future__ import annotations

import numpy as np

from ros_ppo.settings import Settings
from ros_ppo.settings.body import RobotSettings
from ros_ppo.spec import Array

_ASSUMED_ACCELERATION = (1.0, 3.0)


def twists_of(commands: Array) -> Array:
    """Return the twists of commands that are `[..., (linear, angular)]`, or twists already."""
    twists = np.zeros((*commands.shape[:-1], 3))
    twists[..., : commands.shape[-1] - 1], twists[..., 2] = commands[..., :-1], commands[..., -1]
    return twists


def drivable(robot: RobotSettings, commands: Array) -> Array:
    """Return the commands as the drive can follow them: a car turns only while it rolls."""
    if robot.drive != "ackermann":
        return commands
    fastest_turn = np.abs(commands[..., :1]) / robot.min_turning_radius
    turn = commands[..., -1:].clip(-fastest_turn, fastest_turn)
    return np.concatenate([commands[..., :-1], turn], -1)


def accelerations_of(settings: Settings) -> Array:
    """Return the acceleration that the base can be trusted to have on each axis of a twist."""
    linear, angular = settings.robot.max_acceleration or _ASSUMED_ACCELERATION
    return np.array([linear, linear, angular], float)
