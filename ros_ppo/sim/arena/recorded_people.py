"""People who walk as they were recorded, blind to the robot."""

from __future__ import annotations

import csv
import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ros_ppo.compiled import compiled
from ros_ppo.errors import RosPpoError
from ros_ppo.sim.arena.crowd import ABSENT, RADIUS, Crowd
from ros_ppo.sim.arena.geometry import Walls
from ros_ppo.spec import Array

_COLUMNS = ("seconds", "person", "x", "y")
_MOST_BYTES, _WIDEST, _MOST_AT_ONCE = 100_000_000, 200.0, 2000
_MIDDLE = 8, 92  # Percentiles of the positions.
_SUDDEN = 2.0  # A track that begins within these metres of the robot is left out.


class Recording(NamedTuple):
    rows: Array
    """`[row, (seconds, x, y)]`, by person and then by time. The busy part's centre is (0, 0)."""
    spans: Array
    """`[person, 2]`: the first and last of their rows."""
    half_sides: Array
    """Of the busy part: the box that holds the middle 84% of the positions on each axis."""

    def during(self, start: float, seconds: float) -> Array:
        """Return the `spans` of those who are there at some moment of that time."""
        begins, ends = self.rows[self.spans.T, 0]
        return self.spans[(begins <= start + seconds) & (ends >= start)]

    def places(self, time: float) -> Array:
        """Return `[people, 2]` at a time."""
        return np.reshape(
            [_place(self.rows, *each, time) for each in self.during(time, 0)], (-1, 2)
        )


def load_recording(name: str) -> Recording:
    path = Path(name).expanduser()
    try:
        if (status := path.stat()).st_size > _MOST_BYTES:
            raise RosPpoError(f"the crowd {path} is larger than {_MOST_BYTES // 10**6} MB")
        return _read(path.resolve(), status.st_mtime_ns)
    except (OSError, UnicodeError, csv.Error) as error:
        raise RosPpoError(f"cannot read the crowd {path}: {error}") from None


@functools.lru_cache(maxsize=1)
def _read(path: Path, _modified: int) -> Recording:
    rows, people = [], dict[str, int]()
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, skipinitialspace=True)
        lines = (cells for cells in reader if any(map(str.strip, cells)))
        names = [name.strip().lower() for name in next(lines, [])]
        if not set(_COLUMNS) <= set(names):
            raise RosPpoError(f"the crowd {path} must begin with the line {','.join(_COLUMNS)}")
        for cells in lines:
            try:
                seconds, person, x, y = (cells[names.index(name)].strip() for name in _COLUMNS)
                rows.append([people.setdefault(person, len(people)), *map(float, (seconds, x, y))])
                if not math.isfinite(sum(rows[-1])):
                    raise ValueError
            except (ValueError, IndexError):
                problem = "expected seconds, a person, and x and y in metres"
                raise RosPpoError(f"the crowd {path}, line {reader.line_num}: {problem}") from None
    if not rows:
        raise RosPpoError(f"the crowd {path} has no people")
    table = np.array(sorted(rows))
    low, high = np.percentile(table[:, 2:], _MIDDLE, 0)
    if (side := (high - low).max()) > _WIDEST:
        raise RosPpoError(f"the crowd {path} spans {side:.0f} m, and the limit is {_WIDEST:.0f} m")
    firsts = np.unique(table[:, 0], return_index=True)[1]
    spans = np.column_stack([firsts, np.append(firsts[1:], len(table)) - 1])
    return Recording(table[:, 1:] - (table[:, 1].min(), *(low + high) / 2), spans, (high - low) / 2)


class RecordedPeople(Crowd):
    def __init__(self, recording: Recording, copies: int, seconds: float) -> None:
        """An episode lasts up to `seconds`. Nobody else comes after that."""
        begins, ends = np.sort(recording.rows[recording.spans.T, 0])
        count = int((np.searchsorted(begins, ends + seconds, "right") - np.arange(len(ends))).max())
        if count > _MOST_AT_ONCE:
            raise RosPpoError(f"an episode meets {count} people, and the limit is {_MOST_AT_ONCE}")
        super().__init__(copies, count)
        self._recording, self._seconds = recording, seconds
        self._spans, self._times = np.full((copies, count, 2), -1), np.zeros(copies)

    def begin(self, copy: int, rng: np.random.Generator, bodies: Array, time: float) -> None:
        """Begin at a time of the recording. `bodies[copy, 0]` must be at the robot's start."""
        spans, one = self._recording.during(time, self._seconds), slice(copy, copy + 1)
        self._spans[copy], bodies[copy, 1:], self._times[copy] = -1, ABSENT, time
        self._spans[copy, : len(spans)] = spans
        self._stand(copy, rng, 1.0)
        own = self._spans[one], self._times[one], bodies[one], self.gaits[one]
        _replay(self._recording.rows, *own, 0.0)

    def _walk(self, walls: Walls, bodies: Array, seconds: float) -> None:
        self._times += seconds
        _replay(self._recording.rows, self._spans, self._times, bodies, self.gaits, seconds)


@compiled
def _place(rows: Array, first: int, last: int, time: float) -> tuple[float, float]:
    after = min(first + int(np.searchsorted(rows[first : last + 1, 0], time, "right")), last)
    before = max(after - 1, first)
    share = min((time - rows[before, 0]) / max(rows[after, 0] - rows[before, 0], 1e-9), 1.0)
    x, y = rows[before, 1], rows[before, 2]
    return x + share * (rows[after, 1] - x), y + share * (rows[after, 2] - y)


@compiled
def _replay(
    rows: Array, spans: Array, times: Array, bodies: Array, gaits: Array, seconds: float
) -> None:
    for copy, time in enumerate(times):
        robot = bodies[copy, 0]
        for index, span in enumerate(spans[copy]):
            person, gait = bodies[copy, 1 + index], gaits[copy, index]
            there = span[0] >= 0 and rows[span[0], 0] <= time <= rows[span[1], 0]
            if there:
                x, y = _place(rows, span[0], span[1], time)
                if person.solid:
                    gait.vx, gait.vy = (x - person.x) / seconds, (y - person.y) / seconds
                elif seconds and math.hypot(x - robot.x, y - robot.y) < _SUDDEN:
                    there, span[0] = False, -1
                person.x, person.y = x, y
            person.solid, person.radius = there, RADIUS * there
