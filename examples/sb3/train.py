"""Trains Stable-Baselines3 through Robot-v0, and writes policy.onnx: python train.py [STEPS]"""

import sys
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import PPO


class Greedy(torch.nn.Module):
    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    def forward(self, *inputs):
        return self.policy._predict(dict(zip(names, inputs, strict=True)), deterministic=True)


file = Path(__file__).with_name("robot.yaml")
tuned = {"n_steps": 512, "batch_size": 128, "learning_rate": 1e-3, "gamma": 0.98, "gae_lambda": 0.9}
with gymnasium.make("ros_ppo:Robot-v0", params_file=file, simulator="arena") as env:
    model = PPO("MultiInputPolicy", env, policy_kwargs={"log_std_init": -0.7}, seed=0, **tuned)
    model.learn(int(sys.argv[1]) if sys.argv[1:] else 80_000)

names = list(env.observation_space)
inputs = tuple(torch.as_tensor(env.observation_space[name].sample()[None]) * 0 for name in names)
torch.onnx.export(Greedy(model.policy), inputs, "policy.onnx", input_names=names, dynamo=False)
