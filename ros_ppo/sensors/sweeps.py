"""The `sweeps` observation: how near each of the action's choices would lead to anything.

A choice is followed from the robot's present speed. Its turn ends after a moment, and the robot
then drives straight on. What moves is taken to keep its velocity.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.robot.body import Body, body_of
from ros_ppo.robot.drives import accelerations_of, drivable, twists_of
from ros_ppo.robot.sweep import accelerate, gap_to, moved
from ros_ppo.sensors.tracker import Tracker, moving, still
from ros_ppo.settings import Settings
from ros_ppo.settings.body import RobotSettings
from ros_ppo.settings.robot import ActionSettings
from ros_ppo.settings.sensors import MOVING_GAPS, STILL_GAPS, SWEEP_FEATURES
from ros_ppo.spec import Array

# Each time, in seconds, with its span for what moves, and for what stands (-1 is none).
_SAMPLES = (
    *((0.1, 0, -1), (0.2, 0, 0), (0.3, 0, -1), (0.4, 0, 0), (0.5, 0, -1)),
    *((0.65, 1, 1), (0.8, 1, 1), (1.0, 1, 1)),
    *((1.2, 2, 2), (1.4, 2, 2), (1.6, 2, -1)),
    *((1.85, 3, -1), (2.1, 3, -1), (2.35, 3, -1), (2.6, 3, -1)),
    *((2.9, 4, -1), (3.2, 4, -1), (3.5, 4, -1), (3.8, 4, -1)),
)
_GAPS = MOVING_GAPS + STILL_GAPS
_TURN_SECONDS, _STILL_SECONDS, _HORIZON = 0.8, 1.4, 3.8
_WIDE_GAP, _WIDE_STILL_GAP = 1.0, 0.5  # Metres. A wider gap reads the same.


def sweeps(
    tracker: Tracker, robots: Array, poses: Array, velocities: Array, now: float, settings: Settings
) -> Array:
    """Return float32 `[robot, choices x SWEEP_FEATURES]` for robots with those poses and twists.

    A choice's features are the least gaps to what moves in five spans of time, and to what stands
    in three. Then come the x, y and yaw that it has reached when its turn ends.
    """
    choices = _twists(settings.robot, settings.action)
    robot = body_of(settings.robot), accelerations_of(settings), settings.action.top_speed
    states = np.column_stack([poses, velocities])
    return _sweeps(tracker, robots, states, float(now), robot, choices).reshape(len(robots), -1)


@functools.lru_cache(maxsize=4)
def _twists(robot: RobotSettings, action: ActionSettings) -> Array:
    return twists_of(drivable(robot, np.array(action.commands)))


@compiled
def _sweeps(
    tracker: Tracker,
    robots: Array,
    states: Array,
    now: float,
    robot: tuple[Body, Array, float],
    choices: Array,
) -> Array:
    (body, accelerations, top_speed), wanted = robot, np.empty(3)
    features = np.empty((len(robots), len(choices), SWEEP_FEATURES), np.float32)
    features[..., :MOVING_GAPS], features[..., MOVING_GAPS:] = _WIDE_GAP, _WIDE_STILL_GAP
    for row, index in enumerate(robots):
        here = states[row, 0], states[row, 1], states[row, 2]
        reach = body.radius + _WIDE_GAP, body.radius + _WIDE_STILL_GAP
        walkers = _within(moving(tracker, index, here, now), reach[0], top_speed, _HORIZON)
        points = _within(still(tracker, index, here), reach[1], top_speed, _STILL_SECONDS)
        for choice in range(len(choices)):
            own, velocity = features[row, choice], states[row, 3:].copy()
            wanted[:], pose, before = choices[choice], (0.0, 0.0, 0.0), 0.0
            for time, of_moving, of_still in _SAMPLES:
                # The speed at the middle of a span moves the body through it.
                accelerate(velocity, wanted, accelerations, (time - before) / 2, False)
                pose = moved(pose, velocity, time - before)
                accelerate(velocity, wanted, accelerations, (time - before) / 2, False)
                own[of_moving] = min(own[of_moving], gap_to(body, walkers, pose, time))
                if of_still >= 0:
                    span = MOVING_GAPS + of_still
                    own[span] = min(own[span], gap_to(body, points, pose, time))
                if time == _TURN_SECONDS:
                    if wanted[2] and not (wanted[0] or wanted[1]):
                        wanted[0] = top_speed / 2  # This shows where a turn on the spot leads.
                    own[_GAPS:], wanted[2] = pose, 0.0
                before = time
    return features


@compiled
def _within(obstacles: Array, reach: float, speed: float, seconds: float) -> Array:
    """Keep the obstacles that may come within `reach` of a robot at that speed, in that time."""
    count = 0
    for each in obstacles:
        for time in (0.0, seconds / 4, seconds / 2, 3 * seconds / 4, seconds):
            away = math.hypot(each[0] + each[2] * time, each[1] + each[3] * time)
            if away < reach + each[4] + speed * time:
                obstacles[count], count = each, count + 1
                break
    return obstacles[:count]
