"""TD7's policy checkpoints: a policy is judged by its worst episode."""

import math
from collections.abc import Iterable
from typing import Literal

from torch import Tensor

from ros_ppo.experience import Episode
from ros_ppo.spec import Array


class Assessment:
    """While a verdict is `undecided`, the policy must stay as it is.

    `record` is saved with the networks. It holds the best policy's worst return, then the reward's
    weights that this was earned under. It counts for nothing under other weights, or while all 0.
    """

    def __init__(self, record: Tensor) -> None:
        self._record = record
        self._returns: list[float] = []

    def judge(
        self, episodes: Iterable[Episode], needed: int, weights: Array
    ) -> Literal["undecided", "better", "worse"]:
        to_beat, *earned_under = self._record.tolist()
        if earned_under != weights.tolist():
            to_beat = -math.inf
        self._returns += [each.total for each in episodes if each.ending != "interrupted"]
        worst = min(self._returns, default=math.inf)
        if worst >= to_beat and len(self._returns) < needed:
            return "undecided"
        self._returns = []
        if worst < to_beat:
            return "worse"
        self._record.copy_(self._record.new_tensor([worst, *weights]))
        return "better"
