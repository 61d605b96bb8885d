"""The arena's readings as observations, through the code that handles a robot's."""

from __future__ import annotations

from dataclasses import make_dataclass
from typing import Any

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.fields import limited, numbers, odometry_observation
from ros_ppo.sensors.pixels import depth_observation, image_observation
from ros_ppo.sensors.scans import sectors
from ros_ppo.sensors.sweeps import sweeps
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.sim.arena.world import Arena
from ros_ppo.spec import Array, Arrays


class NotInArenaError(RosPpoError):
    """The task reads something that only another node could give."""


def observe(arena: Arena, robots: Array, commands: Array) -> Arrays:
    """Return one `[robot, ...]` reading of each observation. `commands` are those robots' last."""
    readings = {}
    for name, each in arena.settings.enabled_observations.items():
        try:
            readings[name] = _read(arena, robots, commands, each)
        except RosPpoError as error:
            raise NotInArenaError(f"observations.{name}: {error}") from None
    return readings


def _read(arena: Arena, robots: Array, commands: Array, settings: ObservationSettings) -> Array:
    match settings.type:
        case "image":
            return image_observation(arena.frames(robots), settings)
        case "depth":
            return depth_observation(arena.depths(robots), settings)
        case "scan":
            return sectors(arena.scan(robots, settings.topic), settings)
        case "sweeps":
            poses, speeds = arena.odometry[robots], arena.velocities[robots]
            arena.tracker.see(robots, arena.scan(robots, settings.topic), poses, arena.time)
            return sweeps(arena.tracker, robots, poses, speeds, arena.time, arena.settings)
        case "odometry":
            return odometry_observation(arena.odometry[robots], arena.velocities[robots])
        case "last_action":
            return commands.astype(np.float32)
        case "field":
            return limited(_field(arena, robots, settings), settings.limit).astype(np.float32)
    raise RosPpoError(f"the arena's robots have no {settings.type}")


def _field(arena: Arena, robots: Array, settings: ObservationSettings) -> Array:
    topic = settings.topic.rpartition("/")[2]
    if topic == "odom":
        (x, y, yaw), zero = arena.odometry[robots].T, np.zeros(len(robots))
        columns = [zero, x, y, np.sin(yaw / 2), np.cos(yaw / 2), *arena.velocities[robots].T]
        return np.stack(columns, 1)[:, numbers(_ODOMETRY_COLUMNS, settings.field).astype(int)]
    single = {**arena.guidance, "collision": arena.collisions}
    if topic not in single:
        raise RosPpoError(f"the arena has no {settings.topic}, only odom, {', '.join(single)}")
    return single[topic][robots].reshape(len(robots), -1)


def _message(name: str = "Part", **fields: Any) -> Any:
    return make_dataclass(name, list(fields))(**fields)


# An `Odometry` that holds the column of each number, so that a `field` picks them as on a robot.
_ODOMETRY_COLUMNS = _message(
    "Odometry",
    pose=_message(
        pose=_message(position=_message(x=1, y=2, z=0), orientation=_message(x=0, y=0, z=3, w=4))
    ),
    twist=_message(twist=_message(linear=_message(x=5, y=6, z=0), angular=_message(x=0, y=0, z=7))),
)
