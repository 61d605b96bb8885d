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
with gymnasium.make("ros_ppo:Robot-v0", params_file=file, simulator="arena") as env:
    model = PPO("MultiInputPolicy", env, gamma=0.98, learning_rate=1e-3, seed=0, device="cpu")
    model.learn(int(sys.argv[1]) if sys.argv[1:] else 60_000)

names = list(env.observation_space)
inputs = tuple(torch.as_tensor(env.observation_space[name].sample()[None]) * 0 for name in names)
torch.onnx.export(Greedy(model.policy), inputs, "policy.onnx", input_names=names, dynamo=False)
