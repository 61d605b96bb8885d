"""Picks the `best` checkpoint by greedy checks, where a simulator allows them."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterable

from ros_ppo.acting.actor import Actor
from ros_ppo.errors import RosPpoError
from ros_ppo.runs.checkpoints import Checkpoint, Checkpoints
from ros_ppo.runs.episode_log import Played
from ros_ppo.runs.evaluations import CHECK_SEED
from ros_ppo.runs.scores import recent_scores
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec

_log = logging.getLogger(__name__)
Player = Callable[[Actor, int], Iterable[Played]]
_STEPS_AN_EPISODE = 200


class Selection:
    """`play` gives the same episodes each time, so that luck in the layouts picks nobody.

    The `best` from before a restart is played again: the task may have been changed since.
    """

    def __init__(self, settings: Settings, play: Player, best: Checkpoint | None) -> None:
        self._total, self._checks = settings.total_steps, settings.evaluation.checks
        affordable = max(settings.total_steps // _STEPS_AN_EPISODE, 1)
        self._episodes = min(settings.evaluation.episodes, affordable)
        self._play, self._unplayed = play, best
        self._to_beat: tuple[float, float] | None = None

    def due(self, steps_before: int, steps: int) -> bool:
        return steps * self._checks // self._total > steps_before * self._checks // self._total

    def check(self, actor: Actor) -> tuple[bool, dict[str, float]]:
        """Return whether it is the best so far, by success and then by return, and its figures."""
        if self._unplayed:
            self._to_beat, self._unplayed = self._score(self._unplayed.actor()), None
        success, mean_return = score = self._score(actor)
        better = self._to_beat is None or score >= self._to_beat
        self._to_beat = score if better else self._to_beat
        return better, {"greedy_success_rate": success, "greedy_return": mean_return}

    def _score(self, actor: Actor) -> tuple[float, float]:
        scores = recent_scores([each.episode for each in self._play(actor, self._episodes)])
        return scores["success_rate"], scores["episode_return"]


def select_by(
    play: Player | None, settings: Settings, spec: Spec, checkpoints: Checkpoints
) -> Selection | None:
    """Return the selection by `play`, or else by the arena, if the settings allow either."""
    if not settings.evaluation.checks:
        return None
    if play is None and settings.evaluation.arena:
        play = _arena_player(settings, spec)
    best = None
    with contextlib.suppress(RosPpoError):  # There is none yet, or it is damaged.
        best = checkpoints.load("best") if play else None
    return Selection(settings, play, best) if play else None


def _arena_player(settings: Settings, spec: Spec) -> Player | None:
    from ros_ppo.learning.evaluation import arena_for, play  # numba is slow to load.

    try:
        if differences := spec.differences(arena_for(settings, 1, CHECK_SEED).spec):
            raise RosPpoError("; ".join(differences))
    except RosPpoError as error:
        _log.info("`best` goes by the return in training, as the batched arena differs: %s", error)
        return None
    return lambda actor, episodes: play(actor, arena_for(settings, episodes, CHECK_SEED), episodes)
