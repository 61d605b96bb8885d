"""Draws the last seconds before a contact with a person, from above, for the report."""

from __future__ import annotations

from collections import deque

import cv2
import numpy as np

from ros_ppo.runs.episode_log import CLIP_FRAMES, MOST_CLIPS
from ros_ppo.sim.arena.world import Arena
from ros_ppo.spec import Array

_SIDE, _METRES, _FRACTION_BITS = 256, 8.0, 4
_FLOOR, _PERSON, _ROBOT, _RETURN = (255, 255, 255), (233, 180, 76), (45, 75, 215), (60, 60, 60)


class ContactClips:
    """Call `record` after each step. Only the first few contacts get a clip."""

    def __init__(self, arena: Arena) -> None:
        self._arena, self._left = arena, MOST_CLIPS * bool(arena.scene.crowd.count)
        self._steps = deque[tuple[Array, Array, Array]](maxlen=CLIP_FRAMES // 2)

    def record(self) -> None:
        if self._left:
            arena = self._arena
            self._steps.append((arena.poses.copy(), arena.scene.bodies.copy(), arena.scan().metres))

    def clip(self, robot: int, length: int) -> list[Array]:
        """Return RGB frames of an episode of that `length`, if it has just ended on a person."""
        if not (self._left and self._arena.scene.crowd.who_moved(robot)):
            return []
        self._left -= 1
        steps = list(self._steps)[-length:]
        centre = complex(*self._arena.poses[robot, :2])
        return [self._draw(centre, *(each[robot] for each in step)) for step in steps]

    def _draw(self, centre: complex, pose: Array, bodies: Array, metres: Array) -> Array:
        frame, scale = np.full((_SIDE, _SIDE, 3), _FLOOR, np.uint8), _SIDE / _METRES
        here = complex(*pose[:2])
        turn, scan = np.exp(1j * pose[2]), self._arena.scan(self._arena.robots[:1])

        def disc(point: complex, radius: float, colour: tuple[int, int, int]) -> None:
            pixel = (
                (point - centre).conjugate() * scale + _SIDE / 2 * (1 + 1j)
            ) * 2**_FRACTION_BITS
            size = round(radius * scale * 2**_FRACTION_BITS)
            place = round(pixel.real), round(pixel.imag)
            cv2.circle(frame, place, size, colour, -1, cv2.LINE_AA, _FRACTION_BITS)

        for person in bodies[1:][bodies["solid"][1:]]:
            disc(complex(person["x"], person["y"]), person["radius"], _PERSON)
        near = metres < _METRES
        for point in scan.mounting.x + metres[near] * np.exp(1j * scan.bearings[near]):
            disc(here + turn * point, 0.03, _RETURN)
        body = self._arena.body
        disc(here, body.half_width, _ROBOT)
        disc(here + turn * 0.7 * body.front, body.half_width / 4, _FLOOR)
        return frame
