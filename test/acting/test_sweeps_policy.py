import pytest

from ros_ppo.acting.actor import with_weights
from ros_ppo.acting.deployed import load_policy
from ros_ppo.algorithms.ppo.networks import ActorCritic
from ros_ppo.errors import RosPpoError
from ros_ppo.models.graph import ActorGraph
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.task import ArenaTask

CROWD = shipped("config/crowd.yaml")


def test_a_slower_robot_sweeps_the_models_commands_as_its_guard_limits_them(tmp_path):
    trained = load_settings(CROWD)
    model = ActorCritic(spec := ArenaTask(trained).spec, trained)
    graph, path = ActorGraph(model, spec), tmp_path / "crowd.onnx"
    path.write_bytes(with_weights(graph.serialized, graph.weights(model)))
    actor, slower = load_policy(load_settings(CROWD, {"model": str(path), "action.high": [0.5, 2]}))
    assert slower.action.commands == tuple((min(v, 0.5), w) for v, w in trained.action.commands)
    assert actor.act(ArenaTask(slower, 3).observation).command.shape == (3, 2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"action.levels": ""}, "needs action.levels"),
        ({"action.levels": [3]}, "a number for each dimension"),
        ({"action.levels": [3, 1000]}, "action.levels"),
        ({"observations.sweeps.frames": 2}, "one frame"),
        ({"observations.sweeps.enabled": False}, "intrusion needs"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, cause):
    with pytest.raises(RosPpoError, match=cause):
        load_settings(CROWD, changes)
