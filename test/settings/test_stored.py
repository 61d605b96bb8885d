from pathlib import Path

import yaml

from ros_ppo.settings import Settings, load_settings, stored

# As version 0.1 wrote it for a run of the demo.
RELEASE_FILE = Path(__file__).with_name("release_params.yaml")
RELEASE = yaml.safe_load(RELEASE_FILE.read_bytes())["/**"]["ros__parameters"]


def test_a_released_run_keeps_every_value_that_it_stored():
    today = load_settings(RELEASE_FILE).flat()
    for name, value in RELEASE.items():
        if name != "use_sim_time" and name not in stored.RENAMED:
            assert today[name] == value or (value, today[name]) == ("", []), name
    assert load_settings(RELEASE_FILE) == stored.stored_settings(RELEASE)


def test_a_stored_run_has_only_the_observations_that_it_stored():
    blind = {k: v for k, v in RELEASE.items() if not k.startswith("observations.image.")}
    assert list(stored.stored_settings(blind).enabled_observations) == ["goal_distance"]


def test_the_tables_fill_in_only_what_a_stored_run_lacks(monkeypatch):
    monkeypatch.setitem(stored.ADDED, "threads", lambda old: old["seed"] + 3)
    monkeypatch.setitem(stored.ADDED, "total_steps", 1)
    monkeypatch.setitem(stored.ADDED_TO_OBSERVATIONS, "frames", 2)
    monkeypatch.setitem(stored.RENAMED, "machine", "device")
    lacking = ("threads", "device", "observations.image.frames")
    old = {k: v for k, v in RELEASE.items() if k not in lacking} | {"machine": "cuda:1"}
    settings = stored.stored_settings(old)
    assert (settings.threads, settings.device) == (3, "cuda:1")
    assert settings.total_steps == RELEASE["total_steps"]
    assert [each.frames for each in settings.enabled_observations.values()] == [1, 2]


def test_a_typed_file_is_not_taken_for_a_stored_one():
    assert stored.is_stored(Settings().flat())
    assert not stored.is_stored({"seed": 1, "model": "policy.onnx"})
