"""Greedy evaluations: their episodes, and their record in a run."""

from __future__ import annotations

import json
import secrets
import time
from collections import Counter
from pathlib import Path
from typing import Any

from ros_ppo.experience import Episode
from ros_ppo.runs.clips import to_gif
from ros_ppo.runs.directory import FORMAT, Row, read_json
from ros_ppo.runs.episode_log import MOST_CLIPS, Played
from ros_ppo.runs.files import write_atomically
from ros_ppo.runs.scores import evaluation_scores, recent_scores
from ros_ppo.runs.trips import spl

# Added to a run's seed. Training, the checks that pick `best` and the score share no episode.
CHECK_SEED, SCORE_SEED = 2**60, 2**61
_FOLDER = f"{'[0-9]' * 8}-{'[0-9]' * 6}-{'[0-9a-f]' * 6}"  # Other folders are the user's.


class Evaluation:
    """Episodes in the order that they began, so that stopping early does not favour short ones."""

    def __init__(self, period: float, *, defines_success: bool = True) -> None:
        self.defines_success, self._period = defines_success, period
        self.episodes: list[Episode] = []
        self.trips: list[dict[str, Any]] = []
        self.walls: list[Any] = []
        self.reachable_share: float | None = None  # Of a map's floor. Trips stay within it.
        self._failures: list[Played] = []

    def add(self, played: Played) -> None:
        self.episodes.append(played.episode)
        if played.trip:
            self.trips.append({**played.trip, "ending": played.episode.ending})
        if len(played.frames) and len(self._failures) < MOST_CLIPS:
            self._failures.append(played)

    def scores(self) -> dict[str, float]:
        scores = evaluation_scores(self.episodes, defines_success=self.defines_success)
        means = recent_scores(self.episodes)
        for name in ("episode_length", "collision_rate", "guard_stop_rate", "timeout_rate"):
            scores[f"eval_{name}"] = means[name]
        if self.reachable_share is not None:
            scores["eval_reachable_share"] = self.reachable_share
        if contacts := Counter(trip["contact"] for trip in self.trips if "contact" in trip):
            scores |= {f"eval_{who}_moved": contacts[who] for who in ("robot", "person", "both")}
        return scores | ({"eval_spl": spl(self.trips)} if self.trips else {})

    def store(self, run_dir: Path, about: Row) -> None:
        """Write a folder under `evaluations/`. It needs no lock, so the run may still be going."""
        now = time.time()
        name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{secrets.token_hex(3)}"
        folder = run_dir / "evaluations" / name
        for number, (episode, frames, trip) in enumerate(self._failures, 1):
            clip = to_gif(frames, self._period)
            who = f"-{trip['contact']}-moved" if trip and "contact" in trip else ""
            write_atomically(folder / f"{number}-{episode.ending}{who}.gif", clip)
        if self.trips:
            drawing = {"format": FORMAT, "trips": self.trips, "walls": self.walls}
            write_atomically(folder / "trips.json", json.dumps(drawing).encode())
        record = {"format": FORMAT, "time": now, **about, **self.scores()}
        write_atomically(folder / "scores.json", json.dumps(record, indent=2).encode())


def stored_evaluations(run_dir: Path) -> list[tuple[Path, Row]]:
    """Return each one's folder and scores, oldest first."""
    paths = run_dir.glob(f"evaluations/{_FOLDER}/scores.json")
    found = [(path.parent, read_json(path)) for path in paths]
    return sorted(found, key=lambda each: each[1]["time"])
