"""The collector's and the learner's loops in one process."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tqdm.contrib.logging import logging_redirect_tqdm

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.recorder import Recorder
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.progress import progress_bar, show_update
from ros_ppo.sim import Simulator
from ros_ppo.wire.messages import Segment


def seed_of(learner: Learner) -> int:
    """A resumed run must not live through its first episodes again."""
    return learner.settings.seed + (learner.progress.step << 20)


def train(learner: Learner, simulator: Simulator, *, overlap: bool = False) -> None:
    """With `overlap`, a thread collects the next update's steps meanwhile, one version behind."""
    settings, rng = learner.settings, np.random.default_rng(seed_of(learner))
    learner.start(simulator.spec)
    recorder = Recorder(simulator.spec, simulator.streams, settings, rng)

    def enough(segments: list[Segment]) -> bool:
        if not segments or not learner.algorithm.on_policy:
            return bool(segments)
        if settings.rollout.episodes:
            return len(segments) >= settings.rollout.episodes
        return sum(segment.steps for segment in segments) >= settings.rollout.steps

    def collect(actor: Actor, version: int) -> list[Segment]:
        recorder.set_actor(actor, version, on_policy=learner.algorithm.on_policy)
        recorder.segments = []
        while not enough(recorder.segments):
            commands = recorder.act(simulator.observation, simulator.action_mask)
            recorder.observe(simulator.step(commands))
        return recorder.segments

    bar, coming = progress_bar(settings.total_steps, "steps", learner.progress.step), None
    with bar, logging_redirect_tqdm(), ThreadPoolExecutor(1) as worker:
        while not learner.finished:
            policy = learner.actor(), learner.progress.version
            segments = coming.result() if coming else collect(*policy)
            coming = worker.submit(collect, *policy) if overlap else None
            for segment in segments:
                learner.inspect(segment)
            learner.defines_success = simulator.defines_success
            show_update(bar, learner.update([("local", segment) for segment in segments]))
