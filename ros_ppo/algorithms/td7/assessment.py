"""TD7's policy checkpoints: a policy is judged by its worst episode."""

import math
from collections.abc import Iterable
from typing import Literal

from torch import Tensor

from ros_ppo.experience import Episode
from ros_ppo.spec import Array


class Assessment:
    """While `judge` returns `undecided`, the policy must not be updated.

    `record` is saved with the networks. It holds the best policy's worst return, then the reward
    weights at that time. The record is ignored if the weights have changed, or if it is all 0.
    """

    def __init__(self, record: Tensor) -> None:
        self._record = record
        self._returns: list[float] = []

    def judge(
        self, episodes: Iterable[Episode], needed: int, weights: Array
    ) -> Literal["undecided", "better", "worse"]:
        best, *record_weights = self._record.tolist()
        if record_weights != weights.tolist():
            best = -math.inf
        self._returns += [each.total for each in episodes if each.ending != "interrupted"]
        worst = min(self._returns, default=math.inf)
        if worst >= best and len(self._returns) < needed:
            return "undecided"
        self._returns = []
        if worst < best:
            return "worse"
        self._record.copy_(self._record.new_tensor([worst, *weights]))
        return "better"
