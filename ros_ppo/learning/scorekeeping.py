"""What every evaluation does, wherever its episodes are played."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ros_ppo.errors import RosPpoError
from ros_ppo.learning.progress import progress_bar
from ros_ppo.runs.directory import Row
from ros_ppo.runs.episode_log import Played
from ros_ppo.runs.evaluations import Evaluation
from ros_ppo.runs.scores import describe_evaluation

_log = logging.getLogger(__name__)


@contextmanager
def keeping_score(
    evaluation: Evaluation, episodes: int, run_dir: Path | None, about: Row
) -> Iterator[Callable[[Iterable[Played]], None]]:
    """Yield a function that takes episodes. However it ends, tell and store the score so far."""
    bar = progress_bar(episodes, "episodes")

    def add(played: Iterable[Played]) -> None:
        for each in played:
            evaluation.add(each)
            bar.update()

    try:
        yield add
    finally:
        bar.close()
        if evaluation.episodes and run_dir:
            try:
                evaluation.store(run_dir, {**about, "episodes_asked": episodes})
            except RosPpoError as error:  # Such as a colleague's run, which may only be read.
                _log.warning("this score is not stored: %s", error)
        if evaluation.episodes:
            print(describe_evaluation(evaluation.scores()), flush=True)
