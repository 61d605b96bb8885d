import numpy as np
import pytest
from rollouts import TEAM, VECTOR, exported, record, small_settings

from ros_ppo.acting import Actor
from ros_ppo.acting.recorder import Recorder
from ros_ppo.acting.sampling import Sampler
from ros_ppo.acting.team import add_team_state, with_team_state
from ros_ppo.algorithms import PPO
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Outcome
from ros_ppo.settings.parameters import REWARD_TERMS

SEEN = {"state": np.ones((1, 3), np.float32)}


def actor_for(spec, changes=None):
    return exported(PPO(spec, small_settings(changes)).model, spec)


@pytest.mark.parametrize("spec", [VECTOR, TEAM], ids=["continuous", "discrete"])
def test_draws_are_as_frequent_as_their_probabilities(spec):
    row = [0.2, 1, -1, 0, 0, 1, 0] if spec.action.discrete else [0.8, -0.9, 0, -0.5]
    parameters = np.tile(np.float32(row), (40_000, 1))
    actions, log_prob = Sampler(np.random.default_rng(0)).draw(spec.action, parameters)
    same = (actions == ([1, 2] if spec.action.discrete else [1, -1])).all(-1)
    assert same.mean() == pytest.approx(np.exp(log_prob[same][0]), abs=0.01)


def test_correlated_noise_keeps_its_deviation():
    sampler = Sampler(np.random.default_rng(0), correlation=0.8)
    parameters = np.tile(np.float32([0, 0, np.log(0.1), np.log(0.1)]), (20_000, 1))
    *_, before, after = (sampler.draw(VECTOR.action, parameters)[0][:, 0] for _ in range(5))
    assert after.std() == pytest.approx(0.1, rel=0.02)
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(0.8, abs=0.01)


def test_clear_errors(tmp_path):
    with pytest.raises(RosPpoError, match="no available action in dimension 1"):
        actor_for(TEAM).act(SEEN, action_mask=np.array([[1, 0, 0, 0, 0, 0, 0]]))
    with pytest.raises(RosPpoError, match="NaN"):
        actor_for(VECTOR).act({"state": SEEN["state"] * np.nan})
    (tmp_path / "bad.onnx").write_text("not a model")
    with pytest.raises(RosPpoError, match="bad.onnx"):
        Actor.load(tmp_path / "bad.onnx")


def test_memory_survives_a_weight_swap_and_is_cleared_by_an_interruption():
    settings = small_settings({"policy.memory": "gru", "rollout.segment_steps": 3})
    recorder = Recorder(VECTOR, 1, settings, np.random.default_rng(0))
    for version in range(3):
        recorder.set_actor(actor_for(VECTOR, {"policy.memory": "gru"}), version)
        recorder.act(SEEN)
        recorder.observe(Outcome(SEEN, np.zeros((1, len(REWARD_TERMS))), [None], np.ones(1, bool)))
        if version == 1:
            recorder.interrupt()
    (segment,) = recorder.segments
    columns = segment.rollout.columns
    assert columns["actor_memory"][:, 0].any(-1).tolist() == [False, True, False]
    assert columns["version"][:, 0].tolist() == [0, 1, 2]
    assert columns["truncated"][:, 0].tolist() == [False, True, False]
    assert [(each.ending, each.length) for each in segment.episodes] == [("interrupted", 2)]


def test_a_step_keeps_the_weights_and_version_that_it_was_taken_with():
    settings, actor = small_settings({"rollout.segment_steps": 3}), actor_for(VECTOR)
    recorder = Recorder(VECTOR, 1, settings, np.random.default_rng(0))
    terms = np.float32([[term == "custom" for term in REWARD_TERMS]])
    for step in range(3):
        recorder.set_actor(actor, step)
        recorder.set_weights(settings.reward.model_copy(update={"custom": step}))
        recorder.act(SEEN)
        recorder.set_actor(actor, step + 1)
        assert recorder.mid_segment == (step > 0)
        recorder.observe(Outcome(SEEN, terms, [None], np.ones(1, bool)))
    columns = recorder.segments[0].rollout.columns
    assert columns["reward"][:, 0].tolist() == columns["version"][:, 0].tolist() == [0, 1, 2]


def test_a_team_succeeds_only_if_all_do():
    endings = {(1, 0): "success", (2, 1): "success", (3, 0): "success", (6, 1): "collision"}
    settings = small_settings({"rollout.episodes": 2})
    segments = record(TEAM, settings, actor_for(TEAM), segments=2, endings=endings)
    assert [(s.steps, s.episodes[0].ending) for s in segments] == [(3, "success"), (4, "collision")]
    per_agent = segments[0].rollout.columns["reward"].sum(0).mean()
    assert segments[0].episodes[0].total == pytest.approx(per_agent, abs=1e-5)


def test_team_state_begins_with_ones_own_vectors():
    seen = {"x": np.arange(6.0)[:, None], "image": np.zeros((6, 2, 2, 3))}
    state = add_team_state(seen, 3)["team_state"]
    assert state.tolist() == [[0, 1, 2], [1, 2, 0], [2, 0, 1], [3, 4, 5], [4, 5, 3], [5, 3, 4]]
    assert with_team_state(TEAM.for_actor().model_copy(update={"agents": 2})) == TEAM
    assert with_team_state(VECTOR) == VECTOR
