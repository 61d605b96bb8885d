"""The goals that a robot chooses for itself: from a list, an area or the whole map."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ros_ppo.navigation.routes import Routes
from ros_ppo.settings import Settings

_CANDIDATES = 100
_TRIES = 10


class OwnGoals:
    def __init__(self, settings: Settings, routes: Routes | None) -> None:
        self._rules, self._routes, points = settings.goal, routes, settings.goal.points
        self._listed = itertools.cycle(zip(points[::2], points[1::2], strict=True))
        self._rng = np.random.default_rng(settings.seed)

    def candidates(self, position: tuple[float, float]) -> Iterator[tuple[float, float]]:
        """Yield the next goal, and then others for as long as it cannot be reached."""
        rules = self._rules
        if rules.source == "list":
            yield from itertools.islice(self._listed, len(rules.points) // 2)
            return
        for _ in range(_TRIES):
            if rules.source == "map" and self._routes:
                yield self._routes.random_goal(self._rng, position, rules.min_distance)
                continue
            points = self._rng.uniform(rules.area[:2], rules.area[2:], (_CANDIDATES, 2))
            distances = np.hypot(*(points - position).T)
            x, y = points[np.minimum(distances, rules.min_distance).argmax()].tolist()
            yield x, y
