import copy
import errno
import os

import numpy as np
import pytest
import torch
from rollouts import CAMERA, VECTOR, exported, record, small_settings, train_once
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from ros_ppo.errors import RosPpoError
from ros_ppo.learning.learner import Learner
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.directory import read_rows
from ros_ppo.runs.segment_files import write_segments
from ros_ppo.settings import load_settings


@pytest.fixture
def start(tmp_path):
    """Start a learner, after ending the one before as a crash would: with nothing more saved."""
    learners = []

    def start(changes=None, spec=VECTOR, updates=0):
        if learners:
            learners[-1].directory.close()
        learners.append(Learner(small_settings({"run_dir": str(tmp_path), **(changes or {})})))
        learners[-1].start(spec)
        for seed in range(updates):
            train_once(learners[-1], seed)
        return learners[-1]

    yield start
    learners[-1].directory.close()


def assert_same(state, other):
    torch.testing.assert_close(state, other, atol=0, rtol=0)


@pytest.mark.parametrize("algorithm", ["ppo", "td7"])
def test_resumes_with_everything(start, tmp_path, algorithm):
    first = start({"algorithm": algorithm}, updates=2)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 3')
    second = start({"algorithm": algorithm})
    assert any(key.startswith("optimizer/") for key in first.algorithm.state())
    assert_same(second.algorithm.state(), first.algorithm.state())
    assert_same(second.weights().tensors, first.weights().tensors)
    assert (second.progress.run, second.weights().version) == (first.progress.run, 2)
    metrics = train_once(second)
    assert metrics.get("replay_size") == (30 if algorithm == "td7" else None)
    rows = read_rows(tmp_path / "metrics.jsonl")
    assert [(row["step"], row["policy_version"]) for row in rows] == [(10, 1), (20, 2), (30, 3)]
    assert rows[1]["wall_time"] < rows[2]["wall_time"]


def test_td7_deploys_its_actor_with_the_embedding_that_it_was_trained_on(start):
    learner = start({"algorithm": "td7", "td7.target_period": 20})
    td7, actor = learner.algorithm, learner.algorithm.model.actor
    trained_on = copy.deepcopy(actor.embedding.state_dict())
    assert train_once(learner)["gradient_steps"] == 20
    assert not torch.equal(actor.embedding.state[0].weight, trained_on["state.0.weight"])
    assert_same(td7.deployed.embedding.state_dict(), trained_on)
    assert_same(td7.deployed.head.state_dict(), actor.head.state_dict())


def test_a_restart_does_not_let_a_worse_policy_displace_the_deployed_one(start):
    assessing = {"algorithm": "td7", "td7.checkpoint_after": 0, "td7.checkpoint_episodes": 1}
    first = start(assessing)
    train_once(first, endings={(8, 0): "success"})
    first.algorithm.model.checkpoint_record[0] = 1e6
    first.save()
    second = start(assessing)
    assert train_once(second, 1, endings={(8, 0): "success"})["gradient_steps"]
    assert_same(second.algorithm.deployed.state_dict(), first.algorithm.deployed.state_dict())


@pytest.mark.parametrize("damage", [lambda data: data[:-50], lambda data: data[:-50] + b"x" * 50])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(start, tmp_path, caplog, damage):
    learner = start(updates=1)
    good = learner.algorithm.state()
    train_once(learner)
    newest = tmp_path / "checkpoints/update-00000002.safetensors"
    newest.write_bytes(damage(newest.read_bytes()))
    learner = start()
    assert "is damaged" in caplog.text
    assert_same(learner.algorithm.state(), good)
    assert train_once(learner)["step"] == 30
    for path in tmp_path.glob("checkpoints/*.safetensors"):
        path.write_bytes(b"")
    with pytest.raises(RosPpoError, match="no other"):
        start()


