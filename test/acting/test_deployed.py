import json

import numpy as np
import onnx
import pytest
from policies import linear_policy

from ros_ppo.acting import Actor
from ros_ppo.acting.deployed import DeployedPolicy, load_policy
from ros_ppo.deployment import deployed_nodes
from ros_ppo.errors import RosPpoError
from ros_ppo.resources import shipped
from ros_ppo.runs.segment_files import read_segments, write_segments
from ros_ppo.settings import load_settings
from ros_ppo.settings.layers import Layers
from ros_ppo.settings.meaning import described
from ros_ppo.spec import ObservationSpec, Spec

LIDAR = {
    "observations.image.enabled": False,
    "observations.goal_distance.enabled": False,
    "observations.scan.type": "scan",
    "observations.scan.topic": "scan",
    "observations.scan.beams": 2,
}
SPEC = Spec(
    observations={"scan": ObservationSpec(shape=(2,))}, action=load_settings().action.spec()
)
ECHO = "(float[N,2] scan) => (float[N,2] action) {action = Identity(scan)}"


@pytest.fixture
def load(tmp_path):
    def load(graph, changes=None, metadata=None):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> policy {graph}')
        onnx.helper.set_model_props(model, metadata or {})
        onnx.save(model, tmp_path / "policy.onnx")
        given = {**LIDAR, **(changes or {}), "model": str(tmp_path / "policy.onnx")}
        return load_policy(load_settings(overrides=given))

    return load


@pytest.fixture
def deploy(load):
    def deploy(trained, changes=None, first_release=False):
        settings = load_settings(overrides={**LIDAR, **trained})
        stored, spec = settings.flat(), described(SPEC, settings).model_dump_json()
        if first_release:
            later = ("sectors_by", "unknown", "field_of_view")
            stored = {name: value for name, value in stored.items() if not name.endswith(later)}
            spec = SPEC.model_dump_json(exclude={"meaning"})
        metadata = {"format": "1", "spec": spec, "settings": json.dumps(stored)}
        graph = """(float[N,2] scan) => (float[N,2] action, float[N,4] distribution)
            {action = Identity(scan) distribution = Concat<axis=1>(scan, scan)}"""
        return load(graph, changes, {f"ros_ppo.{key}": each for key, each in metadata.items()})

    return deploy


@pytest.mark.parametrize("first_release", [False, True])
def test_deployment_follows_the_policy_but_keeps_the_robots_wiring(deploy, first_release):
    trained = {"observations.scan.max_range": 3.5, "control.rate_hz": 8}
    robot = {"observations.scan.max_range": 12, "observations.scan.beams": 36}
    robot |= {"observations.scan.topic": "lidar", "observations.scan.scan_yaw": 1.5}
    _, settings = deploy(trained, robot, first_release)
    scan = settings.enabled_observations["scan"]
    assert (scan.max_range, scan.beams, settings.control.rate_hz) == (3.5, 2, 8)
    assert (scan.topic, scan.scan_yaw) == ("lidar", 1.5)
    assert (scan.sectors_by, scan.unknown) == (("angle", "near"), ("index", "far"))[first_release]


@pytest.mark.parametrize(
    "trained, robot, problem",
    [
        ({}, {"observations.scan.type": "odometry"}, "scan.type is odometry, but it was trained"),
        ({}, {"observations.scan.beams": 8}, "scan.beams is 8, but it was trained with 2"),
        ({}, {"observations.image.enabled": True}, "the observations are image, scan, not scan"),
        ({}, {"action.type": "array"}, "action.type is joints"),
        ({"control.rate_hz": 2}, {}, "rate_hz is 10.0, but it was trained with 2.0"),
        ({"control.rate_hz": 20}, {"control.mode": "lockstep"}, "rate_hz"),
    ],
)
def test_what_cannot_be_followed_is_refused(deploy, trained, robot, problem):
    with pytest.raises(RosPpoError, match=problem):
        deploy(trained, robot)


def test_a_recording_fits_only_the_view_that_it_was_made_with(tmp_path):
    def spec(**leaves):
        changes = {f"observations.scan.{leaf}": value for leaf, value in leaves.items()}
        return described(SPEC, load_settings(overrides={**LIDAR, **changes}))

    write_segments(tmp_path / "new.zip", spec(max_range=3.5), [])
    with pytest.raises(RosPpoError, match="max_range is 3.5, not 5.0"):
        read_segments(tmp_path / "new.zip", spec())
    write_segments(tmp_path / "early.zip", SPEC, [])
    with pytest.raises(RosPpoError, match="sectors_by is index, not angle"):
        read_segments(tmp_path / "early.zip", spec())
    assert read_segments(tmp_path / "early.zip", spec(sectors_by="index", unknown="far")) == []


