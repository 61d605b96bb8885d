from pathlib import Path

import pytest
import yaml

from ros_ppo.errors import RosPpoError
from ros_ppo.settings import Settings, load_settings, stored
from ros_ppo.settings.parameters import REMOVED, RENAMED

# As version 0.1 wrote it for a run of the demo.
RELEASE_FILE = Path(__file__).with_name("release_params.yaml")
RELEASE = yaml.safe_load(RELEASE_FILE.read_bytes())["/**"]["ros__parameters"]


def test_a_released_run_keeps_every_value_that_it_stored():
    today = load_settings(RELEASE_FILE).flat()
    for name, value in RELEASE.items():
        if name != "use_sim_time" and name not in RENAMED | REMOVED:
            assert today[name] == value or (value, today[name]) == ("", []), name
    assert load_settings(RELEASE_FILE) == stored.stored_settings(RELEASE)


def test_a_stored_run_has_only_the_observations_that_it_stored():
    blind = {k: v for k, v in RELEASE.items() if not k.startswith("observations.image.")}
    assert list(stored.stored_settings(blind).enabled_observations) == ["goal_distance"]


def test_the_tables_fill_in_only_what_a_stored_run_lacks(monkeypatch):
    monkeypatch.setitem(stored.ADDED, "threads", lambda old: old["seed"] + 3)
    monkeypatch.setitem(stored.ADDED, "total_steps", 1)
    monkeypatch.setitem(stored.ADDED_TO_OBSERVATIONS, "frames", 2)
    lacking = ("threads", "observations.image.frames")
    old = {k: v for k, v in RELEASE.items() if k not in lacking}
    settings = stored.stored_settings(old)
    assert settings.threads == 3
    assert settings.total_steps == RELEASE["total_steps"]
    assert [each.frames for each in settings.enabled_observations.values()] == [1, 2]


NAVIGATED = {
    "arena.robot_radius": 0.18,
    "arena.max_acceleration": [2.0, 6.0],
    "guard.stop_gap": 0.1,
    "guard.stop_distance": 0.28,
    "collision.distance": 0.18,
}


@pytest.mark.parametrize(
    ("old", "radius", "gap", "collision"),
    [
        ({}, 0.12, 0.0, 0.15),
        ({"gazebo.robot_radius": 0.3}, 0.3, 0.0, 0.15),
        ({"guard.stop_distance": 0.35, "collision.distance": 0.25}, 0.12, 0.23, 0.25),
        (NAVIGATED, 0.18, 0.1, 0.0),
        (NAVIGATED | {"arena.robot_radius": 0.35}, 0.35, 0.1, 0.0),
        (NAVIGATED | {"robot.radius": 0.35}, 0.35, 0.1, 0.0),
        (NAVIGATED | {"guard.stop_distance": 0.0}, 0.18, 0.0, 0.18),
    ],
)
def test_a_stored_robot_keeps_its_body_and_no_distance_that_was_derived(
    old, radius, gap, collision
):
    settings = stored.stored_settings(RELEASE | old)
    found = settings.robot.radius, settings.guard.stop_gap, settings.collision.distance
    assert found == (radius, gap, collision)
    assert list(settings.robot.max_acceleration) == old.get("arena.max_acceleration", [])


@pytest.mark.parametrize(
    ("old", "new"), [*RENAMED.items(), ("guard.stop_distance", "guard.stop_gap")]
)
def test_a_typed_old_name_is_told_the_new_one(old, new):
    with pytest.raises(RosPpoError, match=f"{old} .*{new}"):
        load_settings(None, {old: 0.3})


@pytest.mark.parametrize("name", REMOVED)
def test_a_typed_removed_name_is_told_what_to_do(name):
    with pytest.raises(RosPpoError, match=f"{name} was removed: "):
        load_settings(None, {name: "x"})


def test_a_typed_file_is_not_taken_for_a_stored_one():
    assert stored.is_stored(stored.stored_form(Settings())) and stored.is_stored(RELEASE)
    assert not stored.is_stored(Settings().flat())
    assert not stored.is_stored({"seed": 1, "model": "policy.onnx"})
