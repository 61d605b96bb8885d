"""The collector's and the learner's loops in one process."""

from __future__ import annotations

import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from tqdm.contrib.logging import logging_redirect_tqdm

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.recorder import Recorder
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.progress import progress_bar, show_update
from ros_ppo.sim import Simulator
from ros_ppo.wire.messages import Segment

_Batches = Generator[list[Segment], None, None]


def seed_of(learner: Learner) -> int:
    """Return a seed that depends on the step, so that a resumed run does not repeat episodes."""
    return learner.settings.seed + (learner.progress.step << 20)


def train(learner: Learner, simulator: Simulator, *, overlap: bool = False) -> None:
    """With `overlap`, the simulator is stepped in a thread of its own while the learner learns."""
    if learner.saved_step is None:
        learner.start(simulator.spec)
    collector = _Collector(learner, simulator)
    batches = (_overlapping if overlap else _alternating)(learner, collector)
    bar = progress_bar(learner.settings.total_steps, "steps", learner.progress.step)
    with bar, logging_redirect_tqdm(), closing(batches):
        while not learner.finished:
            segments = next(batches)
            for segment in segments:
                learner.inspect(segment)
            learner.defines_success = simulator.defines_success
            show_update(bar, learner.update([("local", each) for each in segments]))


def _alternating(learner: Learner, collector: _Collector) -> _Batches:
    while True:
        yield collector.collect(learner.actor(), learner.progress.version)


def _overlapping(learner: Learner, collector: _Collector) -> _Batches:
    """Each batch after the first is exactly one update old, so a run is still repeatable."""
    with ThreadPoolExecutor(1) as thread:
        try:
            future = thread.submit(collector.collect, learner.actor(), learner.progress.version)
            while True:
                segments = future.result()
                future = thread.submit(collector.collect, learner.actor(), learner.progress.version)
                yield segments
        finally:
            collector.cancelled.set()


class _Collector:
    def __init__(self, learner: Learner, simulator: Simulator) -> None:
        rng = np.random.default_rng(seed_of(learner))
        self._recorder = Recorder(simulator.spec, simulator.streams, learner.settings, rng)
        self._simulator = simulator
        self._rollout, self._on_policy = learner.settings.rollout, learner.algorithm.on_policy
        self.cancelled = threading.Event()

    def collect(self, actor: Actor, version: int) -> list[Segment]:
        """Return the segments of one update."""
        recorder, simulator = self._recorder, self._simulator
        recorder.set_actor(actor, version, on_policy=self._on_policy)
        recorder.segments = []
        while not (self._enough(recorder.segments) or self.cancelled.is_set()):
            commands = recorder.act(simulator.observation, simulator.action_mask)
            recorder.observe(simulator.step(commands))
        return recorder.segments

    def _enough(self, segments: list[Segment]) -> bool:
        if not segments or not self._on_policy:
            return bool(segments)
        if self._rollout.episodes:
            return len(segments) >= self._rollout.episodes
        return sum(segment.steps for segment in segments) >= self._rollout.steps
