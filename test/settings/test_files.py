from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ros_ppo import RosPpoError
from ros_ppo.resources import shipped
from ros_ppo.settings import Settings, load_settings
from ros_ppo.settings.files import parameter_file_text, read_parameters
from ros_ppo.settings.reference import reference_page

FILE = """\
/**:
  ros__parameters:
    seed: 1  # für alle
    ppo:
      gamma: 0.5
    action.low: [0, -1.5]
"""
SECTIONS = """\
/robot_1/collector:
  ros__parameters: {seed: 3}
robot_2:
  collector:
    ros__parameters: {seed: 4}
/**/collector:
  ros__parameters: {seed: 2}
/**:
  ros__parameters: {seed: 1}
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "params.yaml"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_is_read_as_editors_save_it(write, encoding, newline):
    loaded = load_settings(write(FILE.replace("\n", newline), encoding))
    assert (loaded.seed, loaded.ppo.gamma, loaded.action.low) == (1, 0.5, (0.0, -1.5))


def test_overrides_win_over_the_file(write):
    loaded = load_settings(write(FILE), {"seed": 9})
    assert (loaded.seed, loaded.ppo.gamma) == (9, 0.5)


@pytest.mark.parametrize(
    ("node", "seed"),
    [
        ("/learner", 1),
        ("/a/b/guard", 1),
        ("/collector", 2),
        ("/robot_3/collector", 2),
        ("/robot_1/collector", 3),
        ("/robot_2/collector", 4),
    ],
)
def test_the_most_specific_section_wins(write, node, seed):
    assert read_parameters(write(SECTIONS), node) == {"seed": seed}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed: 1\n", "seed must be indented under"),
        ("/**:\n  ros_parameters:\n    seed: 1\n", "two underscores"),
        ("/**:\n\tros__parameters:\n", "line 2"),
    ],
)
def test_a_malformed_file_is_explained(write, text, words):
    with pytest.raises(RosPpoError, match=words):
        load_settings(write(text))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(RosPpoError, match="absent.yaml"):
        load_settings(tmp_path / "absent.yaml")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(text=st.text() | st.sampled_from(["1e3", "true", "a: b #c"]), rate=st.floats(1e-12, 1e20))
def test_written_settings_read_back_the_same(tmp_path_factory, text, rate):
    changes = {"run_dir": text, "ppo.learning_rate": rate, "gazebo.obstacles": []}
    original = load_settings(overrides=changes)
    path = tmp_path_factory.getbasetemp() / "written.yaml"
    path.write_bytes(parameter_file_text(original).encode())
    assert load_settings(path) == original


def test_default_yaml_states_the_defaults():
    assert load_settings(shipped("config/default.yaml")) == Settings()


@pytest.mark.parametrize("robot", ["turtlebot3", "turtlebot4"])
def test_files_for_real_robots_turn_the_safeguards_on(robot):
    loaded = load_settings(shipped(f"config/{robot}.yaml"))
    assert loaded.guard.start_disarmed
    assert loaded.guard.heartbeat_timeout > 0
    assert loaded.robot.max_acceleration
    to_the_front = loaded.robot.radius - loaded.arena.scanner.ahead
    assert to_the_front + loaded.guard.stop_gap > loaded.collision.distance > to_the_front
    assert loaded.guard.command_timeout > 2 * loaded.period


PARAMETER_FILES = [
    path for path in sorted(shipped("config").glob("*.yaml")) if "ros__" in path.read_text()
]


@pytest.mark.parametrize("path", PARAMETER_FILES, ids=lambda path: path.name)
def test_shipped_files_are_valid_in_any_namespace(path):
    load_settings(path)
    assert read_parameters(path, "/lab/robot_1/collector") == read_parameters(path, "/collector")


def test_the_reference_page_is_current():
    page = (Path(__file__).parents[2] / "docs" / "parameters.md").read_text()
    assert page == reference_page(), "run `make docs`"
    assert "| `ppo.gamma` |" in page
