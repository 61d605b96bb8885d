"""The BARN Challenge's test worlds (Perille, Truong, Xiao and Stone, 2020) as an arena's scene."""

import itertools

import numpy as np

from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.routes import Routes
from ros_ppo.sim.arena.building import Building
from ros_ppo.sim.trip_source import Trip

TEST_WORLDS = range(0, 300, 6)
_RESOLUTION, _PITCH, _RADIUS = 0.025, 0.15, 0.075
_PLOT, _CORNER, _COLUMNS = np.array([8.5, 15.5]), np.array([-6.5, -0.5]), 10
_START, _YAW, _GOAL = (-2.25, 3.0), 1.57, (-2.25, 13.0)


def load(path):
    """Return the test worlds side by side as one map, and each one's optimal time."""
    data, (width, height) = np.load(path), np.rint(_PLOT / _RESOLUTION).astype(int)
    cells = round(_PITCH / _RESOLUTION)
    post = np.hypot(*(np.indices((cells, cells)) + 0.5 - cells / 2)) * _RESOLUTION <= _RADIUS
    left, bottom = np.rint(((-4.5, 0) - _CORNER) / _RESOLUTION).astype(int)
    plots = np.zeros((len(TEST_WORLDS), height, width), bool)
    plots[:, 4:-4, 4:-4] = True
    for plot, cylinders in zip(plots, data["cylinders"][TEST_WORLDS], strict=True):
        solid = np.kron(cylinders, post)
        plot[bottom : bottom + solid.shape[0], left : left + solid.shape[1]] = ~solid
    rows = [np.hstack(row) for row in plots.reshape(-1, _COLUMNS, height, width)]
    return Map.of_floor(np.vstack(rows), _RESOLUTION), data["path_length"][TEST_WORLDS] / 2


def score(trips, optimal_times):
    """The challenge's: success x OT / clip(time, 2 OT, 8 OT). The most is 0.5."""
    return np.mean(
        [
            (trip["ending"] == "success") * best / np.clip(trip["seconds"], 2 * best, 8 * best)
            for trip, best in zip(trips, itertools.cycle(optimal_times))
        ]
    )


class Barn(Building):
    """Takes the worlds in turn. Unless they are `mapped`, routes go by the scanner alone."""

    def __init__(self, settings, copies, worlds, mapped):
        super().__init__(settings, copies, 1, worlds)
        self._worlds = itertools.cycle(range(len(TEST_WORLDS)))
        if not mapped:
            self.routes = Routes.of(settings, None, copies)

    def draw(self, rng):
        shift = _PLOT * divmod(next(self._worlds), _COLUMNS)[::-1] - _CORNER
        return Trip(np.append(shift + _START, _YAW), shift + _GOAL, np.zeros((0, 6)))
