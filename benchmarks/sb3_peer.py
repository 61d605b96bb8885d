"""Stable-Baselines3 PPO in the arena, in one process with no ROS. Prints its progress as JSON."""

import argparse
import json
import math

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from ros_ppo.models.encoders import ImageEncoder
from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.settings.files import parse_assignments
from ros_ppo.settings.parameters import with_changes
from ros_ppo.sim.arena.env import ArenaEnv
from ros_ppo.spec import ObservationSpec

_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU}


class OurEncoders(BaseFeaturesExtractor):
    """This package's layers as torch's own modules, fed images channels first, as any is there."""

    def __init__(self, space, settings):
        super().__init__(space, 1 + settings.policy.image_features)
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
        return torch.cat([observations["goal_distance"], self.image(pixels)], -1)


def matched(settings, **changes):
    """Return its PPO with this package's network and hyperparameters.

    It cannot reuse rollouts, so it passes over each step as often in one update as ours in all.
    """
    ppo, policy = settings.ppo, settings.policy
    options = {
        "learning_rate": lambda left: ppo.learning_rate * (left if ppo.schedule == "linear" else 1),
        "n_steps": settings.rollout.steps,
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
    parser.add_argument("-p", action="append", default=[], metavar="NAME:=VALUE", dest="changes")
    args = parser.parse_args()
    changes = {**parse_assignments(args.changes), "seed": args.seed}
    settings = load_settings(shipped("config/demo.yaml"), changes)
    if args.kind == "matched":
        matched(settings).learn(settings.total_steps, Report())
    else:
        # Its CNN refuses images under 36 pixels, so it gets the camera's own.
        whole = {"observations.image.width": 64, "observations.image.height": 64}
        env = ArenaEnv(with_changes(settings, whole))
        PPO("MultiInputPolicy", env, seed=args.seed).learn(10**7, Report())


if __name__ == "__main__":
    main()
