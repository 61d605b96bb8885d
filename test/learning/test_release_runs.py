"""Runs that version 1 of the checkpoint's format made, with a camera, after two updates.

`expected.npz` has what that version did next: its commands for two steps, and PPO's weights after
an update on `next.zip`.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ros_ppo.acting import Actor
from ros_ppo.learning.learner import Learner
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.export import export
from ros_ppo.runs.segment_files import read_segments
from ros_ppo.settings import load_settings

RUNS = Path(__file__).parent / "release_runs"


def assert_acts_as_it_did(run, expected):
    export(run, run / "policy.onnx", "latest")
    actor = Actor.load(run / "policy.onnx")
    first = actor.act(expected)
    commands = [first.command, actor.act(expected, first.next_memory).command]
    np.testing.assert_allclose(commands, expected["commands"], atol=1e-6)


@pytest.mark.parametrize("name", ["ppo", "gru", "lstm", "td7"])
def test_it_exports_and_learns_on_as_it_did(tmp_path, name):
    run = shutil.copytree(RUNS / name, tmp_path / name)
    expected, saved = dict(np.load(run / "expected.npz")), Checkpoints(run).load()
    assert_acts_as_it_did(run, expected)

    learner = Learner(load_settings(run / "params.yaml", {"run_dir": str(run)}))
    learner.start(learner.progress.spec)
    learner.save()
    assert_acts_as_it_did(run, expected)
    for number, optimizer in enumerate(learner.algorithm.optimizers):
        states = [optimizer.state[each] for each in optimizer.param_groups[0]["params"]]
        assert {each["step"].item() for each in states} == {
            saved.state[f"optimizer/{number}/0/step"].item()
        }
        for moment in ("exp_avg", "exp_avg_sq"):
            found = np.concatenate([each[moment].flatten() for each in states])
            np.testing.assert_array_equal(found, saved.state[f"optimizer/{number}/0/{moment}"])

    metrics = learner.update(read_segments(run / "next.zip", learner.progress.spec))
    learner.finish()
    assert (metrics["step"], metrics.get("replay_size", 30)) == (30, 30)
    if name != "td7":  # It draws random numbers.
        for key, weights in learner.weights().tensors.items():
            np.testing.assert_allclose(weights, expected[key], atol=2e-5, err_msg=key)
