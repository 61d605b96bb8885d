import numpy as np
import pytest
import torch
from rollouts import CAMERA, TEAM, random_observation, small_settings, train_once

from ros_ppo.acting import Actor
from ros_ppo.learning.learner import Learner
from ros_ppo.runs.export import export

CASES = {
    "ppo": (CAMERA, {}),
    "gru": (CAMERA, {"policy.memory": "gru"}),
    "lstm": (CAMERA, {"policy.memory": "lstm"}),
    "team": (TEAM.model_copy(update={"action": CAMERA.action}), {}),
    "discrete team": (TEAM, {"policy.memory": "gru"}),
    "td7": (CAMERA, {"algorithm": "td7", "td7.target_period": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_export_acts_as_torch_does(case, tmp_path):
    spec, changes = CASES[case]
    fast = {"ppo.learning_rate": 0.05, "td7.learning_rate": 0.01, "run_dir": str(tmp_path)}
    learner = Learner(small_settings({**changes, **fast}))
    learner.start(spec)
    train_once(learner), train_once(learner, seed=1)
    learner.finish()
    export(tmp_path, tmp_path / "policy.onnx")
    actor, network = Actor.load(tmp_path / "policy.onnx"), learner.algorithm.deployed
    assert actor.spec == spec.for_actor()
    rng, memory, state = np.random.default_rng(0), None, torch.zeros(5, network.memory_size)
    for _ in range(4):
        seen = random_observation(actor.spec, 5, rng)
        decision = actor.act(seen, memory)
        memory = decision.next_memory
        with torch.no_grad():
            output, state = network.act({k: torch.tensor(a) for k, a in seen.items()}, state)
        if spec.action.discrete:
            expected = torch.stack([each.argmax(-1) for each in output.split([3, 4], -1)], -1)
        else:
            expected = spec.action.to_command(output[:, :2].numpy())
        np.testing.assert_allclose(decision.command, expected, atol=1e-4)
