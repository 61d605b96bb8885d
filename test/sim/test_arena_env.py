import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from benchmarks.scripted import beeline, careful, success_rate
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.env import ArenaVectorEnv


def make(**overrides):
    settings = load_settings(shipped("config/demo.yaml"), overrides)
    return gymnasium.make("ros_ppo.sim:Arena-v0", settings=settings).unwrapped


def test_the_arena_can_be_solved_but_not_by_chance_or_a_beeline():
    blind = load_settings(shipped("config/demo.yaml"), {"arena.blank_camera": True})
    rng = np.random.default_rng(0)
    assert success_rate(lambda _: rng.uniform(-1, 1, 2), 100, blind) < 0.15
    assert 0.2 < success_rate(beeline, 100, blind) < 0.8
    assert success_rate(careful, 100, blind) > 0.9


def test_it_keeps_the_gymnasium_contract():
    check_env(gymnasium.make("ros_ppo.sim:Arena-v0").unwrapped)


def test_the_reward_is_progress_and_the_time_limit_truncates():
    env = make(**{"episode.max_steps": 1, "reward.progress": 3, "reward.step": -0.5})
    before, _ = env.reset(seed=0)
    after, reward, terminated, truncated, info = env.step(np.ones(2))
    gained = before["goal_distance"][0] - after["goal_distance"][0]
    assert gained and reward == pytest.approx(3 * gained - 0.5, abs=1e-5)
    assert (terminated, truncated, info["is_success"]) == (False, True, False)


def test_images_are_shaped_as_the_collector_shapes_them():
    env = make(**{"observations.image.width": 20, "observations.image.grayscale": True})
    assert env.reset(seed=0)[0]["image"].shape == (32, 20, 1)


def test_the_vector_form_is_gymnasiums_own_and_restarts_on_the_next_step():
    settings = load_settings(overrides={"episode.max_steps": 2})
    envs = gymnasium.make_vec("ros_ppo.sim:Arena-v0", 3, settings=settings)
    assert isinstance(envs, ArenaVectorEnv) and envs.reset(seed=0)[0] in envs.observation_space
    steps = [envs.step(np.zeros((3, 2))) for _ in range(5)]
    assert [truncated.tolist() for *_, truncated, _ in steps] == [
        [n % 3 == 1] * 3 for n in range(5)
    ]
    assert steps[1][1].all() and not steps[2][1].any()
    assert not np.allclose(steps[1][0]["goal_distance"], steps[2][0]["goal_distance"], atol=0.1)
