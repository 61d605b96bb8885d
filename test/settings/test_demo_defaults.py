import pytest

from ros_ppo.deployment import SIMULATOR_FILES, Sources


@pytest.mark.parametrize(
    "simulator, given, reused",
    [
        ("arena", {}, 1),
        ("arena", {"ppo.reused_rollouts": 2}, 2),
        ("arena", {"control.mode": "realtime"}, 3),
        ("gazebo", {}, 3),
    ],
)
def test_steps_are_learned_from_less_only_where_they_are_cheap(simulator, given, reused):
    sources = Sources(overrides=given).over(SIMULATOR_FILES[simulator]).simulated(simulator)
    assert sources.for_training().node("learner").settings.ppo.reused_rollouts == reused