def test_a_full_disk_keeps_the_last_checkpoint(start, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    learner = start(updates=1)
    files = sorted(tmp_path.glob("checkpoints/*"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RosPpoError, match="No space left"):
        train_once(learner)
    assert sorted(tmp_path.glob("checkpoints/*")) == files
    assert Checkpoints(tmp_path).load().record["step"] == 10


def test_two_learners_cannot_share_a_directory(start):
    with pytest.raises(RosPpoError, match="another learner"):
        Learner(start().settings)


def test_init_from_takes_only_the_weights(start, tmp_path):
    parent = start(updates=1)
    child = start({"run_dir": str(tmp_path / "child"), "init_from": str(tmp_path), "seed": 5})
    assert_same(child.weights().tensors, parent.weights().tensors)
    assert child.progress.step == 0 and child.progress.run != parent.progress.run
    assert not child.algorithm.optimizers[0].state


def test_a_run_refuses_another_robot_or_network(start):
    start()
    with pytest.raises(RosPpoError, match="observations.state is missing"):
        start(spec=CAMERA)
    with pytest.raises(RosPpoError, match="cannot take"):
        start({"policy.hidden_sizes": [9]})


def test_a_non_finite_update_is_reported_and_not_published(start, tmp_path):
    learner = start()
    before = learner.weights().tensors
    (segment,) = record(VECTOR, learner.settings, exported(learner.algorithm.explorer, VECTOR))
    segment.rollout.columns["reward"][0] = np.inf
    with np.errstate(invalid="ignore"):
        assert learner.update([("robot", segment)])["non_finite_updates"] == 1
    assert_same(learner.weights().tensors, before)
    assert "thrown away" in read_rows(tmp_path / "events.jsonl")[0]["text"]


def test_what_a_run_records(start, tmp_path):
    learner = start({"ppo.schedule": "constant"}, spec=CAMERA)
    learner.tune({"ppo.learning_rate": 0.25})
    metrics = train_once(learner, endings={(3, 0): "success", (8, 0): "collision"}, takeovers=[1])
    learner.finish()
    assert (metrics["success_rate"], metrics["takeover_rate"]) == (0.5, 0.1)
    assert EventAccumulator(str(tmp_path)).Reload().Scalars("learning_rate")[0].value == 0.25
    assert "ppo.learning_rate changed" in read_rows(tmp_path / "events.jsonl")[0]["text"]
    repeated = load_settings(tmp_path / "params.yaml")
    assert repeated == small_settings({"ppo.schedule": "constant"})
    assert {path.name for path in tmp_path.glob("clips/*")} == {"early.gif", "late.gif"}


def test_the_best_checkpoint_is_kept_beside_the_latest(start, tmp_path):
    learner = start({"rollout.segment_steps": 20})
    every_step = {(step, 0): "done" for step in range(20)}
    returns = []
    while len(returns) < 3 or returns[-1] == max(returns):
        returns.append(train_once(learner, len(returns), endings=every_step)["episode_return"])
    assert Checkpoints(tmp_path).load("best").record["version"] == 1 + np.argmax(returns)
    assert Checkpoints(tmp_path).load().record["version"] == len(returns)


def test_a_kept_checkpoint_is_never_pruned(start, tmp_path):
    checkpoints, learner = Checkpoints(tmp_path), start(updates=1)
    name = checkpoints.keep().stem
    for _ in range(3):
        train_once(learner)
    assert checkpoints.load(name).record["step"] == 10
    with pytest.raises(RosPpoError, match=f"choose from latest, {name}"):
        checkpoints.load("saved-7")


@pytest.mark.parametrize(
    "changes", [{"algorithm": "td7"}, {"algorithm": "ppo"}, {"policy.memory": "gru"}]
)
def test_demonstrations_train_before_the_first_step(start, tmp_path, changes):
    plain = start({"run_dir": str(tmp_path / "plain")})
    shown = record(VECTOR, plain.settings, exported(plain.algorithm.explorer, VECTOR), segments=2)
    write_segments(tmp_path / "shown.zip", VECTOR, [("bag", each) for each in shown])
    untrained = start({**changes, "run_dir": str(tmp_path / "untrained")}).weights().tensors
    given = {"demonstrations.path": str(tmp_path / "shown.zip"), "demonstrations.gradient_steps": 4}
    learner = start({**changes, **given})
    assert any((a != untrained[key]).any() for key, a in learner.weights().tensors.items())
    assert train_once(learner).get("replay_size", 30) == 30


def test_the_replay_journal_is_bounded_and_holds_takeovers(start, tmp_path):
    start({"algorithm": "td7", "replay.capacity": 15}, updates=4)
    learner = start({"algorithm": "td7", "replay.capacity": 15})
    train_once(learner, takeovers=[9])
    assert len(list(tmp_path.glob("replay/*.zip"))) == 2
    sample = learner.algorithm.replay.sample(500)
    assert [0.5, -0.5] in sample.action.tolist()
