"""People who walk about. They cross a robot's path, but do not step into it."""

from __future__ import annotations

import math

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.sim.arena.geometry import Walls, to_nearest_wall
from ros_ppo.sim.arena.randomisation import OBSTACLE
from ros_ppo.spec import Array

RADIUS, HEIGHT = 0.2, 1.7
SPEEDS = (0.3, 1.0)  # Metres a second.
_SPACE = 0.2  # Metres that they keep from a robot, as far as their own steps go.
_STRIDE = 0.3  # Metres ahead that must be free.
_TURN_RATE = 3.0  # Radians a second, where nothing ahead is free.
_HEADING, _SPEED, _PHASE, _SIDE = range(4)


class People:
    """The last `count` bodies of each copy."""

    def __init__(self, bodies: Array, team: int, count: int) -> None:
        self._bodies, self._team = bodies, team
        self.own = bodies[:, bodies.shape[1] - count :]
        self._gaits = np.zeros((*self.own.shape, 4))

    def begin(self, copy: int, rng: np.random.Generator, places: Array, robots: Array) -> None:
        """Stand them on the first of `places[:, 2]` that leave the robots room to start."""
        people, count = self.own[copy], self.own.shape[1]
        apart = np.hypot(*(places[:, None] - robots[:, :2]).T).min(0)
        room = self._bodies["radius"][copy, 0] + RADIUS + 2 * _SPACE
        places = places[apart > room][:count]
        people[:] = 0, 0, 0, HEIGHT, OBSTACLE, -1, False
        present = people[: len(places)]
        present["x"], present["y"] = places.T
        present["radius"], present["solid"] = RADIUS, True
        low, high = (0, SPEEDS[0], 0, -1), (math.tau, SPEEDS[1], math.tau, 1)
        self._gaits[copy] = rng.uniform(low, high, (count, 4))

    def walk(self, walls: Walls, seconds: float) -> None:
        if self.own.size:
            _walk(walls, self._bodies, self._team, self._gaits, seconds)


@compiled
def _walk(walls: Walls, bodies: Array, team: int, gaits: Array, seconds: float) -> None:
    first = bodies.shape[1] - gaits.shape[1]
    for copy in range(len(bodies)):
        for index in range(gaits.shape[1]):
            body, gait = bodies[copy, first + index], gaits[copy, index]
            if not body.solid:
                continue
            gait[_PHASE] += seconds * gait[_SPEED]
            gait[_HEADING] += 0.4 * math.sin(gait[_PHASE]) * seconds
            side, step = math.copysign(1, gait[_SIDE]), min(gait[_SPEED] * seconds, _STRIDE)
            for swerve in (0.0, 0.4, -0.4, 0.8, -0.8):
                heading = gait[_HEADING] + side * swerve
                dx, dy = math.cos(heading), math.sin(heading)
                x, y = body.x + step * dx, body.y + step * dy
                ahead = body.x + _STRIDE * dx, body.y + _STRIDE * dy
                if to_nearest_wall(walls, copy, ahead[0], ahead[1]) < RADIUS:
                    continue
                free = True
                for other in range(first):
                    thing = bodies[copy, other]
                    least = thing.radius + RADIUS + (_SPACE if other < team else 0.0)
                    after = (x - thing.x) ** 2 + (y - thing.y) ** 2
                    before = (body.x - thing.x) ** 2 + (body.y - thing.y) ** 2
                    free &= not (thing.solid and after < min(least**2, before))
                if free:
                    body.x, body.y, gait[_HEADING] = x, y, heading
                    break
            else:
                gait[_HEADING] += side * _TURN_RATE * seconds
