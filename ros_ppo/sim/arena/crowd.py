"""What all people in the arena share: their legs, and their contacts with robots."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.robot.body import Body
from ros_ppo.robot.sweep import distance, into_frame, wrapped
from ros_ppo.sim.arena.geometry import Walls
from ros_ppo.sim.arena.randomisation import OBSTACLE
from ros_ppo.spec import Array

RADIUS, HEIGHT, HIP, LEG_RADIUS = 0.25, 1.7, 0.8, 0.06
ABSENT = 0, 0, 0, HEIGHT, OBSTACLE, -1, False
_STANCE, _LONGEST_SWING = 0.1, 0.25  # Metres from the body's centre to a leg: aside, and ahead.
_SWING_SECONDS, _GAIT_METRES = 0.17, 1.3  # The swing grows with speed. Two steps cover a gait.
_MOVING = 0.1  # Metres a second.
_CONTACT_TESTS = 4  # In one step.

GAIT = np.dtype(
    [
        ("vx", float),
        ("vy", float),
        ("heading", float),
        ("phase", float),
        ("leg_x", float),  # From the body's centre to one leg. The other is opposite.
        ("leg_y", float),
        ("shows_legs", bool),  # A long coat or luggage hides them.
    ],
    align=True,
)


class Crowd(ABC):
    """The last `count` bodies of each copy of a scene."""

    def __init__(self, copies: int, count: int) -> None:
        self.count, self.gaits = count, np.zeros((copies, count), GAIT)
        self.met = np.full((copies, 2), math.nan)
        """`[robot, 2]`: the robot's and the person's speeds at a contact in the last step."""

    def step(
        self, walls: Walls, bodies: Array, body: Body, poses: tuple[Array, Array], seconds: float
    ) -> Array:
        """Walk, while robots go from their first `poses` to their second. Return which are hit."""
        self.met = np.full((len(poses[0]), 2), math.nan)
        if self.count and seconds:
            self._walk(walls, bodies, seconds)
            _swing_legs(self.gaits, seconds)
            _meet(bodies, self.gaits, body, *poses, seconds, self.met)
        return ~np.isnan(self.met[:, 0])

    def who_moved(self, robot: int) -> str:
        """Return `robot`, `person` or `both` for a contact in the last step, and else nothing."""
        own, persons = self.met[robot]
        if math.isnan(own):
            return ""
        return "person" if own < _MOVING else "robot" if persons < _MOVING else "both"

    @abstractmethod
    def _walk(self, walls: Walls, bodies: Array, seconds: float) -> None:
        """Move the bodies, and set each gait's velocity to that of its move."""

    def _stand(self, copy: int, rng: np.random.Generator, share_with_legs: float) -> None:
        gaits = self.gaits[copy]
        gaits[:] = 0
        gaits["heading"], gaits["phase"] = rng.uniform(0, math.tau, (2, self.count))
        gaits["shows_legs"] = rng.random(self.count) < share_with_legs
        _swing_legs(self.gaits[copy : copy + 1], 0.0)


@compiled
def _swing_legs(gaits: Array, seconds: float) -> None:
    for gait in gaits.ravel():
        speed = math.hypot(gait.vx, gait.vy)
        if speed > 0.2:
            turn = wrapped(math.atan2(gait.vy, gait.vx) - gait.heading)
            gait.heading += turn * min(5 * seconds, 1.0)
        gait.phase += math.tau * speed * seconds / _GAIT_METRES
        swing = min(_SWING_SECONDS * speed, _LONGEST_SWING) * math.sin(gait.phase)
        cos, sin = math.cos(gait.heading), math.sin(gait.heading)
        gait.leg_x, gait.leg_y = swing * cos - _STANCE * sin, swing * sin + _STANCE * cos


@compiled
def _meet(
    bodies: Array, gaits: Array, body: Body, before: Array, after: Array, seconds: float, met: Array
) -> None:
    team, first = len(after) // len(bodies), bodies.shape[1] - gaits.shape[1]
    for robot in range(len(after)):
        x, y, yaw = after[robot, 0], after[robot, 1], after[robot, 2]
        vx, vy = (x - before[robot, 0]) / seconds, (y - before[robot, 1]) / seconds
        for index, gait in enumerate(gaits[robot // team]):
            person = bodies[robot // team, first + index]
            dx, dy = (gait.vx - vx) * seconds, (gait.vy - vy) * seconds
            reach = body.radius + person.radius + abs(dx) + abs(dy)
            if not person.solid or (person.x - x) ** 2 + (person.y - y) ** 2 > reach**2:
                continue
            for test in range(_CONTACT_TESTS):
                back = test / _CONTACT_TESTS
                u, v = into_frame((x, y, yaw), person.x - back * dx, person.y - back * dy)
                if distance(body, u, v) < person.radius:
                    met[robot] = math.hypot(vx, vy), math.hypot(gait.vx, gait.vy)
