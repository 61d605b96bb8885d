import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from ros_ppo import RosPpoError
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings


def make(**overrides):
    settings = load_settings(shipped("config/demo.yaml"), overrides)
    return gymnasium.make("ros_ppo.sim:Arena-v0", settings=settings).unwrapped


def success_rate(policy, episodes):
    env, successes = make(**{"arena.blank_camera": True}), 0
    for seed in range(episodes):
        env.reset(seed=seed)
        ended = False
        while not ended:
            _, _, terminated, truncated, info = env.step(policy(env.arena))
            ended = terminated or truncated
        successes += info["is_success"]
    return successes / episodes


def beeline(arena):
    east, north = arena.goals[0] - arena.poses[0, :2]
    bearing = math.remainder(math.atan2(north, east) - arena.poses[0, 2], math.tau)
    return np.array([1 if abs(bearing) < 0.2 else -1, np.clip(4 * bearing, -1, 1)])


def test_random_driving_rarely_succeeds():
    rng = np.random.default_rng(0)
    assert success_rate(lambda _: rng.uniform(-1, 1, 2), 100) < 0.15


def test_obstacles_often_stop_a_scripted_beeline():
    assert 0.2 < success_rate(beeline, 100) < 0.8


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


def test_an_observation_that_needs_ros_is_refused():
    with pytest.raises(RosPpoError, match="observations.scan"):
        make(**{"observations.scan.type": "scan", "observations.scan.topic": "scan"})
