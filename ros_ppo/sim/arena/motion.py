"""Moves every robot by its command."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.robot.body import Body
from ros_ppo.robot.sweep import edge_speed, moved, wrapped
from ros_ppo.sim.arena.geometry import Walls, touches
from ros_ppo.spec import Array

_HALF_TRACK = 0.1
_STRIDE = 0.05  # Metres between checks for contact, so that nothing passes through a body.
_LONGEST_PATH = 1000.0  # Metres. It limits the work that an absurd speed can cause.


@compiled
def drive(
    walls: Walls,
    bodies: Array,
    people: int,
    shape: tuple[Body, Array],
    variations: Array,
    poses: Array,
    velocities: Array,
    previous: Array,
    commands: Array,
    accelerations: Array,
    seconds: float,
    period: float,
) -> Array:
    """Change `poses` and `velocities`, and return which robots collided.

    Those two and the commands are `[robot, 3]`: forward, sideways and turning. Each copy's robots
    are its first `bodies`, and `shape` is their body and its outline. The last bodies are `people`,
    who do not block a robot.
    The `previous` command acts until the variation's latency has passed.
    """
    team, stopped = len(poses) // len(variations), np.zeros(len(poses), np.bool_)
    for robot in range(len(poses)):
        copy, own = divmod(robot, team)
        variation, velocity = variations[copy], velocities[robot]
        late, things = variation.latency * seconds, bodies[copy, : bodies.shape[1] - people]
        for command, span in ((previous[robot], late), (commands[robot], seconds - late)):
            if span <= 0:
                continue
            left = (command[0] - command[2] * _HALF_TRACK) * variation.left_grip
            right = (command[0] + command[2] * _HALF_TRACK) * variation.right_grip
            wanted = ((left + right) / 2, command[1], (right - left) / (2 * _HALF_TRACK))
            response = 1 - math.exp(-span / (variation.motor_lag * period))
            for axis in range(3):
                change = (wanted[axis] - velocity[axis]) * response
                most = accelerations[axis] * span
                velocity[axis] += min(max(change, -most), most)
            if not _move(walls, things, shape, copy, own, poses[robot], velocity, span):
                stopped[robot], velocity[0], velocity[1] = True, 0.0, 0.0
    return stopped


@compiled
def _move(
    walls: Walls,
    things: Array,
    shape: tuple[Body, Array],
    copy: int,
    own: int,
    pose: Array,
    velocity: Array,
    seconds: float,
) -> bool:
    """Follow an arc as far as it is free, and return whether all of it was."""
    (body, outline), free = shape, True
    start = reached = pose[0], pose[1], pose[2]
    speed = edge_speed(body, velocity)
    driven = min(seconds, _LONGEST_PATH / speed)
    strides = math.ceil(speed * driven / _STRIDE)
    for stride in range(strides):
        after = moved(start, velocity, driven * (stride + 1) / strides)
        if touches(walls, things, copy, own, body, outline, after):
            free = False
            break
        reached = after
    # A disc can turn even while something blocks it.
    yaw = reached[2] if len(body.corners) else start[2] + velocity[2] * seconds
    pose[0], pose[1], pose[2] = reached[0], reached[1], wrapped(yaw)
    things[own].x, things[own].y = pose[0], pose[1]
    return free
