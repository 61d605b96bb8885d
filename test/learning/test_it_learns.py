"""Short runs of the shipped settings. An untrained policy is far below each bar."""

from ros_ppo.cli.main import main
from ros_ppo.resources import shipped
from ros_ppo.runs.directory import read_summary


def success_after(folder, steps, *options):
    short = ["--steps", str(steps), "--episodes", "200", "-p", "evaluation.checks:=0"]
    assert main(["pretrain", "--run-dir", str(folder), *short, *options]) == 0
    return read_summary(folder)["eval_success_rate"]


def test_navigate_yaml_learns_to_cross_buildings(tmp_path):
    file = str(shipped("config/navigate.yaml"))
    assert success_after(tmp_path, 200_000, "--params-file", file) > 0.25


def test_navigate_yaml_learns_to_drive_another_body(tmp_path):
    files = [str(shipped(f"config/{name}.yaml")) for name in ("navigate", "bodies/mecanum")]
    options = "--params-file", files[0], "--params-file", files[1], "-p", "arena.obstacles:=0"
    assert success_after(tmp_path, 50_000, *options, "--episodes", "50") > 0.7


def test_crowd_yaml_learns_to_cross_a_square(tmp_path):
    options = "--params-file", str(shipped("config/crowd.yaml")), "-p", "arena.buildings:=0"
    assert success_after(tmp_path, 40_000, *options) > 0.5


def test_camera_pretraining_learns_to_pass_the_pillars(tmp_path):
    # Driving straight at the goal, with the true bearing, succeeds in half.
    assert success_after(tmp_path, 150_000) > 0.6
