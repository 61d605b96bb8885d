import numpy as np
import pytest
from rollouts import VECTOR, exported, record, small_settings

from ros_ppo.algorithms import PPO, NonFiniteUpdateError


def watched(changes):
    """Return PPO, four segments, and the rewards and critic memory given to each update."""
    settings = small_settings(changes)
    ppo, given = PPO(VECTOR, settings), []
    segments = record(VECTOR, settings, exported(ppo.explorer, VECTOR), segments=4)
    for number, segment in enumerate(segments):
        segment.rollout.columns["reward"][:] = number
    annotate = ppo.annotate

    def noted(rollout, memory):
        annotated = annotate(rollout, memory)
        memories = annotated.columns.get("critic_memory", [None])[0]
        given.append((rollout.columns["reward"][0].tolist(), memories))
        return annotated

    ppo.annotate = noted
    return ppo, [[("robot", segment)] for segment in segments], given


@pytest.mark.parametrize(
    ("reused", "expected"),
    [(0, [[0], [1], [2], [3]]), (2, [[0], [1, 0], [2, 1, 0], [3, 2, 1]])],
)
def test_an_update_learns_from_the_latest_rollouts(reused, expected):
    ppo, updates, given = watched({"ppo.reused_rollouts": reused})
    for segments in updates:
        ppo.learn(segments, 0)
    assert [rewards for rewards, _ in given] == expected


def test_a_reused_rollout_keeps_the_critics_memory_before_it():
    ppo, updates, given = watched({"ppo.reused_rollouts": 1, "policy.memory": "gru"})
    for segments in updates[:3]:
        ppo.learn(segments, 0)
    as_new, as_reused = given[1][1][0], given[2][1][1]
    assert as_new.any()
    assert np.array_equal(as_new, as_reused)


@pytest.mark.parametrize("together", [1, 2, 4])
def test_the_critics_memory_carries_across_segments(together):
    still = {"ppo.learning_rate": 1e-30, "ppo.reused_rollouts": 0, "policy.memory": "gru"}
    ppo, updates, given = watched(still)
    ppo.model.encoders.update_statistics = lambda *_: None
    long = small_settings({"rollout.segment_steps": 40})
    (whole,) = record(VECTOR, long, exported(ppo.model, VECTOR))
    expected = PPO.annotate(ppo, whole.rollout).columns["critic_memory"][::10, 0]
    for first in range(0, 4, together):
        ppo.learn(sum(updates[first : first + together], []), 0)
    assert expected[1:].all()
    np.testing.assert_allclose(np.concatenate([each for _, each in given]), expected, atol=1e-6)


def test_steps_rewarded_by_other_weights_are_not_reused():
    ppo, updates, given = watched({"ppo.reused_rollouts": 3})
    for ((_, segment),) in updates[2:]:
        segment.reward_weights = segment.reward_weights.model_copy(update={"collision": -99.0})
    for segments in updates:
        ppo.learn(segments, 0)
    assert [rewards for rewards, _ in given] == [[0], [1, 0], [2], [3, 2]]


def test_of_a_fleet_in_mid_change_only_steps_with_the_new_weights_are_reused():
    ppo, updates, given = watched({"ppo.reused_rollouts": 3})
    for ((_, segment),) in (updates[0], *updates[2:]):
        segment.reward_weights = segment.reward_weights.model_copy(update={"collision": -99.0})
    ppo.learn(updates[0] + updates[1] + updates[2], 0)
    ppo.learn(updates[3], 0)
    assert given[-1][0] == [3, 0, 2]


def test_a_non_finite_rollout_spoils_one_update_only():
    ppo, updates, given = watched({"ppo.reused_rollouts": 3})
    updates[0][0][1].rollout.columns["reward"][:] = np.nan
    with pytest.raises(NonFiniteUpdateError):
        ppo.learn(updates[0], 0)
    ppo.learn(updates[1], 0)
    assert given[-1][0] == [1]
