"""The collector's and the learner's loops in one process."""

from __future__ import annotations

import numpy as np
from tqdm.contrib.logging import logging_redirect_tqdm

from ros_ppo.acting.recorder import Recorder
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.progress import progress_bar, show_update
from ros_ppo.sim import Simulator
from ros_ppo.wire.messages import Segment


def seed_of(learner: Learner) -> int:
    """A resumed run must not live through its first episodes again."""
    return learner.settings.seed + (learner.progress.step << 20)


def train(learner: Learner, simulator: Simulator) -> None:
    """They take turns: collecting in a thread, a version behind, learns less from each step."""
    settings, rng = learner.settings, np.random.default_rng(seed_of(learner))
    learner.start(simulator.spec)
    recorder = Recorder(simulator.spec, simulator.streams, settings, rng)
    on_policy = learner.algorithm.on_policy

    def enough(segments: list[Segment]) -> bool:
        if not segments or not on_policy:
            return bool(segments)
        if settings.rollout.episodes:
            return len(segments) >= settings.rollout.episodes
        return sum(segment.steps for segment in segments) >= settings.rollout.steps

    bar = progress_bar(settings.total_steps, "steps", learner.progress.step)
    with bar, logging_redirect_tqdm():
        while not learner.finished:
            recorder.set_actor(learner.actor(), learner.progress.version, on_policy=on_policy)
            recorder.segments = []
            while not enough(recorder.segments):
                commands = recorder.act(simulator.observation, simulator.action_mask)
                recorder.observe(simulator.step(commands))
            for segment in recorder.segments:
                learner.inspect(segment)
            learner.defines_success = simulator.defines_success
            show_update(bar, learner.update([("local", each) for each in recorder.segments]))
