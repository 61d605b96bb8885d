"""The BARN Challenge's test worlds (Perille, Truong, Xiao and Stone, 2020), with its rules."""

import itertools

import numpy as np

from ros_ppo.navigation.guidance import routes_of
from ros_ppo.navigation.maps import Map
from ros_ppo.sim.arena.building import Building
from ros_ppo.sim.trip_source import Trip

TEST_WORLDS = range(0, 300, 6)
START, GOAL = (-2.25, 3.0, 1.57), (-2.25, 13.0)
GOAL_RADIUS, TIME_LIMIT = 1.0, 100.0
RULES = {"arena.scanner.rays": 720, "arena.localization_error": 0.0, "episode.max_steps": 1000}
FIRST_MOTION = 0.1  # Metres from the start, at which the challenge starts its clock.
RADIUS, _PITCH, _GRID_CORNER = 0.075, 0.15, np.array([-4.5, 0.0])
_RESOLUTION = 0.025
_PLOT, _CORNER, _COLUMNS = np.array([8.5, 15.5]), np.array([-6.5, -0.5]), 10


def centres(grid):
    """Return `[cylinders, 2]`, from one world's grid."""
    return _GRID_CORNER + _PITCH * (np.argwhere(grid)[:, ::-1] + 0.5)


def optimal_time(path_length):
    return path_length / 2


def load(path):
    """Return the test worlds side by side as one map, and each one's optimal time."""
    data, (width, height) = np.load(path), np.rint(_PLOT / _RESOLUTION).astype(int)
    cells = round(_PITCH / _RESOLUTION)
    post = np.hypot(*(np.indices((cells, cells)) + 0.5 - cells / 2)) * _RESOLUTION <= RADIUS
    left, bottom = np.rint((_GRID_CORNER - _CORNER) / _RESOLUTION).astype(int)
    plots = np.zeros((len(TEST_WORLDS), height, width), bool)
    plots[:, 4:-4, 4:-4] = True
    for plot, cylinders in zip(plots, data["cylinders"][TEST_WORLDS], strict=True):
        solid = np.kron(cylinders, post)
        plot[bottom : bottom + solid.shape[0], left : left + solid.shape[1]] = ~solid
    rows = [np.hstack(row) for row in plots.reshape(-1, _COLUMNS, height, width)]
    times = optimal_time(data["path_length"][TEST_WORLDS])
    return Map.of_floor(np.vstack(rows), _RESOLUTION), times


def trial_score(success, seconds, best):
    """The challenge's: success x OT / clip(time, 2 OT, 8 OT). The most is 0.5."""
    return success * best / np.clip(seconds, 2 * best, 8 * best)


def score(trips, optimal_times):
    return np.mean(
        [
            trial_score(trip["ending"] == "success", trip["seconds"], best)
            for trip, best in zip(trips, itertools.cycle(optimal_times))
        ]
    )


class Barn(Building):
    """Takes the worlds in turn. Unless they are `mapped`, routes go by the scanner alone."""

    def __init__(self, settings, copies, worlds, mapped):
        super().__init__(settings, copies, 1, worlds)
        self._worlds = itertools.cycle(range(len(TEST_WORLDS)))
        if not mapped:
            self.routes = routes_of(settings, None, copies)

    def draw(self, rng):
        shift = _PLOT * divmod(next(self._worlds), _COLUMNS)[::-1] - _CORNER
        return Trip(np.append(shift, 0.0) + START, shift + GOAL, np.zeros((0, 6)))
