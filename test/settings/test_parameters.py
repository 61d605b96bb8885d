import pytest

from ros_ppo import RosPpoError
from ros_ppo.settings import Settings, load_settings
from ros_ppo.settings.files import parse_assignments
from ros_ppo.settings.parameters import TUNABLE, describe, with_changes


def settings_from(*assignments):
    return load_settings(overrides=parse_assignments(assignments))


@pytest.mark.parametrize(
    ("name", "text", "meant"),
    [
        ("ppo.learning_rate", "3e-4", 0.0003),
        ("ppo.gamma", "1", 1.0),
        ("total_steps", "1e6", 1_000_000),
        ("total_steps", "2.5e4", 25_000),
        ("total_steps", "50_000", 50_000),
        ("action.low", "[0, -2]", [0.0, -2.0]),
        ("action.low", "[0, -1.5]", [0.0, -1.5]),
        ("action.low", "[1e-2, -1]", [0.01, -1.0]),
        ("run_dir", "2024", "2024"),
        ("run_dir", "1e3", "1e3"),
        ("gazebo.obstacles", "", []),
        ("gazebo.obstacles", "[]", []),
    ],
)
def test_values_mean_what_they_say(name, text, meant):
    assert repr(settings_from(f"{name}:={text}").flat()[name]) == repr(meant)


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("ppo.lerning_rate:=0.1", ["ppo.lerning_rate", "did you mean ppo.learning_rate?"]),
        ("goal_radius:=0.1", ["did you mean episode.goal_radius?"]),
        ("observations.image.widht:=32", ["did you mean observations.image.width?"]),
        ("control.mode:=lock_step", ["control.mode", "did you mean lockstep?"]),
        ("ppo.gamma:=1.5", ["ppo.gamma", "1.5", "less than or equal to 1"]),
        ("control.rate_hz:=0", ["control.rate_hz", "greater than or equal to 0.001"]),
        ("control.rate_hz:=.nan", ["control.rate_hz"]),
        ("reward.success:=.inf", ["reward.success", "finite"]),
        ("total_steps:=10.5", ["total_steps", "integer"]),
        ("total_steps:=true", ["total_steps", "expected a number"]),
        ("ppo.gamma:=0,9", ["ppo.gamma", "expected a number"]),
        ("action.low:=[0.5, -1]", ["action", "must be below high"]),
        ("action.low:=[0]", ["action", "one entry each"]),
        ("device:=gpu", ["device", "cuda"]),
        ("observations.rear.type:=image", ["observations.rear.topic is missing"]),
        ("observations.memory.topic:=x", ["observations.memory", "choose another"]),
        ("ppo.gamma=0.9", ["name:=value"]),
        ("action.low:=[0,", ["action.low", "not valid YAML"]),
    ],
)
def test_a_mistake_gives_one_line_that_names_it(assignment, words):
    with pytest.raises(RosPpoError) as caught:
        settings_from(assignment)
    message = str(caught.value)
    assert "\n" not in message
    assert [word for word in words if word not in message] == []


def test_changing_one_observation_keeps_its_other_defaults_and_the_other_observations():
    observations = settings_from("observations.image.width:=32").observations
    image = observations["image"]
    assert (image.type, image.topic, image.width) == ("image", "camera/image_raw", 32)
    assert list(observations) == ["image", "goal_distance"]


def test_a_default_observation_can_be_removed():
    settings = settings_from("observations.image.enabled:=false")
    assert list(settings.enabled_observations) == ["goal_distance"]


def test_parameters_that_ros_declares_are_not_mistakes():
    assert settings_from("use_sim_time:=true", "qos_overrides./x.depth:=1") == Settings()


def test_a_change_keeps_what_was_set_before():
    settings = with_changes(settings_from("seed:=7"), {"ppo.gamma": 0.5})
    assert (settings.seed, settings.ppo.gamma) == (7, 0.5)


def test_every_parameter_is_described():
    fields = describe(Settings().flat())
    assert fields.keys() == Settings().flat().keys() >= set(TUNABLE)
    assert [name for name, field in fields.items() if not field.description] == []
