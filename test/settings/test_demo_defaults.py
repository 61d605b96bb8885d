import pytest

from ros_ppo.deployment import demo_layers
from ros_ppo.settings.layers import Layers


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
    layers = demo_layers(Layers.of(arguments=given), simulator)
    assert layers.settings("/learner").ppo.reused_rollouts == reused
