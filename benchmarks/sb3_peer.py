"""Stable-Baselines3 PPO in the arena, in one process with no ROS. Prints its progress as JSON."""

import argparse
import json
import math

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from ros_ppo.models.encoders import Encoders, joined
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.settings.parameters import with_changes
from ros_ppo.sim.arena_env import ArenaEnv
from ros_ppo.spec import ObservationSpec

_ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU, "elu": torch.nn.ELU}


class OurEncoders(BaseFeaturesExtractor):
    """This package's layers as torch's own modules, fed images channels first, as any is there."""

    def __init__(self, space, settings):
        channels, height, width = space["image"].shape
        specs = {
            "image": ObservationSpec(shape=(height, width, channels), dtype="uint8"),
            "goal_distance": ObservationSpec(shape=(1,)),
        }
        encoders = Encoders(specs, settings.policy)
        super().__init__(space, encoders.size(specs))
        self.encoders = encoders
        for layer in encoders.modules():
            if isinstance(layer, torch.nn.Conv2d):
                layer.__class__ = torch.nn.Conv2d

    def forward(self, observations):
        pixels = observations["image"].mul(2 / 255).sub_(1)
        inputs = {**observations, "image": pixels.permute(0, 2, 3, 1)}
        return joined(self.encoders(inputs), inputs)


def matched(settings, **changes):
    """Return its PPO with this package's network and hyperparameters."""
    ppo, policy = settings.ppo, settings.policy
    options = {
        "learning_rate": lambda left: ppo.learning_rate * (left if ppo.schedule == "linear" else 1),
        "n_steps": settings.rollout.steps,
        "batch_size": ppo.minibatch_size,
        "n_epochs": ppo.epochs,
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
    env = ArenaEnv(settings)
    return PPO("MultiInputPolicy", env, seed=settings.seed, device="cpu", **options | changes)


class Report(BaseCallback):
    def _on_step(self):
        if self.locals["dones"][0]:
            row = {
                "step": self.num_timesteps,
                "episodes": len(self.model.ep_success_buffer),
                "success_rate": float(np.mean(self.model.ep_success_buffer or [0])),
            }
            print(json.dumps(row), flush=True)
        return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("defaults", "matched"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    settings = load_settings(shipped("config/demo.yaml"), {"seed": args.seed})
    if args.kind == "matched":
        matched(settings).learn(settings.total_steps, Report())
    else:
        # Its CNN refuses images under 36 pixels, so it gets the camera's own.
        whole = {"observations.image.width": 64, "observations.image.height": 64}
        env = ArenaEnv(with_changes(settings, whole))
        PPO("MultiInputPolicy", env, seed=args.seed).learn(10**7, Report())


if __name__ == "__main__":
    main()
