"""TD7's policy checkpoints: a policy is judged by its worst episode."""

import math
from collections.abc import Iterable
from typing import Literal

from ros_ppo.experience import Episode


class Assessment:
    """While a verdict is `undecided`, the policy must stay as it is."""

    def __init__(self) -> None:
        self._best_worst = -math.inf
        self._returns: list[float] = []

    def judge(
        self, episodes: Iterable[Episode], needed: int
    ) -> Literal["undecided", "better", "worse"]:
        self._returns += [each.total for each in episodes if each.ending != "interrupted"]
        worst = min(self._returns, default=math.inf)
        if worst >= self._best_worst and len(self._returns) < needed:
            return "undecided"
        self._returns = []
        if worst < self._best_worst:
            return "worse"
        self._best_worst = worst
        return "better"
