import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from floor import two_rooms

from ros_ppo import RosPpoError
from ros_ppo.acting.deployed import load_policy
from ros_ppo.cli.main import main
from ros_ppo.cli.processes import interrupt_on_signals
from ros_ppo.experience import Episode
from ros_ppo.learning import evaluation
from ros_ppo.learning.pretrain import layers_for, pretrain, training_arena
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.directory import read_rows, read_summary
from ros_ppo.runs.episode_log import MOST_CLIPS, EpisodeLog, FailureClips, Played
from ros_ppo.runs.evaluations import CHECK_SEED, SCORE_SEED, stored_evaluations
from ros_ppo.runs.export import export
from ros_ppo.runs.report import write_report
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.task import ArenaTask

QUICK = {"rollout.steps": 64, "episode.max_steps": 8, "evaluation.checks": 2, "total_steps": 256}
FLAGS = [f"-p{name}:={value}" for name, value in QUICK.items()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    assert main(["pretrain", "--run-dir", str(folder), "--episodes", "9", *FLAGS]) == 0
    return folder


def test_it_learns_to_reach_a_goal_that_it_has_the_bearing_to(tmp_path):
    blind = {"observations.image.enabled": False, "observations.bearing.topic": "goal_bearing"}
    brisk = {"action.high": [0.5, 2.0], "action.low": [0.0, -2.0], "arena.obstacles": 0}
    given = {**blind, **brisk, "total_steps": 40_000, "evaluation.checks": 1}
    summary = pretrain({**given, "run_dir": str(tmp_path)}, episodes=100)
    assert summary["eval_success_rate"] > 0.8


def test_the_best_is_the_one_that_did_best_greedily_and_is_the_default(run, tmp_path):
    checks = [row for row in read_rows(run / "metrics.jsonl") if "greedy_return" in row]
    assert [row["step"] for row in checks] == [128, 256]
    best = max(checks, key=lambda row: (row["greedy_success_rate"], row["greedy_return"]))
    assert export(run, tmp_path / "policy.onnx") == {"checkpoint": "best", "step": best["step"]}


def test_a_best_that_went_by_training_is_not_the_default(tmp_path):
    pretrain({**QUICK, "evaluation.checks": 0, "run_dir": str(tmp_path)}, episodes=0)
    assert "best" in Checkpoints(tmp_path).names() and Checkpoints(tmp_path).chosen()[0] == "latest"


def test_the_score_uses_other_episodes_than_training_and_the_checks():
    tasks = [evaluation.arena_for(load_settings(), 1, seed) for seed in (0, CHECK_SEED, SCORE_SEED)]
    assert len({tuple(task.arena.poses[0]) for task in tasks}) == 3


def test_the_episodes_scored_are_the_first_begun_however_many_copies_play(run):
    actor, settings = Checkpoints(run).load().actor(), load_settings(run / "params.yaml")
    alone, together = (
        [each.episode.total for each in evaluation.play(actor, task, 12)]
        for task in (evaluation.arena_for(settings, episodes, 0) for episodes in (1, 40))
    )
    assert alone == pytest.approx(together, abs=1e-4)


def test_each_evaluation_is_stored_and_reported_with_its_failures(run):
    assert read_summary(run)["eval_episodes"] == 9 and "eval_success_rate" in read_summary(run)
    assert main(["eval", str(run), "--episodes", "7", "-p", "arena.obstacles:=1"]) == 0
    assert [scores["eval_episodes"] for _, scores in stored_evaluations(run)][:2] == [9, 7]
    page = write_report([run]).read_text()
    assert "arena.obstacles:=1" in page and page.count("The last seconds before a ") == 6


def test_an_evaluation_that_is_interrupted_keeps_its_score(run, monkeypatch, capsys):
    def interrupted(actor, task, episodes, play=evaluation.play, **options):
        yield from play(actor, task, 3, **options)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(evaluation, "play", interrupted)
    assert main(["eval", str(run)]) == 130
    scores = stored_evaluations(run)[-1][1]
    assert (scores["eval_episodes"], scores["episodes_asked"]) == (3, 1000)
    assert "Greedy over 3 episodes" in capsys.readouterr().out


def test_an_exported_file_gets_the_score_of_its_run(run, tmp_path, capsys):
    export(run, tmp_path / "policy.onnx")
    for policy in (run, tmp_path / "policy.onnx"):
        assert main(["eval", str(policy), "--episodes", "9"]) == 0
    of_run, of_file = (line for line in capsys.readouterr().out.splitlines() if "Greedy" in line)
    assert of_run == of_file


def test_eval_does_not_import_code_that_a_policy_file_names(tmp_path, caplog):
    (code := tmp_path / "task.py").write_text("def judge(_): return 0.0")
    pretrain({**QUICK, "task.function": f"{code}:judge", "run_dir": str(tmp_path)}, episodes=0)
    export(tmp_path, model := str(tmp_path / "policy.onnx"))
    code.write_text("raise SystemExit")
    assert main(["eval", model, "--episodes", "1"]) == 0
    assert f"-p task.function:={code}:judge" in caplog.text


def test_a_run_with_a_critic_only_scan_is_scored_as_it_trained_and_deploys(tmp_path, capsys):
    scan = {"type": "scan", "topic": "scan", "critic_only": True, "scan_yaw": 1.0}
    given = {f"observations.scan.{name}": value for name, value in scan.items()}
    given |= {
        "observations.to_goal.topic": "goal_bearing",
        "observations.to_goal.critic_only": True,
    }
    given |= {"shaping.near_miss": 1.0, "shaping.off_course": 1.0, "run_dir": str(tmp_path)}
    pretrain({**QUICK, **given}, episodes=3)
    assert main(["eval", str(tmp_path), "--episodes", "3"]) == 0
    first, second = (line for line in capsys.readouterr().out.splitlines() if "Greedy" in line)
    assert first == second
    export(tmp_path, model := str(tmp_path / "policy.onnx"))
    _, deployed = load_policy(load_settings(tmp_path / "params.yaml", {"model": model}))
    assert not deployed.scan_observations and deployed.mounting("scan").yaw == 1.0


def test_a_run_with_a_relative_map_is_used_from_another_folder(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    two_rooms(project)
    monkeypatch.chdir(project)
    pretrain(
        {**QUICK, "map": "rooms.yaml", "episode.max_steps": 100, "run_dir": "../run"}, episodes=0
    )
    monkeypatch.chdir(tmp_path)
    export("run", "policy.onnx")
    assert [main(["eval", each, "--episodes", "1"]) for each in ("run", "policy.onnx")] == [0, 0]
    summary = pretrain({"run_dir": "run", "total_steps": 320}, episodes=1)
    assert summary["step"] == 320
    assert summary["eval_reachable_share"] == pytest.approx(0.97, abs=0.01)  # Not the closet.
    changes = [row["text"] for row in read_rows(tmp_path / "run/events.jsonl")]
    assert not [text for text in changes if text.startswith("map")]


def test_init_from_takes_gentle_steps_unless_told_otherwise(run):
    usual, gentle = (layers_for(given).settings().ppo for given in ({}, {"init_from": str(run)}))
    assert gentle.learning_rate < usual.learning_rate / 4 and gentle.target_kl < usual.target_kl
    told = layers_for({"init_from": str(run), "ppo.learning_rate": 0.5}).settings()
    assert told.ppo.learning_rate == 0.5


def test_what_the_arena_cannot_give_is_refused_before_a_run_exists(tmp_path):
    with pytest.raises(RosPpoError, match="observations.force: the arena has no wrench"):
        pretrain({"observations.force.topic": "wrench", "run_dir": str(tmp_path / "run")})
    assert not (tmp_path / "run").exists()


def test_ctrl_c_keeps_the_run_which_resumes_all_with_no_ros(tmp_path):
    blocked = "sys.modules.update(dict.fromkeys(['rclpy', 'cv_bridge', 'std_msgs']))"
    code = f"import sys; {blocked}; from ros_ppo.cli.main import main; sys.exit(main())"
    arguments = ["pretrain", "--run-dir", str(tmp_path), *FLAGS]
    with subprocess.Popen([sys.executable, "-c", code, *arguments, "--steps", "1e7"]) as process:
        while process.poll() is None and not read_rows(tmp_path / "metrics.jsonl"):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    stopped = json.loads((tmp_path / "summary.json").read_text())
    assert process.returncode == 130 and not stopped["finished"]
    steps = Checkpoints(tmp_path).load().record["step"] + 64
    assert main([*arguments, "--steps", str(steps), "--episodes", "1"]) == 0
    assert read_summary(tmp_path)["step"] == steps


@pytest.mark.parametrize(
    "given",
    [{"rollout.segment_steps": 10**6}, {"rollout.episodes": 4}],
    ids=["too large", "whole episodes"],
)
def test_copies_that_cannot_be_had_are_refused_before_a_run_exists(tmp_path, given):
    with pytest.raises(RosPpoError, match="pretrain.copies"):
        pretrain({**given, "pretrain.copies": 8192, "run_dir": str(tmp_path / "run")})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "changes",
    [{"team.robots": ["a", "b"]}, {"algorithm": "td7", "replay.capacity": 1000}],
    ids=["team", "td7"],
)
def test_a_team_and_td7_are_pretrained_resumed_and_scored(tmp_path, changes):
    pretrain({**QUICK, **changes, "total_steps": 128, "run_dir": str(tmp_path)}, episodes=0)
    assert pretrain({"total_steps": 256, "run_dir": str(tmp_path)}, episodes=0)["step"] == 256
    assert main(["eval", str(tmp_path), "--episodes", "17"]) == 0
    ((_, scores),) = stored_evaluations(tmp_path)
    assert (scores["checkpoint"], scores["eval_episodes"]) == ("best", 17)


def test_eval_refuses_what_it_would_ignore(run, tmp_path, capsys):
    export(run, model := str(tmp_path / "policy.onnx"))
    for arguments, named in [
        ([model, "--model", "other.onnx"], "not both"),
        (["missing.onnx"], "no run directory or ONNX file"),
        (["missing.onnx", "--live", "--domain-id", "7"], "ROS_DOMAIN_ID"),
    ]:
        assert main(["eval", *arguments]) == 1
        assert named in capsys.readouterr().err


def test_the_users_own_scores_in_a_run_are_no_evaluation(tmp_path):
    (tmp_path / "evaluations/mine").mkdir(parents=True)
    (tmp_path / "evaluations/mine/scores.json").write_text("[0.9]")
    assert stored_evaluations(tmp_path) == []


def test_a_large_cameras_clips_are_small():
    camera = {"observations.image.width": 400, "observations.image.height": 300}
    settings = load_settings(None, {**camera, "observations.image.frames": 2, **QUICK})
    task = evaluation.arena_for(settings, 1, 0)
    stands = SimpleNamespace(command=np.zeros((1, 2)), next_memory=None)
    (played,) = evaluation.play(SimpleNamespace(act=lambda *_: stands), task, 1, detailed=True)
    assert np.shape(played.frames) == (8, 75, 100, 3)


def test_the_policy_node_leaves_only_the_clips_that_are_shown(tmp_path):
    task, episode = ArenaTask(load_settings(None)), Episode(ending="timeout", length=1, terms={})
    log, clips = EpisodeLog(tmp_path), FailureClips(task.spec)
    for _ in range(MOST_CLIPS + 2):
        clips.record(task.observation["image"])
        log.write(Played(episode, clips.clip(episode)))
    assert [len(each.frames) for each in EpisodeLog(tmp_path).unread()] == [1] * MOST_CLIPS + [0, 0]


def test_under_nohup_a_closed_terminal_stops_nothing():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with interrupt_on_signals():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, usual)


def test_with_a_map_half_of_the_robots_train_in_generated_buildings(tmp_path):
    anywhere = {"arena.buildings": 1, "episode.max_steps": 200}
    mapped = load_settings(None, anywhere | {"map": two_rooms(tmp_path)})
    arena = training_arena(mapped, 3, seed=0)
    parts = ArenaTask(mapped, 2), ArenaTask(load_settings(None, anywhere), 1, part=1)
    commands, endings = np.array([[0.2, 0.0], [0.2, 0.1], [0.2, -0.1]]), []
    for _ in range(200):
        outcome, own = (
            arena.step(commands),
            [parts[0].step(commands[:2]), parts[1].step(commands[2:])],
        )
        assert outcome.endings == own[0].endings + own[1].endings
        assert np.array_equal(outcome.reward_terms, np.vstack([each.reward_terms for each in own]))
        for whole, each in ((outcome, own), (arena, parts)):
            images = np.concatenate([part.observation["image"] for part in each])
            assert np.array_equal(whole.observation["image"], images)
        endings += filter(None, outcome.endings)
    assert len(endings) >= 3
