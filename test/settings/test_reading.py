"""Nothing in a parameter file is passed over, misread or allowed to hang the reader."""

import os
from unittest import mock

import pytest

from ros_ppo import RosPpoError
from ros_ppo.cli.main import main
from ros_ppo.nodes.arguments import NodeArguments
from ros_ppo.settings import load_settings
from ros_ppo.settings.files import parse_assignments, read_parameters
from ros_ppo.settings.layers import Layers
from ros_ppo.settings.parameters import from_parameters


def section(body, node="/**"):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return f"{node}:\n  ros__parameters:\n{lines}"


@pytest.fixture
def write(tmp_path):
    def write(text, name="robot.yaml"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


FIRST, SECOND = "guard:\n  start_disarmed: true\n", "guard:\n  command_timeout: 0.4\n"


@pytest.mark.parametrize(
    "text",
    [
        section(FIRST + "seed: 1\n" + SECOND),
        section(FIRST) + section(SECOND),
        section(FIRST) + "---\n" + section(SECOND) + "---\n",
        section(FIRST + "guard.command_timeout: 0.4\nguard.start_disarmed: true\nppo:\n"),
        section("guard:\n  <<: {start_disarmed: y, command_timeout: 9}\n  command_timeout: .4"),
    ],
)
def test_repeated_blocks_all_count(write, text):
    guard = load_settings(write(text)).guard
    assert (guard.start_disarmed, guard.command_timeout) == (True, 0.4)


BOMB = "a0: &a0 {a: 1, b: 1, c: 1, d: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{a: *a{n}, b: *a{n}, c: *a{n}, d: *a{n}}}\n" for n in range(20)
)
REFUSED = {
    "seed twice, on lines 3 and 4": section("seed: 1\nseed: 2"),
    "ppo.gamma twice": section("ppo.gamma: 0.5\nppo:\n  gamma: 0.6"),
    "ROS reads 0100 on line 3 as 64": section("seed: 0100"),
    "seed is '1:30'": section("seed: 1:30"),
    "seed is empty": section("seed: {}"),
    "observations is a group": section("observations: {}"),
    "use_sim_time is 2": section("use_sim_time: 2"),
    "tag !include": section("run_dir: !include other.yaml"),
    "nested more than 32": section("seed: " + "[" * 3000 + "]" * 3000),
    "more than 32 deep": "/**:\n  ros__parameters: &a\n    ppo: *a\n",
    "more than 100000 values": section(BOMB),
    "larger than 256 KiB": section("# padding\n" * 30_000),
    "only flat ones": section("goal.points: [[0, 1], [1, 0]]"),
    "a mapping for a name": section("{a: 1}: 2"),
    "must be indented": section("seed: 1") + "  total_steps: 5\n",
    r"write /\*\*/guard": section("guard.start_disarmed: true", "/gaurd"),
    "no node has that name": section("seed: 1", "ros_ppo"),
    "the guard node does not see it": section(FIRST, "/collector"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_meant_is_refused_in_one_line(write, words):
    with pytest.raises(RosPpoError, match=words) as refusal:
        Layers.of([write(REFUSED[words])]).resolve("/guard")
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("text", ["2026-13-45", "1.10", "1e3", "007", "2026_01", "1:30", "no"])
def test_text_stays_as_typed(write, text):
    assert load_settings(write(section(f"run_dir: {text}"))).run_dir == text
    assert from_parameters(parse_assignments([f"run_dir:={text}"])).run_dir == text


def test_an_argument_is_not_cut_at_a_comment():
    with pytest.raises(RosPpoError, match="in quotes"):
        parse_assignments(["run_dir:=trial #2"])


@pytest.mark.parametrize(("text", "meant"), [("1", True), ("y", True), ("Off", False)])
def test_use_sim_time_is_read_as_ros_reads_it(write, text, meant):
    assert (
        Layers.of([write(section(f"use_sim_time: {text}"))]).resolve("/guard").use_sim_time is meant
    )


def test_numbers_are_those_that_ros_reads(write):
    rclpy = pytest.importorskip("rclpy")
    from ros_ppo.isolation import release_domain, simulation_environment

    numbers = ["007", "08", "0x10", "+5", "-.5", "5.", "1e3", "1E-3", "010.5", "0b1", "0o7", "1:30"]
    path = write(section("".join(f"k{n}: {text}\n" for n, text in enumerate(numbers))))
    context, environment = rclpy.Context(), simulation_environment()
    with mock.patch.dict(os.environ, environment, clear=True):
        context.init(["test", "--ros-args", "--params-file", path])
        node = rclpy.create_node(
            "learner", context=context, automatically_declare_parameters_from_overrides=True
        )
    ours = read_parameters(path)
    theirs = {name: node.get_parameter(name).value for name in ours}
    node.destroy_node(), context.shutdown(), release_domain(environment)
    assert ours == theirs and len(ours) == len(numbers)


def test_other_packages_may_share_the_file(write):
    others = section("max_particles: 2000", "amcl") + section("device: /dev/video0", "camera")
    assert read_parameters(write(others + section("seed: 1")), "/guard") == {"seed": 1}


def test_a_section_that_misses_its_node_by_the_namespace_is_not_passed_over(write, caplog):
    with pytest.raises(RosPpoError, match="does not reach the node /lab/guard"):
        read_parameters(write(section(FIRST, "guard")), "/lab/guard")
    read_parameters(write(section(FIRST, "/robot_1/guard")), "/robot1/guard")
    assert "/robot1/guard takes nothing from /robot_1/guard" in caplog.text


def test_a_process_without_nodes_takes_the_sections_of_those_that_it_stands_for(write):
    text = section("arena.size: 4", "/arena") + section("seed: 2", "/learner")
    loaded = load_settings(write(text + section("arena.size: 5\nseed: 1")))
    assert (loaded.arena.size, loaded.seed) == (4, 2)


def test_every_params_file_counts(write, capsys):
    files = ["--params-file", write(section("sead: 1")), "--params-file", write("", "b.yaml")]
    for command in (["gym", "CartPole-v1"], ["train"], ["demo"], ["deploy"]):
        assert main([*command, *files]) == 1
        assert "unknown parameter sead" in capsys.readouterr().err


def test_a_bare_node_reads_its_parameters_as_a_command_does(write):
    path = write(section("seed: 2", "/lab/left") + section(FIRST + SECOND + "seed: 1"))
    remaps = ["-r", "__ns:=/lab", "-r", "guard:__node:=left"]
    given = ["-p", "left:action.low:=[0, -1.5]", "--params-file", path]
    arguments = NodeArguments.parse(["--ros-args", *given, *remaps])
    assert arguments.for_ros == ["--ros-args", *remaps]
    settings = Layers.settings(*arguments.layers("guard"))
    assert (settings.seed, settings.action.low) == (2, (0, -1.5))
    assert settings.guard.start_disarmed


@pytest.mark.parametrize("words", [["--params-file", "robot.yaml"], ["seed:=1"], ["--steps", "5"]])
def test_a_bare_node_refuses_what_ros_would_pass_over(words):
    with pytest.raises(RosPpoError, match="--ros-args"):
        NodeArguments.parse(words)


@pytest.mark.parametrize(
    "assignment",
    [
        "rollout.steps:=1e9",
        "policy.hidden_sizes:=[1000000,1000000]",
        "observations.image.width:=1e5",
        "observations.goal_distance.frames:=1e9",
        "threads:=1e6",
        "seed:=1e30",
    ],
)
def test_absurd_sizes_are_refused_by_name(assignment):
    with pytest.raises(RosPpoError, match=assignment.partition(":=")[0].rpartition(".")[2]):
        from_parameters(parse_assignments([assignment]))
