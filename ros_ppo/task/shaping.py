"""Costs that come before a failure does: a policy learns from them in far fewer steps."""

from __future__ import annotations

import numpy as np

from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import sector_edges
from ros_ppo.settings import Settings
from ros_ppo.spec import Array, Arrays

_CRAWL, _SLOW_TURN = 0.2, 0.4  # Shares of the top speeds, from which on a robot is not idle.


class Shaping:
    """It reads only observations, so that it is the same in the arena, in a bag and on a robot."""

    def __init__(self, settings: Settings) -> None:
        self._rules, self._top_speed = settings.shaping, settings.action.top_speed
        self._top_turn = settings.action.top_turn_rate
        self._bearing = settings.bearing_observation
        self._scans = []
        for name, each in settings.scan_observations.items():
            edges, (x, y, *_) = sector_edges(each), settings.mounting(each.topic)
            body = body_of(settings.robot).edge_ranges(x, y, (edges[:-1] + edges[1:]) / 2)
            stops_at = np.maximum(settings.collision_distance(scan=True), body)
            self._scans.append((name, each.max_range, stops_at))

    def reward(self, observation: Arrays, command: Array) -> Array:
        """Return what a command earns by what it led to, for one robot or for `[robot, ...]`."""
        rules, cost = self._rules, np.zeros(command.shape[:-1])
        if rules.off_course:
            cost += rules.off_course * np.abs(observation[self._bearing][..., -1])
        if rules.near_miss:
            closeness = np.clip(1 - self._gap(observation) / rules.margin, 0, 1)
            cost += rules.near_miss * (closeness * self._speed(command)) ** 2
        if rules.idle:
            speed, turn = self._speed(command), np.abs(command[..., -1]) / self._top_turn
            cost += rules.idle * (1 - speed / _CRAWL).clip(0) * (1 - turn / _SLOW_TURN).clip(0)
        return -cost

    def _speed(self, command: Array) -> Array:
        """Return it as a share of the top speed."""
        return np.linalg.norm(command[..., :-1], axis=-1) / self._top_speed

    def _gap(self, observation: Arrays) -> Array:
        """Return the metres left until a collision."""
        gaps = []
        for name, max_range, stops_at in self._scans:
            shares = observation[name][..., -len(stops_at) :]
            returned = (shares > 0) & (shares < 1)
            gaps.append(np.where(returned, shares * max_range - stops_at, np.inf).min(-1))
        return np.min(gaps, 0)
