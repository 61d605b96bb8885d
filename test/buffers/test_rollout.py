import numpy as np
import pytest
import torch
from rollouts import CAMERA, TEAM, VECTOR, random_observation

from ros_ppo.buffers import RolloutBuffer, critic_minibatches, minibatches
from ros_ppo.errors import RosPpoError

RNG = np.random.default_rng(0)


def add(buffer, **columns):
    before, after = (random_observation(buffer.spec, buffer.streams, RNG) for _ in range(2))
    action = np.zeros((buffer.streams, 2), np.int8)
    buffer.add(before, after, **{"action": action, "reward": [0] * buffer.streams, **columns})
    return after


def numbered():
    """Ten steps of two agents, whose rewards are their numbers. One rests at steps 3 and 4."""
    buffer = RolloutBuffer(TEAM, 12, 2)
    for step in range(10):
        add(buffer, reward=[step, 10 + step], active=[step not in (3, 4), True])
    return buffer.rollout()


def test_gives_only_what_was_stored_and_reuses_its_memory():
    buffer = RolloutBuffer(CAMERA, 4)
    add(buffer), add(buffer)
    images = buffer.rollout().observations["image"]
    assert (images.shape, images.dtype) == ((2, 1, 16, 16, 3), np.uint8)
    buffer.clear()
    with pytest.raises(RosPpoError, match="empty"):
        buffer.rollout()
    add(buffer)
    assert np.shares_memory(images, buffer.rollout().observations["image"])


def test_errors_name_the_key():
    buffer, seen = RolloutBuffer(CAMERA, 1), random_observation(CAMERA, 1, RNG)
    for image in (seen["image"][:, :8], seen["image"] / 255):
        with pytest.raises(RosPpoError, match="image has"):
            buffer.add({**seen, "image": image}, seen, action=[[0, 0]], reward=[0])
    with pytest.raises(RosPpoError, match="reward has shape"):
        add(buffer, reward=[1, 2])
    add(buffer)
    with pytest.raises(RosPpoError, match="image.*full"):
        add(buffer)


def test_keeps_the_true_final_observations():
    buffer = RolloutBuffer(VECTOR, 3)
    at_limit, _, last = add(buffer, truncated=[True]), add(buffer), add(buffer)
    rollout = buffer.rollout()
    assert rollout.final_index.tolist() == [[0, 0], [2, 0]]
    expected = [at_limit["state"][0], last["state"][0]]
    np.testing.assert_array_equal(rollout.final_observations["state"], expected)


def test_whole_episodes_of_unequal_length():
    episodes = RolloutBuffer(TEAM, 5, 4)
    for length in (2, 5):
        one = RolloutBuffer(TEAM, 5, 2)
        for step in range(length):
            add(one, reward=[step, -step])
        episodes.extend(one.rollout())
    rollout = episodes.rollout()
    assert rollout.by_episode(rollout.valid, 2).sum(1).tolist() == [[2, 2], [5, 5]]
    assert rollout.by_episode(rollout.columns["reward"], 2)[1, 4].tolist() == [4, -4]
    assert rollout.final_index.tolist() == [[1, 0], [1, 1], [4, 2], [4, 3]]


@pytest.mark.parametrize("sampling", ["steps", "chunks", "sequences"])
@pytest.mark.parametrize("sizing", [{"size": 7}, {"size": 1000}, {"count": 4}, {"count": 50}])
def test_each_valid_step_is_used_once_an_epoch(sampling, sizing):
    batches = minibatches(numbered(), sampling=sampling, chunk_length=4, **sizing)
    used = torch.cat([batch.columns["reward"][batch.valid] for batch in batches])
    assert sorted(used.tolist()) == [number for number in range(20) if number not in (3, 4)]


def test_critic_minibatches_apply_the_callers_function():
    rollout = numbered()
    (batch,) = critic_minibatches(rollout, lambda seen: {"x": 2 * seen["team_state"]}, count=1)
    assert "action" not in batch.columns
    expected = 2 * rollout.observations["team_state"][rollout.valid].sum()
    assert batch.observations["x"].sum().item() == pytest.approx(expected, abs=1e-3)
