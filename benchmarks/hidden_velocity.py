"""CartPole with only the cart's position and the pole's angle, which takes memory to balance."""

import gymnasium
from gymnasium.wrappers import TransformObservation


def _make() -> gymnasium.Env:
    env = gymnasium.make("CartPole-v1").unwrapped
    full = env.observation_space
    assert isinstance(full, gymnasium.spaces.Box)
    space = gymnasium.spaces.Box(full.low[::2], full.high[::2])
    return TransformObservation(env, lambda observation: observation[::2], space)


gymnasium.register("HiddenVelocity-v0", entry_point=_make, max_episode_steps=500)
