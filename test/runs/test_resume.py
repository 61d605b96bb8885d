"""A run carries on with its own settings and weights, and nothing of the user's is lost."""

import errno
import os
from unittest import mock

import pytest
from rollouts import VECTOR, small_settings, train_once

from ros_ppo import RosPpoError
from ros_ppo.cli.main import main
from ros_ppo.launching import jobs
from ros_ppo.learning.gym_loop import train_gym
from ros_ppo.learning.learner import Learner
from ros_ppo.runs.checkpoints import Checkpoint, Checkpoints
from ros_ppo.runs.directory import read_rows, read_summary
from ros_ppo.runs.files import output_path
from ros_ppo.runs.resume import with_run
from ros_ppo.runs.segment_files import write_segments
from ros_ppo.settings.layers import Layers, Rank
from ros_ppo.settings.parameters import with_changes

OWN = {"policy.activation": "relu", "ppo.gamma": 0.5, "ppo.learning_rate": 0.01}


def run_settings(given, preset=None):
    return with_run(Layers.of(arguments=given).add(Rank.PRESET, "preset", preset or {})).settings()


def started(settings, **options):
    learner = Learner(settings, **options)
    learner.start(VECTOR)
    return learner


@pytest.fixture
def run(tmp_path):
    """Two updates, of which the second is also the best, and then a rate tuned live."""
    learner = started(small_settings({**OWN, "run_dir": str(tmp_path / "run")}), use_sim_time=True)
    train_once(learner), train_once(learner, seed=1)
    learner.save(best=True)
    learner.tune({"ppo.learning_rate": 0.002})
    learner.finish()
    return tmp_path / "run"


def resume(run, given=None):
    learner = started(run_settings({"run_dir": str(run), **(given or {})}, {"ppo.gamma": 0.1}))
    learner.finish()
    return learner


def changes(run):
    return [row["text"] for row in read_rows(run / "events.jsonl") if row["kind"] == "change"]


def test_a_run_carries_on_with_its_own_settings_and_says_what_the_user_changed(run):
    for given in ({}, OWN, {"seed": 4}, OWN):
        settings = resume(run, given).settings
        assert (settings.policy.activation, settings.ppo.gamma) == ("relu", 0.5)
        assert settings.ppo.learning_rate == 0.002
    assert settings.seed == 4
    assert resume(run, {"ppo.learning_rate": 0.03}).settings.ppo.learning_rate == 0.03
    assert changes(run) == [
        "ppo.learning_rate changed from 0.01 to 0.002",
        "seed changed from 0 to 4",
        "ppo.learning_rate changed from 0.002 to 0.03",
    ]


def test_a_rate_tuned_under_the_first_release_is_kept(run):
    checkpoints = Checkpoints(run)
    checkpoint = checkpoints.load()
    del checkpoint.record["tuned_from"]
    checkpoints.save(checkpoint, 2)
    assert resume(run, OWN).settings.ppo.learning_rate == 0.002


@pytest.mark.parametrize("job", [jobs.demo, jobs.train])
def test_every_node_of_a_resumed_run_gets_its_settings(run, job):
    own = resume(run).settings
    for plan in job({"run_dir": str(run)}):
        assert plan.settings == with_changes(own, {"evaluation.arena": job is jobs.demo})


def test_a_bare_learner_resumes_with_the_settings_of_its_run(run, graph):
    from rcl_interfaces.srv import GetParameters

    written = (run / "params.yaml").stat().st_mtime_ns
    graph.start("learner", {"run_dir": run})
    request = GetParameters.Request(names=["ppo.learning_rate"])
    (rate,) = graph.call(GetParameters, "/learner/get_parameters", request).values
    graph.wait_until(lambda: (run / "params.yaml").stat().st_mtime_ns != written)
    assert rate.double_value == 0.002 and "use_sim_time: true" in (run / "params.yaml").read_text()


def test_an_edit_of_the_runs_own_file_counts_and_is_kept(run):
    path = run / "params.yaml"
    edited = path.read_text().replace("ppo.gamma: 0.5", "ppo.gamma: 0.7  # further ahead")
    path.write_text(edited)
    assert resume(run).settings.ppo.gamma == 0.7
    assert [each.read_text() for each in run.glob("params-*.yaml")] == [edited]


@pytest.mark.parametrize("place", ["run_dir", "init_from"])
@pytest.mark.parametrize(
    "change", [{"policy.activation": "tanh"}, {"algorithm": "td7"}, {"observations.image.width": 9}]
)
def test_a_change_that_the_weights_cannot_take_is_refused(run, place, change):
    with pytest.raises(RosPpoError, match=f"cannot take these settings: {next(iter(change))} is"):
        run_settings({place: str(run), **change})


def test_init_from_takes_the_networks_of_its_parent_and_not_its_training(run):
    settings = run_settings({"init_from": str(run)}, {"policy.hidden_sizes": [99], "seed": 7})
    assert (settings.policy.activation, settings.policy.hidden_sizes) == ("relu", (8,))
    assert settings.seed == 7 and settings.ppo.learning_rate not in (0.01, 0.002)
    assert settings.ppo.gamma == 0.5  # Its critic's values hold for no other.


