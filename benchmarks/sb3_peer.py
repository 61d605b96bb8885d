"""Stable-Baselines3's PPO and RecurrentPPO, with this package's arena, network and settings."""

import math

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from ros_ppo.experience import TRUNCATIONS, weight_vector
from ros_ppo.models.encoders import ImageEncoder
from ros_ppo.sim.arena.env import ArenaVectorEnv
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.spec import ObservationSpec

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU}


class OurEncoders(BaseFeaturesExtractor):
    """This package's layers as torch's own modules, fed images channels first, as any is there."""

    def __init__(self, space, settings):
        super().__init__(
            space,
            settings.policy.image_features
            + sum(space[key].shape[0] for key in space if key != "image"),
        )
        channels, height, width = space["image"].shape
        spec = ObservationSpec(shape=(height, width, channels), dtype="uint8")
        ours, layers = ImageEncoder(spec, settings.policy), []
        for layer in ours.convolutions:
            side = math.isqrt(layer.in_features // channels)
            convolution = nn.Conv2d(channels, layer.out_features, side, side)
            layers += [convolution, nn.ReLU(inplace=True)]
            channels = layer.out_features
        self.image = nn.Sequential(*layers, nn.Flatten(), ours.projection, ours.norm, nn.ReLU())

    def forward(self, observations):
        pixels = observations["image"].mul(2 / 255).sub_(1)
        vectors = [each for key, each in observations.items() if key != "image"]
        return torch.cat([self.image(pixels), *vectors], -1)


class Batched(VecEnv):
    """The batched arena, stepped in one call as `pretrain` steps it."""

    def __init__(self, settings, copies):
        spaces = ArenaVectorEnv(1, settings)
        self._task = ArenaTask(settings, copies, settings.seed)
        self._weights = weight_vector(settings.reward)
        super().__init__(copies, spaces.single_observation_space, spaces.single_action_space)

    def reset(self):
        return dict(self._task.observation)

    def step_async(self, actions):
        self._commands = self._task.spec.action.to_command(actions)

    def step_wait(self):
        outcome, infos = self._task.step(self._commands), [{} for _ in range(self.num_envs)]
        ended = np.array(outcome.endings, object).astype(bool)
        for copy in np.flatnonzero(ended):
            infos[copy] = {
                "terminal_observation": {k: each[copy] for k, each in outcome.observation.items()},
                "TimeLimit.truncated": outcome.endings[copy] in TRUNCATIONS,
            }
        return dict(self._task.observation), outcome.reward_terms @ self._weights, ended, infos

    def get_attr(self, name, indices=None):
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper, indices=None):
        return [False] * self.num_envs

    def close(self):
        self._task.close()

    set_attr = env_method = None


def matched(settings, env=None, kind=PPO, **changes):
    """Return its PPO with this package's network and hyperparameters.

    It cannot reuse rollouts, so it passes over each step as often in one update as ours in all.
    """
    ppo, policy, env = settings.ppo, settings.policy, env or Batched(settings, 1)
    options = {
        "learning_rate": lambda left: ppo.learning_rate * (left if ppo.schedule == "linear" else 1),
        "n_steps": settings.rollout.steps // env.num_envs,
        "batch_size": ppo.minibatch_size,
        "n_epochs": ppo.epochs * (1 + ppo.reused_rollouts),
        "gamma": ppo.gamma,
        "gae_lambda": ppo.gae_lambda,
        "clip_range": ppo.clip_range,
        "ent_coef": ppo.entropy_bonus,
        "vf_coef": ppo.value_weight,
        "max_grad_norm": ppo.max_grad_norm,
        "target_kl": ppo.target_kl or None,
        "policy_kwargs": {
            "features_extractor_class": OurEncoders,
            "features_extractor_kwargs": {"settings": settings},
            "normalize_images": False,
            "net_arch": list(policy.hidden_sizes),
            "activation_fn": _ACTIVATIONS[policy.activation],
            "log_std_init": math.log(policy.initial_std),
        },
    }
    if kind is not PPO:
        options["policy_kwargs"]["lstm_hidden_size"] = policy.memory_size
    name = "MultiInputPolicy" if kind is PPO else "MultiInputLstmPolicy"
    return kind(name, env, seed=settings.seed, device="cpu", **options | changes)
