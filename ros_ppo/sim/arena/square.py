"""Scenes in which a robot with no map crosses an open floor, among generated or recorded people."""

from __future__ import annotations

import functools
import math

import numpy as np

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.floor import CELL
from ros_ppo.navigation.guidance import routes_of
from ros_ppo.navigation.maps import Map
from ros_ppo.settings import Settings
from ros_ppo.sim.arena.building import Building
from ros_ppo.sim.arena.people import People
from ros_ppo.sim.arena.recorded_people import RecordedPeople, load_recording
from ros_ppo.sim.trip_source import Trip
from ros_ppo.spec import Array

_LENGTHS = 7.0, 12.0  # Metres of a crossing.
_HALF_SIDE, _HALF_CROSSED, _PEOPLE = 9.0, 6.0, (8, 90)  # Of the generated square.
_BEYOND, _OPEN_FLOOR, _START_CLEAR = 1.0, 15.0, 1.5  # Metres, with a recorded crowd.
_TRIES = 1000


@functools.lru_cache(maxsize=2)
def _open_floor(half_side: float) -> Map:
    cells = round(2 * half_side / CELL)
    return Map.of_floor(np.ones((cells, cells), bool), CELL, (-half_side, -half_side, 0.0))


def _crossing(rng: np.random.Generator, half_sides: Array) -> Trip:
    """Return a trip of one of `_LENGTHS` in a box or, if the box is too small, a long one."""
    starts, goals = rng.uniform(-half_sides, half_sides, (2, 64, 2))
    lengths = np.hypot(*(goals - starts).T)
    best = np.abs(lengths - lengths.clip(*_LENGTHS)).argmin()
    start = np.append(starts[best], rng.uniform(-math.pi, math.pi))
    return Trip(start, goals[best], np.zeros((0, 6)))


class Square(Building):
    """Each episode has its own number of generated people."""

    def __init__(self, settings: Settings, copies: int, team: int) -> None:
        people = People(settings.arena, copies, team, _PEOPLE[1])
        super().__init__(settings, copies, team, _open_floor(_HALF_SIDE), people)
        self.routes = routes_of(settings, None, copies)

    def draw(self, rng: np.random.Generator) -> Trip:
        return _crossing(rng, np.full(2, _HALF_CROSSED))

    def places(self, copy: int, rng: np.random.Generator, count: int) -> Array:
        return super().places(copy, rng, int(rng.integers(*_PEOPLE)))


class RecordedSquare(Building):
    """Each crossing begins at a random time of the recording, and passes its busy part."""

    crowd: RecordedPeople

    def __init__(self, settings: Settings, copies: int, team: int) -> None:
        self._recording = recording = load_recording(settings.arena.crowd.recording)
        seconds = settings.episode.max_steps * settings.period
        floor = _open_floor(math.ceil(recording.half_sides.max() + _OPEN_FLOOR))
        super().__init__(settings, copies, team, floor, RecordedPeople(recording, copies, seconds))
        self.routes, self.reachable_share = routes_of(settings, None, copies), None
        self._latest, self._time = max(recording.rows[:, 0].max() - seconds, 0.0), 0.0

    def draw(self, rng: np.random.Generator) -> Trip:
        for _ in range(_TRIES):
            self._time = rng.uniform(0, self._latest)
            trip = _crossing(rng, self._recording.half_sides + _BEYOND)
            apart = np.hypot(*(self._recording.places(self._time) - trip.start[:2]).T)
            if (apart > _START_CLEAR).all():
                return trip
        raise RosPpoError(
            f"the recorded crowd leaves no start that is {_START_CLEAR} m from everyone"
        )

    def populate(self, copy: int, rng: np.random.Generator, poses: Array) -> None:
        self.crowd.begin(copy, rng, self.bodies, self._time)