def test_init_from_is_not_passed_over_where_there_is_a_run(run):
    with pytest.raises(RosPpoError, match="init_from cannot replace"):
        run_settings({"run_dir": str(run), "init_from": "elsewhere"})


def test_gym_resumes_with_its_own_settings_and_logs_no_success_where_there_is_none(tmp_path):
    given = {"run_dir": str(tmp_path), "rollout.steps": 64, "total_steps": 64, **OWN}
    train_gym("CartPole-v1", given, copies=2, evaluation_episodes=1)
    more = {"run_dir": str(tmp_path), "total_steps": 128}
    summary = train_gym("CartPole-v1", more, evaluation_episodes=1)
    assert changes(tmp_path) == ["total_steps changed from 64 to 128"]
    assert summary["step"] == 128 and not [key for key in summary if "success_rate" in key]


@pytest.mark.parametrize("loss", [lambda path: os.truncate(path, 100), os.unlink])
def test_with_its_newest_checkpoints_lost_a_run_carries_on_from_its_best(run, loss, caplog):
    best = run / "checkpoints" / "best.safetensors"
    before = best.read_bytes()
    for path in list(run.glob("checkpoints/update-*")):
        loss(path)
    tensors = resume(run).weights().tensors
    assert all((tensors[k] == v).all() for k, v in Checkpoint.read(best).weights.items())
    assert best.read_bytes() == before and "using best.safetensors" in caplog.text


def test_a_checkpoint_that_is_not_there_is_not_replaced_by_another(run):
    with pytest.raises(RosPpoError, match="has no checkpoint other/checkpoints/best"):
        Checkpoints(run).load("other/checkpoints/best.safetensors")
    (run / "checkpoints" / "best.safetensors").unlink()
    with pytest.raises(RosPpoError, match="has no checkpoint best"):
        Checkpoints(run).load("best")


def test_a_save_that_failed_is_not_reported(run, monkeypatch):
    learner = started(run_settings({"run_dir": str(run), "total_steps": 30}))
    with monkeypatch.context() as patch, pytest.raises(RosPpoError, match="No space"):
        patch.setattr(os, "fsync", mock.Mock(side_effect=OSError(errno.ENOSPC, "No space")))
        train_once(learner)
    learner.finish()
    assert (learner.saved_step, read_summary(run)["step"]) == (20, 20)
    assert not read_summary(run)["finished"]
    os.truncate(max(run.glob("checkpoints/update-*")), 100)
    with pytest.raises(RosPpoError, match="damaged"):
        Checkpoints(run).keep()


@pytest.mark.parametrize("stays_full", [False, True])
@pytest.mark.parametrize("writes", range(3))
def test_the_same_command_works_after_a_full_disk(tmp_path, monkeypatch, writes, stays_full):
    given = {"run_dir": str(tmp_path), "total_steps": 16, "rollout.steps": 16}
    full = OSError(errno.ENOSPC, "No space")
    results = [None] * writes + [full] + [full if stays_full else None] * 9
    with monkeypatch.context() as patch, pytest.raises(RosPpoError, match="No space"):
        patch.setattr(os, "fsync", mock.Mock(side_effect=results))
        train_gym("CartPole-v1", given | {"evaluation.checks": 0}, evaluation_episodes=1)
    assert train_gym("CartPole-v1", given, evaluation_episodes=1)["finished"]


def test_a_run_is_finished_though_its_last_metrics_were_not_written(run, monkeypatch):
    settings = run_settings({"run_dir": str(run), "total_steps": 30})
    learner = started(settings)
    monkeypatch.setattr(learner.directory, "add_metrics", mock.Mock(side_effect=RosPpoError))
    with pytest.raises(RosPpoError):
        train_once(learner)
    learner.directory.close()
    assert started(settings).finish()["finished"]


@pytest.mark.parametrize("name", ["params.yaml", "summary.json", "metrics.jsonl"])
def test_a_new_run_does_not_start_over_files_of_the_user(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(RosPpoError, match=f"would write over its {name}"):
        Learner(small_settings({"run_dir": str(tmp_path)}))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_other_files_in_a_run_are_left_alone(run):
    (run / "labels.jsonl").write_text("{}\n{}")
    resume(run)
    assert (run / "labels.jsonl").read_text() == "{}\n{}"


@pytest.mark.parametrize("command", ["export", "report"])
def test_an_output_replaces_only_an_earlier_one(run, tmp_path, command):
    assert [main([command, str(run), "--output", str(tmp_path / "out")]) for _ in "ab"] == [0, 0]
    (tmp_path / "notes").write_text("mine")
    for taken in (tmp_path / "notes", run / "checkpoints" / "best.safetensors"):
        before = taken.read_bytes()
        assert main([command, str(run), "--output", str(taken)]) == 1
        assert taken.read_bytes() == before


def test_a_recording_replaces_only_a_recording(tmp_path):
    recording, notes = tmp_path / "recording", tmp_path / "notes"
    write_segments(recording, VECTOR, [])
    notes.write_text("mine")
    assert output_path(recording, "recording")
    for path, kind in ((recording, "policy"), (notes, "recording"), (tmp_path, "recording")):
        with pytest.raises(RosPpoError, match="choose another name"):
            output_path(path, kind)