@pytest.mark.parametrize(
    "observation, problem",
    [
        ({"lidar": np.ones((1, 2))}, "the input scan is missing: the observation has lidar"),
        ({"scan": np.ones(2)}, r"the input scan has the shape \[2\], not \[batch, 2\]"),
        ({"scan": np.ones((0, 2))}, "the input scan has the shape"),
        ({"scan": [["a", "b"]]}, "the input scan is <U1, not float32"),
        ({"scan": [[1, np.nan]]}, "the input scan has NaN"),
        (np.ones((1, 2)), "must be a dict of scan"),
    ],
)
def test_act_names_a_wrong_input(deploy, observation, problem):
    actor = Actor.load(deploy({})[1].model)
    assert actor.act({"scan": [[0.125, 0.5]]}).command.tolist() == [[0.125, 0.5]]
    with pytest.raises(RosPpoError, match=problem):
        actor.act(observation)


@pytest.mark.parametrize("graph", [ECHO, ECHO.replace("N", "1"), ECHO.replace("action", "out")])
def test_a_foreign_policy_commands_in_the_robots_units_within_its_bounds(load, graph):
    actor, _ = load(graph)
    commands = actor.act({"scan": np.float32([[0.125, -0.5], [9, -9]])}).command
    assert commands.tolist() == [[0.125, -0.5], [0.2, -1]]


def test_a_foreign_policy_may_remember_or_choose(load):
    actor, _ = load(
        """(float[N,2] scan, float[N,2] memory) => (float[N,2] next_memory, float[N,2] action)
        {action = Add(scan, memory) next_memory = Identity(action)}"""
    )
    seen = {"scan": np.float32([[0, 0.25]])}
    assert actor.act(seen, actor.act(seen).next_memory).command.tolist() == [[0, 0.5]]
    chooser = "(float[N,2] scan) => (int64[N,1] action) {action = ArgMax<axis=1>(scan)}"
    actor, _ = load(chooser, {"action.choices": [0.2, 0.0, 0.0, -1.0]})
    assert actor.act(seen).command.tolist() == [[0, -1]]


@pytest.mark.parametrize(
    "graph, changes, problem",
    [
        (ECHO.replace("scan", "obs"), {}, "inputs are obs, but the observations are scan"),
        (ECHO, {"observations.scan.beams": 9}, r"observations.scan gives float32 \[batch, 9\]"),
        (ECHO.replace("N", "4"), {}, "the model's input scan"),
        (ECHO, {"action.low": [0, 0, 0], "action.high": [1, 1, 1]}, r"action is .* \[batch, 3\]"),
        (
            ECHO.replace("N,2", "N,32,32,3"),
            {"observations.scan.type": "image"},
            r"gives uint8 \[batch, 32, 32, 3\]",
        ),
        (
            "(float[N,2] scan) => (float[N,2] a, float[N,2] b) {a = Neg(scan) b = Abs(scan)}",
            {},
            "outputs are a, b: name one of them `action`",
        ),
    ],
)
def test_a_foreign_policy_that_does_not_fit_is_named(load, graph, changes, problem):
    with pytest.raises(RosPpoError, match=problem):
        load(graph, changes)


def test_a_size_that_only_a_message_shows_is_checked_before_the_first_command(load):
    policy = DeployedPolicy(*load(ECHO, {"observations.scan.type": "field"}))
    sensed = Spec(observations={"scan": ObservationSpec(shape=(3,))}, action=SPEC.action)
    with pytest.raises(RosPpoError, match=r"scan.shape is \(3,\), not \(2,\)"):
        policy.missing(sensed)


@pytest.mark.parametrize(
    ("body", "takes", "poses"),
    [({"robot.radius": 0.5}, "goal_bearing", False), ({}, "route", True)],
)
def test_the_policy_decides_which_kind_of_route_every_node_has(tmp_path, body, takes, poses):
    model = str(linear_policy(tmp_path / "policy.onnx", takes, [[0, 1]], [0, 0]))
    nodes = deployed_nodes(Layers.of([shipped("config/navigate.yaml")], body | {"model": model}))
    assert [each.settings.follows_poses for each in nodes] == [poses] * 3
