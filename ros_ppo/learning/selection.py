"""Picks the `best` checkpoint by greedy checks, where a simulator allows them."""

from __future__ import annotations

import contextlib
import logging

from ros_ppo.acting.actor import Actor
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.evaluation import OpenTask, arena_for, play
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.evaluations import CHECK_SEED
from ros_ppo.runs.scores import recent_scores
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

_log = logging.getLogger(__name__)
_STEPS_PER_EPISODE = 200  # A check has at most one episode for this many training steps.


class Selection:
    """Every check plays the same episodes, so that easy layouts do not favour one checkpoint."""

    def __init__(self, settings: Settings, open_task: OpenTask, checkpoints: Checkpoints) -> None:
        self._settings, self._open_task = settings, open_task
        self._total, self._checks = settings.total_steps, settings.evaluation.checks
        affordable = max(settings.total_steps // _STEPS_PER_EPISODE, 1)
        self._episodes = min(settings.evaluation.episodes, affordable)
        self._best_score: tuple[float, float] | None = None
        self._earlier_best = None
        with contextlib.suppress(RosPpoError):  # There is none yet, or it is damaged.
            self._earlier_best = checkpoints.load("best")

    def due(self, steps_before: int, steps: int) -> bool:
        return steps * self._checks // self._total > steps_before * self._checks // self._total

    def check(self, actor: Actor) -> tuple[bool, dict[str, float]]:
        """Return whether the actor is the best so far (by success, then return), and its scores."""
        if self._earlier_best:  # Score it again, since the task may have changed on resuming.
            self._best_score, self._earlier_best = self._score(self._earlier_best.actor()), None
        success, mean_return = score = self._score(actor)
        better = self._best_score is None or score >= self._best_score
        self._best_score = score if better else self._best_score
        return better, {"greedy_success_rate": success, "greedy_return": mean_return}

    def _score(self, actor: Actor) -> tuple[float, float]:
        with contextlib.closing(
            self._open_task(self._settings, self._episodes, CHECK_SEED)
        ) as task:
            scores = recent_scores([each.episode for each in play(actor, task, self._episodes)])
        return scores["success_rate"], scores["episode_return"]


def select_by(
    open_task: OpenTask | None, settings: Settings, spec: Spec, checkpoints: Checkpoints
) -> Selection | None:
    """Return the selection in `open_task`, or else in the arena, if the settings allow either."""
    if not (settings.evaluation.checks and (open_task or settings.evaluation.arena)):
        return None
    try:
        if not open_task and (lines := spec.differences(arena_for(settings, 1, CHECK_SEED).spec)):
            raise RosPpoError("; ".join(lines))
    except RosPpoError as error:
        _log.info("`best` goes by the training return, since the batched arena differs: %s", error)
        return None
    return Selection(settings, open_task or arena_for, checkpoints)
