"""The order of the layers, what a run stores, and printing where each setting came from."""

import shutil
from pathlib import Path

import pytest
import yaml

from ros_ppo import RosPpoError
from ros_ppo.cli.main import main
from ros_ppo.deployment import SIMULATOR_PRESETS, demo_layers, in_simulator, simulated_nodes
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.settings.files import parameter_file_text
from ros_ppo.settings.layers import Layers, Rank
from ros_ppo.settings.stored import stored_settings

RELEASE_FILE = Path(__file__).with_name("release_params.yaml")
ROBOT_FILES = [p for p in sorted(shipped("config").glob("*.yaml")) if "ros__" in p.read_text()]
PATHS = {
    "map": "maps/a.yaml",
    "demonstrations.path": "a.zip",
    "gazebo.world": "a.sdf",
    "task.function": "a.py:judge",
    "algorithm": "a.py:Mine",
    "observations.image.encoder": "a.py:Net",
}


def test_the_higher_rank_wins_whenever_it_was_added():
    layers = Layers()
    for rank in reversed(Rank):
        layers = layers.add(rank, rank.name, {"seed": int(rank), "threads": int(rank)})
    settings, _, origins = layers.add(Rank.COMMAND, "later", {"threads": 99}).resolve()
    assert (settings.seed, settings.threads) == (Rank.COMMAND, 99)
    assert origins == {"seed": "COMMAND", "threads": "later"}


@pytest.mark.parametrize("path", sorted(shipped("config/presets").iterdir()), ids=lambda p: p.name)
def test_each_preset_is_a_valid_parameter_file(path):
    assert Layers.of([path]).resolve().origins


@pytest.mark.parametrize(
    "command",
    [["pretrain"], ["demo"], ["train"], ["deploy"], ["doctor"], ["gym", "CartPole-v1"]],
    ids=lambda command: command[0],
)
def test_a_command_prints_its_settings_and_runs_nothing(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text("/**: {ros__parameters: {seed: 3, threads: 2}}")
    assert main([*command, "--params-file", "mine.yaml", "-pseed:=4", "--print-settings"]) == 0
    text = capsys.readouterr().out
    assert "seed: 4  # argument" in text and "threads: 2  # mine.yaml" in text
    assert 'device: "auto"  # default' in text
    assert ("# config/presets/pretrain.yaml" in text) == (command == ["pretrain"])
    assert [each.name for each in tmp_path.iterdir()] == ["mine.yaml"]
    Path("printed.yaml").write_text(text)
    assert load_settings("printed.yaml").seed == 4


def test_a_newer_format_is_refused_by_name(tmp_path):
    text = parameter_file_text(load_settings()).replace("stored.format: 1", "stored.format: 9")
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(RosPpoError, match="format 9: upgrade"):
        load_settings(tmp_path / "params.yaml")


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("maps/a.yaml", "a.zip", "a.sdf", "a.py", "runs/a/params.yaml"):
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.mark.parametrize("moved", [False, True])
def test_a_runs_relative_paths_are_found_from_any_folder(project, tmp_path, monkeypatch, moved):
    file = (project / "runs/a" if moved else tmp_path) / "params.yaml"
    file.write_text(parameter_file_text(load_settings(None, PATHS)))
    assert PATHS.items() <= load_settings(file).flat().items()
    monkeypatch.chdir(tmp_path)
    if moved:
        project = shutil.move(project, tmp_path / "moved")
        file = project / "runs/a/params.yaml"
    found = load_settings(file).flat()
    assert {name: found[name] for name in PATHS} == {k: f"{project}/{v}" for k, v in PATHS.items()}


def test_a_released_runs_map_is_found_in_a_folder_above_it(project, tmp_path, monkeypatch):
    released = yaml.safe_load(RELEASE_FILE.read_bytes())["/**"]["ros__parameters"]
    monkeypatch.chdir(tmp_path)
    settings = stored_settings(released | {"map": "maps/a.yaml"}, "project/runs/a")
    assert settings.map == str(project / "maps/a.yaml")


@pytest.mark.parametrize("simulator", SIMULATOR_PRESETS)
def test_a_real_time_robot_keeps_its_guard_in_a_simulator(simulator):
    layers = in_simulator(Layers.of([shipped("config/navigate.yaml")]), simulator, unattended=True)
    nodes = simulated_nodes(layers, simulator, "policy")
    assert [each.executable for each in nodes] == [simulator, "policy", "guard"]
    assert all(each.use_sim_time and each.settings.guard.stop_gap for each in nodes)


def test_training_in_a_simulator_stores_the_robots_safeguards():
    guard = demo_layers(Layers.of([shipped("config/turtlebot3.yaml")]), "arena").settings().guard
    assert guard.start_disarmed and guard.heartbeat_timeout and guard.geofence


@pytest.mark.parametrize("with_preset", [False, True])
@pytest.mark.parametrize("path", ROBOT_FILES, ids=lambda path: path.name)
def test_no_shipped_file_waits_for_an_operator_in_the_arena(path, with_preset):
    layers = Layers.of([path]).preset("demo") if with_preset else Layers.of([path])
    settings = in_simulator(layers, "arena", unattended=True).settings("/collector")
    assert not (settings.guard.start_disarmed or settings.guard.heartbeat_timeout)
    assert not (settings.goal.enabled and settings.goal.requested)
    cameras = {
        each.topic for each in settings.enabled_observations.values() if each.type == "image"
    }
    assert cameras <= {"camera/image_raw"}
