import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from ros_ppo.errors import RosPpoError
from ros_ppo.settings import load_settings
from ros_ppo.sim.environments import ARENA, Environments


class Counter(gymnasium.Env):
    """Counts its steps, and succeeds when given the action [6, 1]."""

    observation_space = spaces.Dict(
        camera=spaces.Box(0, 255, (3, 8, 6), np.uint8), memory=spaces.Discrete(4)
    )
    action_space = spaces.MultiDiscrete([2, 3], start=[5, 0])

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self._seen(), {"action_mask": ([1, 1], [1, 1, 0])}

    def step(self, action):
        self.count += 1
        won = action.tolist() == [6, 1]
        return self._seen(), 2.0, won, False, {"is_success": won, "action_mask": [1, 0, 1, 0, 0]}

    def _seen(self):
        return {"camera": np.full((3, 8, 6), self.count, np.uint8), "memory": self.count}


class Relay:
    """Agent `a` leaves after one step, and `b` runs out of time after three."""

    possible_agents = ["a", "b"]

    def observation_space(self, agent):
        return spaces.Box(0, 9, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None):
        self.agents, self.count = ["a", "b"], 0
        return {"a": [5], "b": [7]}, {}

    def step(self, actions):
        assert list(actions) == self.agents
        self.count += 1
        self.agents = ["b"] if self.count < 3 else []
        rewards, terminated = {"a": 1, "b": 3}, {"a": True, "b": False}
        seen = {name: [self.count] for name in actions}
        return seen, rewards, terminated, dict.fromkeys(actions, self.count == 3), {}

    def close(self):
        pass


gymnasium.register("Counter-v0", Counter, max_episode_steps=2)


def test_copies_end_apart_and_keep_their_final_observations():
    tasks = Environments("Counter-v0", load_settings(), copies=2)
    assert tasks.spec.observations["camera"].shape == (8, 6, 3)
    assert (tasks.spec.action.choices, tasks.spec.action.masked) == ((2, 3), True)
    outcome = tasks.step(np.array([[1, 1], [0, 0]]))
    assert outcome.endings == ["success", None]
    assert outcome.reward_terms.sum(-1).tolist() == [2, 2]
    assert outcome.observation["memory_"].argmax(-1).tolist() == [1, 1]
    assert tasks.observation["camera"][:, 0, 0, 0].tolist() == [0, 1]
    assert tasks.action_mask.tolist() == [[1, 1, 1, 1, 0], [1, 0, 1, 0, 0]]
    assert tasks.step(np.zeros((2, 2), int)).endings == [None, "timeout"]


def test_frames_are_stacked_oldest_first_and_anew_in_each_episode():
    stacked = {"observations.camera.frames": 3, "observations.camera.topic": "camera"}
    tasks = Environments("Counter-v0", load_settings(None, stacked))
    spec = tasks.spec.observations["camera"]
    assert (spec.shape, spec.frames) == ((8, 6, 9), 3)
    seen = [tasks.step(np.zeros((1, 2), int)).observation for _ in range(3)]
    assert [each["camera"][0, 0, 0, ::3].tolist() for each in seen] == [
        [0, 0, 1],
        [0, 1, 2],
        [0, 0, 1],
    ]


def test_the_first_frame_of_an_episode_fills_the_stack():
    tasks = Environments(ARENA, load_settings(None, {"observations.goal_distance.frames": 2}))
    older, newer = tasks.observation["goal_distance"][0]
    assert older == newer > 0


@pytest.mark.parametrize(("shared", "first"), [(False, [1, 3]), (True, [2, 2])])
def test_agents_finish_at_different_times(monkeypatch, shared, first):
    monkeypatch.setitem(sys.modules, "games.relay_v0", SimpleNamespace(parallel_env=Relay))
    tasks = Environments("games.relay_v0", load_settings(None, {"team.shared_reward": shared}))
    assert tasks.observation["team_state"].tolist() == [[5, 7], [7, 5]]
    outcomes = [tasks.step(np.zeros((2, 1), int)) for _ in range(3)]
    assert [each.endings for each in outcomes] == [["done", None], [None, None], [None, "timeout"]]
    assert [each.active.tolist() for each in outcomes] == [[1, 1], [0, 1], [0, 1]]
    assert [each.reward_terms.sum(-1).tolist() for each in outcomes] == [first, [0, 3], [0, 3]]
    assert tasks.observation["observation"].tolist() == [[5], [7]]


@pytest.mark.parametrize(
    ("env_id", "words"),
    [
        ("CartPol-v1", "CartPole"),
        ("nowhere:Task-v0", "No module named 'nowhere'"),
        ("simple_nothing_v9", "none of mpe2"),
        ("os.path", "parallel_env"),
    ],
)
def test_a_wrong_id_is_explained(env_id, words):
    with pytest.raises(RosPpoError, match=words):
        Environments(env_id, load_settings())


def test_unlike_agents_are_refused():
    pytest.importorskip("mpe2")
    with pytest.raises(RosPpoError, match="spaces differ"):
        Environments("simple_adversary_v3", load_settings())
