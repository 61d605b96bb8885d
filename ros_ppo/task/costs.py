"""The costs that teach careful driving, each a function of a batch of steps.

A cost comes before a failure does, so a policy learns from it in far fewer steps. It reads only
observations and commands, and so is the same in the arena, in a bag and on a robot. Its weight is
the parameter of its name under `shaping`.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ros_ppo.robot.body import MARGIN, body_of
from ros_ppo.robot.drives import twists_of
from ros_ppo.robot.sweep import free_travel
from ros_ppo.sensors.scans import sector_edges
from ros_ppo.settings import Settings
from ros_ppo.settings.navigation import ROUTE
from ros_ppo.settings.sensors import MOVING_GAPS, SWEEP_FEATURES
from ros_ppo.spec import Array, Arrays

_FAR = 1e3  # Metres, for a sector with no return.
_WIDEST_SECTOR = 0.4  # Radians. A wider one does not say whether its return is in the way.
_PERSONAL_SPACE = 0.35  # Metres.
_RADIAN, _ROOMY, _USUAL_SPEED = 0.3, 0.2, 0.5  # So many metres off a route cost as a radian does.
_BEHIND = 1.2  # Radians.
_SLOW_DRIVE, _SLOW_TURN = 0.2, 0.4  # Shares of the top speeds, above which a robot is not idle.


def near_miss(settings: Settings, observation: Arrays, commands: Array) -> Array:
    """Passing near a return, or driving at one so that the guard will soon stop the robot."""
    body, margin, gaps = body_of(settings.robot), settings.shaping.margin, []
    for name, each in settings.scan_observations.items():
        edges, (x, y, *_) = sector_edges(each), settings.mounting(each.topic)
        shares, bearings = observation[name][:, -each.beams :], (edges[:-1] + edges[1:]) / 2
        metres = np.where((shares > 0) & (shares < 1), shares * each.max_range, _FAR)
        touching = body.edge_ranges(x, y, bearings).clip(settings.collision_distance(scan=True))
        gaps.append((metres - touching).min(1))
        if (gap := settings.guard.stop_gap) and edges[1] - edges[0] < _WIDEST_SECTOR:
            points = np.zeros((*metres.shape, 5))
            points[..., 0] = x + metres * np.cos(bearings)
            points[..., 1] = y + metres * np.sin(bearings)
            ahead = free_travel(body, points, twists_of(commands), gap + margin, MARGIN)
            gaps.append(ahead + MARGIN - gap)
    closeness = np.clip(1 - np.min(gaps, 0) / margin, 0, 1)
    return (closeness * _speed(settings, commands)) ** 2


def intrusion(settings: Settings, observation: Arrays, commands: Array) -> Array:
    """Keeping to a command that leads close to a person within half a second."""
    choices = settings.action.spec().from_command(commands)[:, 0]
    sweeps = observation[settings.sweeps_observation].reshape(len(commands), -1, SWEEP_FEATURES)
    return np.clip(1 - sweeps[np.arange(len(commands)), choices, 0] / _PERSONAL_SPACE, 0, 1) ** 2


def off_course(settings: Settings, observation: Arrays, commands: Array) -> Array:
    return np.abs(observation[settings.bearing_observation][:, -1])


def idle(settings: Settings, observation: Arrays, commands: Array) -> Array:
    """Neither driving nor turning. With the route behind, only a turn towards it counts."""
    speed, turn = _speed(settings, commands), commands[:, -1] / settings.action.top_turn_rate
    if settings.sweeps_observation and settings.bearing_observation:
        # A turn away from the route must not excuse a robot, or it swings to and fro for good.
        bearing = observation[settings.bearing_observation][:, -1]
        turns_to_route = (np.abs(bearing) > _BEHIND / 2) & (turn * bearing > 0)
        return (speed < _SLOW_DRIVE) & ~turns_to_route & _nobody_crosses(settings, observation)
    useful = np.abs(turn)
    if settings.bearing_observation and settings.action.low[0] >= 0 and commands.shape[1] == 2:
        bearing = observation[settings.bearing_observation][:, -1]
        behind = np.abs(bearing) > _BEHIND
        speed, useful = speed * ~behind, np.where(behind, turn * np.sign(bearing), useful)
    return (1 - speed / _SLOW_DRIVE).clip(0) * (1 - useful / _SLOW_TURN).clip(0, 2)


def _nobody_crosses(settings: Settings, observation: Arrays) -> Array:
    """A robot may wait for a person who crosses the way ahead."""
    commands = np.array(settings.action.commands)
    ahead = (commands[:, 0] - np.abs(commands[:, 1:]).sum(1)).argmax()
    sweeps = observation[settings.sweeps_observation].reshape(-1, len(commands), SWEEP_FEATURES)
    return np.greater(sweeps[:, ahead, :MOVING_GAPS].min(1), _PERSONAL_SPACE)


def off_route(settings: Settings, observation: Arrays, commands: Array) -> Array:
    """Being off a route of poses. It counts for more in a narrow place, and for a faster robot."""
    x, y, yaw, gap = observation[ROUTE][:, :4].T
    error = np.hypot(x, y) / _RADIAN + np.abs(yaw)
    narrowness = np.clip(_ROOMY / gap.clip(_ROOMY / 4), 1, None)
    return error * narrowness * settings.action.top_speed / _USUAL_SPEED


COSTS: dict[str, Callable[[Settings, Arrays, Array], Array]] = {
    each.__name__: each for each in (near_miss, intrusion, off_course, idle)
}


def weighted_costs(settings: Settings, observation: Arrays, commands: Array) -> Arrays:
    """Return the `[robot]` reward from each cost that has a weight."""
    costs = {"off_course": off_route} if settings.follows_poses else COSTS
    weights = {name: getattr(settings.shaping, name) for name in costs}
    return {k: -w * costs[k](settings, observation, commands) for k, w in weights.items() if w}


def warm_up(settings: Settings) -> None:
    """Compile now, or numba would delay a robot's first step, while it moves."""
    if settings.shaping.near_miss and settings.guard.stop_gap:
        free_travel(body_of(settings.robot), np.ones((1, 1, 5)), np.zeros((1, 3)), 1.0, MARGIN)


def _speed(settings: Settings, commands: Array) -> Array:
    """Return it as a share of the top speed."""
    return np.linalg.norm(commands[:, :-1], axis=1) / settings.action.top_speed
