"""The learner's record of its collectors, their segments, and how each step was used."""

from __future__ import annotations

import logging
import math
from collections import deque
from typing import Any

from pydantic import BaseModel, Field

from ros_ppo.algorithms import algorithm_class
from ros_ppo.learning.hints import collected_spec
from ros_ppo.settings import Settings
from ros_ppo.settings.meaning import described
from ros_ppo.spec import Spec
from ros_ppo.wire.codec import check_segment
from ros_ppo.wire.framing import NO_RUN, RefusedError
from ros_ppo.wire.messages import Hello, Segment

_log = logging.getLogger(__name__)
GONE_AFTER_SECONDS = 5.0
_MAX_MEMBERS = 4096
_MAX_REFUSALS = 64
_QUEUED_SEGMENTS, _QUEUED_UPDATES = 128, 4


class _Member(BaseModel):
    """Counts since this collector started. Steps before `position` were received or lost."""

    name: str
    taken: int = 0
    position: int = 0
    segments: int = 0
    heard: float | None = Field(default=None, exclude=True)


class _Counts(BaseModel):
    members: dict[str, _Member] = {}
    collected: int = 0
    trained: int = 0
    dropped: int = 0
    lost: int = 0


class Fleet:
    """Admits collectors, queues their segments, and paces those in lock-step."""

    def __init__(self, settings: Settings, run: str, spec: Spec | None, saved: dict[str, Any]):
        self.spec, self.memory_size = spec and collected_spec(spec, settings), 0
        self.refusals: dict[str, str] = {}
        self._settings, self._run = settings, run
        self._on_policy = algorithm_class(settings.algorithm).on_policy
        self._counts = _Counts.model_validate(saved)
        self._queue: deque[tuple[str, Segment]] = deque()
        self._in_training = 0
        self._present: dict[str, _Member] = {}

    def __len__(self) -> int:
        return len(self._present)

    def on_hello(self, run: str, sender: str, hello: Hello, now: float) -> None:
        if run not in (self._run, NO_RUN):
            raise RefusedError("foreign", f"{hello.name} belongs to another run")
        expected = self.spec or collected_spec(hello.spec, self._settings)
        if not (self.spec and self.spec.meaning):  # Use the learner's own parameters.
            expected = described(expected, self._settings)
        if differences := expected.differences(hello.spec):
            if sender not in self.refusals:
                _log.warning("refused %s: %s", hello.name, "; ".join(differences))
            self.refusals = dict([*self.refusals.items()][-_MAX_REFUSALS:])
            self.refusals[sender] = "; ".join(differences)
            return
        self.spec = self.spec if self.spec and self.spec.meaning else hello.spec
        member = self._counts.members.setdefault(sender, _Member(name=hello.name))
        if sender not in self._present:
            _log.info("%s joined", member.name)
            self._present[sender] = member
        member.heard = now
        if run == self._run:
            self._advance(member, hello.steps_sent, hello.steps_taken, hello.segments_sent)
        if hello.leaving:
            self._leave(sender)

    def on_segment(self, run: str, sender: str, segment: Segment, now: float) -> None:
        member = self._counts.members.get(sender)
        if run != self._run or member is None or self.spec is None:
            raise RefusedError("foreign", "a segment from outside this run")
        if segment.first_step < member.position:
            raise RefusedError("repeated")
        check_segment(segment, self.spec, self.memory_size)
        end = segment.first_step + segment.steps
        self._advance(member, segment.first_step, end, segment.number + 1)
        member.position, member.heard = end, now
        self._queue.append((sender, segment))
        while len(self._queue) > max(_QUEUED_SEGMENTS, _QUEUED_UPDATES * self._batch_segments):
            self._counts.dropped += self._queue.popleft()[1].steps

    def expire(self, now: float) -> None:
        for sender, member in list(self._present.items()):
            if now - (member.heard or 0) > GONE_AFTER_SECONDS:
                self._leave(sender)
        members = self._counts.members
        for sender in [each for each in members if each not in self._present][:-_MAX_MEMBERS]:
            member = members.pop(sender)
            self._counts.lost += member.taken - member.position

    def take(self, version: int) -> list[tuple[str, Segment]]:
        """Return the segments for the next update, or none if there are too few yet."""
        if self._on_policy and len(self._queue) >= self._batch_segments:
            oldest = version - self._settings.rollout.max_lag
            fresh = deque(e for e in self._queue if e[1].rollout.columns["version"].min() >= oldest)
            self._counts.dropped += _steps(self._queue) - _steps(fresh)
            self._queue = fresh
        if len(self._queue) < self._batch_segments:
            return []
        self._in_training = self._batch_segments if self._on_policy else len(self._queue)
        batch = [self._queue.popleft() for _ in range(self._in_training)]
        self._counts.trained += _steps(batch)
        return batch

    def update_done(self) -> None:
        self._in_training = 0

    def allowances(self) -> dict[str, int]:
        """Share the queue's space among collectors: one update's segments, or two with lag."""
        updates = 2 if self._settings.rollout.max_lag else 1
        room = max(updates * self._batch_segments - len(self._queue) - self._in_training, 0)
        share = math.ceil(room / max(len(self), 1))
        return {sender: member.segments + share for sender, member in self._present.items()}

    def step_counts(self) -> dict[str, float]:
        """Return counts such that collected = trained + dropped + lost + pending."""
        counts = self._counts
        unsent = {key: each.taken - each.position for key, each in counts.members.items()}
        in_transit = sum(unsent[sender] for sender in self._present)
        return {
            "collectors": len(self),
            "steps_collected": counts.collected,
            "steps_trained": counts.trained,
            "steps_dropped": counts.dropped,
            "steps_lost": counts.lost + sum(unsent.values()) - in_transit,
            "steps_pending": in_transit + _steps(self._queue),
        }

    def saved(self) -> dict[str, Any]:
        """Return the counts for a checkpoint. Queued steps count as lost, as after a restart."""
        return {**self._counts.model_dump(), "lost": self._counts.lost + _steps(self._queue)}

    @property
    def _batch_segments(self) -> int:
        rollout = self._settings.rollout
        if not self._on_policy:
            return 1
        left = self._settings.total_steps - self._counts.trained
        steps = min(rollout.steps, max(left, 1))
        # At least one for each collector, or segments would be too old when they arrive.
        return max(rollout.episodes or math.ceil(steps / rollout.segment_steps), len(self))

    def _advance(self, member: _Member, sent: int, taken: int, segments: int) -> None:
        """Update a collector's counts. Messages arrive in order, so any gap is lost steps."""
        taken = max(taken, sent, member.taken)
        self._counts.collected += taken - member.taken
        self._counts.lost += max(sent - member.position, 0)
        member.taken, member.position = taken, max(sent, member.position)
        member.segments = max(segments, member.segments)

    def _leave(self, sender: str) -> None:
        _log.info("%s left", self._present.pop(sender).name)


def _steps(segments: Any) -> int:
    return sum(segment.steps for _, segment in segments)
