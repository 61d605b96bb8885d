import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from ros_ppo.buffers import gae
from ros_ppo.errors import RosPpoError


@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [(0, 1, [5.95, 5.5]), (0, 0, [5.95, 5.5]), (1, 0, [1.9, 1]), (1, 1, [1.9, 1])],
)
def test_the_three_ends(terminated, truncated, expected):
    columns = np.array([[1, 1], [2, 3], [3, 5], [0, terminated], [0, truncated]])[..., None]
    assert gae(*columns, gamma=0.9, lam=1)[1][:, 0] == pytest.approx(expected)


@settings(deadline=None, derandomize=True)
@given(st.integers(1, 12), st.floats(0, 1), st.floats(0, 1), st.integers(0, 2**31))
def test_equals_the_definition(steps, gamma, lam, seed):
    rng = np.random.default_rng(seed)
    rewards, values, following = rng.normal(size=(3, steps, 2))
    terminated, truncated = rng.random((2, steps, 2)) < 0.2
    errors = rewards + gamma * following * ~terminated - values
    expected = np.zeros_like(errors)
    for start, stream in np.ndindex(steps, 2):
        for step in range(start, steps):
            expected[start, stream] += (gamma * lam) ** (step - start) * errors[step, stream]
            if terminated[step, stream] or truncated[step, stream]:
                break
    found = gae(rewards, values, following, terminated, truncated, gamma=gamma, lam=lam)
    np.testing.assert_allclose(found, [expected, expected + values], atol=1e-9)


def test_equals_stable_baselines3():
    buffers = pytest.importorskip("stable_baselines3.common.buffers")
    rng, box = np.random.default_rng(0), spaces.Box(-1, 1, (1,))
    rewards, finals = rng.normal(size=(2, 50, 4)).astype(np.float32)
    values = rng.normal(size=(51, 4)).astype(np.float32)
    terminated, truncated = rng.random((2, 50, 4)) < 0.1
    ends = terminated | truncated
    peer = buffers.RolloutBuffer(50, box, box, "cpu", gae_lambda=0.9, gamma=0.97, n_envs=4)
    # It folds the value after a time limit into the reward.
    peer.rewards[:] = rewards + 0.97 * finals * (truncated & ~terminated)
    peer.values[:], peer.episode_starts[1:] = values[:-1], ends[:-1]
    peer.compute_returns_and_advantage(torch.tensor(values[-1]), ends[-1])
    following = np.where(ends, finals, values[1:])
    found = gae(rewards, values[:-1], following, terminated, truncated, gamma=0.97, lam=0.9)
    np.testing.assert_allclose(found, [peer.advantages, peer.returns], atol=1e-5)


def test_a_wrong_shape_is_named():
    good = np.zeros((3, 2))
    with pytest.raises(RosPpoError, match="next_values"):
        gae(good, good, good[0], good, good, gamma=0.9, lam=0.9)
