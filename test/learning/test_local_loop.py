import threading

import numpy as np
import pytest

from ros_ppo import RosPpoError
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.local_loop import train
from ros_ppo.learning.pretrain import layers_for, pretrain
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.directory import read_rows
from ros_ppo.sim.arena.task import ArenaTask

QUICK = {"rollout.steps": 64, "episode.max_steps": 8, "evaluation.checks": 0, "total_steps": 192}


def metrics_of(folder, changes=None):
    pretrain({**QUICK, **(changes or {}), "run_dir": str(folder)}, episodes=0)
    return read_rows(folder / "metrics.jsonl")


@pytest.mark.parametrize(
    ("changes", "lags"),
    [({}, [0, 1, 1]), ({"pretrain.overlap": False}, [0] * 3), ({"rollout.max_lag": 0}, [0] * 3)],
)
def test_overlapping_is_one_update_behind(tmp_path, changes, lags):
    assert [row["policy_lag"] for row in metrics_of(tmp_path, changes)] == lags


def test_overlapping_is_repeatable(tmp_path):
    for name in "ab":
        metrics_of(tmp_path / name)
    first, second = (Checkpoints(tmp_path / name).load().weights for name in "ab")
    assert all(np.array_equal(first[key], second[key]) for key in first)


def test_an_error_in_the_collecting_thread_ends_the_run_and_keeps_it(tmp_path):
    task, threads = tmp_path / "task.py", threading.active_count()
    task.write_text("calls = iter([0.0] * 100)\ndef judge(_): return next(calls, float('nan'))")
    with pytest.raises(RosPpoError, match="gave the reward nan"):
        metrics_of(tmp_path / "run", {"task.function": f"{task}:judge"})
    assert Checkpoints(tmp_path / "run").load().record["step"] == 64
    assert threading.active_count() <= threads + 1  # tqdm may have started its monitor.


def test_the_actor_learns_its_hints_also_from_reused_rollouts(tmp_path):
    more = {"total_steps": 6144, "rollout.steps": 512, "ppo.reused_rollouts": 1}
    losses = [row["hint_loss"] for row in metrics_of(tmp_path, more)]
    assert losses[-1] < 0.6 * losses[0]


def test_an_actor_with_no_camera_has_no_hints(tmp_path):
    assert "hint_loss" not in metrics_of(tmp_path, {"observations.image.enabled": False})[-1]


def test_a_run_that_had_hints_is_fine_tuned_and_resumed_without_them(tmp_path):
    metrics_of(tmp_path / "sim")
    given = {**QUICK, "init_from": str(tmp_path / "sim"), "run_dir": str(tmp_path / "robot")}
    for steps in (64, 128):
        layers = layers_for({**given, "total_steps": steps}).fixed({"evaluation.arena": False})
        learner = Learner(layers.settings())
        train(learner, ArenaTask(learner.settings, 4))
        summary = learner.finish()
        assert summary["step"] == steps and "value_loss" in summary and "hint_loss" not in summary
