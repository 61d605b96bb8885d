import numpy as np
import pytest
import torch
from rollouts import VECTOR, exported, record, small_settings

from ros_ppo.algorithms import NonFiniteUpdateError
from ros_ppo.learning.trainers import OnPolicy


def watched(changes):
    """Return a trainer, four segments, and the rewards and critic memory given to each update."""
    settings = small_settings(changes)
    trainer, given = OnPolicy(VECTOR, settings), []
    segments = record(VECTOR, settings, exported(trainer.explorer, VECTOR), segments=4)
    for number, segment in enumerate(segments):
        segment.rollout.columns["reward"][:] = number
    update = trainer.algorithm.update

    def noted(rollout, progress, memory):
        given.append((rollout.columns["reward"][0].tolist(), memory))
        return update(rollout, progress, memory)

    trainer.algorithm.update = noted
    return trainer, [[("robot", segment)] for segment in segments], given


@pytest.mark.parametrize(
    ("reused", "expected"),
    [(0, [[0], [1], [2], [3]]), (2, [[0], [1, 0], [2, 1, 0], [3, 2, 1]])],
)
def test_an_update_learns_from_the_latest_rollouts(reused, expected):
    trainer, updates, given = watched({"ppo.reused_rollouts": reused})
    for segments in updates:
        trainer.train(segments, 0)
    assert [rewards for rewards, _ in given] == expected


def test_a_reused_rollout_keeps_the_critics_memory_before_it():
    trainer, updates, given = watched({"ppo.reused_rollouts": 1, "policy.memory": "gru"})
    for segments in updates[:3]:
        trainer.train(segments, 0)
    as_new, as_reused = given[1][1][0], given[2][1][1]
    assert as_new.any()
    assert torch.equal(as_new, as_reused)


def test_steps_rewarded_by_other_weights_are_not_reused():
    trainer, updates, given = watched({"ppo.reused_rollouts": 3})
    for ((_, segment),) in updates[2:]:
        segment.reward_weights = segment.reward_weights.model_copy(update={"collision": -99.0})
    for segments in updates:
        trainer.train(segments, 0)
    assert [rewards for rewards, _ in given] == [[0], [1, 0], [2], [3, 2]]


def test_of_a_fleet_in_mid_change_only_steps_with_the_new_weights_are_reused():
    trainer, updates, given = watched({"ppo.reused_rollouts": 3})
    for ((_, segment),) in (updates[0], *updates[2:]):
        segment.reward_weights = segment.reward_weights.model_copy(update={"collision": -99.0})
    trainer.train(updates[0] + updates[1] + updates[2], 0)
    trainer.train(updates[3], 0)
    assert given[-1][0] == [3, 0, 2]


def test_a_non_finite_rollout_spoils_one_update_only():
    trainer, updates, given = watched({"ppo.reused_rollouts": 3})
    updates[0][0][1].rollout.columns["reward"][:] = np.nan
    with pytest.raises(NonFiniteUpdateError):
        trainer.train(updates[0], 0)
    trainer.train(updates[1], 0)
    assert given[-1][0] == [1]
