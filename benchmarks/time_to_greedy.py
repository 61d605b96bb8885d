"""Seconds from starting a command until its greedy policy wins 95% of 1,000 unseen episodes.

`pretrain`, with hints and without, races Stable-Baselines3's PPO and RecurrentPPO in the same
batched arena. `--search` tunes those two. The clock stands still while a policy is scored.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from ros_ppo.acting.actor import Decision
from ros_ppo.learning.evaluation import arena_for, play
from ros_ppo.learning.pretrain import layers_for, varied
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.evaluations import SCORE_SEED
from ros_ppo.settings.layers import Layers

TARGET, EPISODES, STEPS_BETWEEN = 0.95, 1000, 50_000
OURS = {"ours": [], "ours-without-hints": ["-p", "policy.hints:=false"]}
PEERS = ("PPO", "RecurrentPPO")
TUNED = Path(__file__).with_name("sb3_settings.json")
CHOICES = {
    "ppo.learning_rate": (5e-4, 1e-3, 2e-3, 3e-3),
    "rollout.steps": (2048, 4096),
    "pretrain.copies": (32, 64, 128),
    "ppo.minibatch_size": (256, 512),
    "ppo.epochs": (1, 2, 4),
    "ppo.gamma": (0.96, 0.98, 0.99),
    "ppo.gae_lambda": (0.8, 0.9, 0.95),
    "ppo.entropy_bonus": (0.0, 0.002, 0.01),
    "ppo.value_weight": (0.5, 1.0, 3.0),
    "policy.initial_std": (0.5, 0.75, 1.0),
    "policy.activation": ("relu", "tanh"),
}


def task_settings(seed, changes=None):
    arguments = {"seed": seed, **(changes or {})}
    return layers_for(Layers.of(arguments=arguments).preset("demo")).settings()


def success(actor, settings):
    played = play(actor, arena_for(settings, EPISODES, SCORE_SEED), EPISODES)
    return statistics.fmean(each.episode.ending == "success" for each in played)


def ours(name, seed, limit):
    """Return `(seconds, steps, success)` of each scoring."""
    settings, curve = task_settings(seed), []
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ros_ppo", "pretrain", "--run-dir", folder, *OURS[name]]
        process = psutil.Popen([*command, "--seed", str(seed)], stderr=subprocess.DEVNULL)
        began, checkpoints = time.monotonic(), Checkpoints(folder)
        try:
            while process.poll() is None and not finished(curve, limit):
                time.sleep(0.05)
                updates = [int(name[-8:]) for name in checkpoints.names() if "update" in name]
                if max(updates, default=0) * settings.rollout.steps < due(curve):
                    continue
                process.suspend()
                seconds, saved = time.monotonic() - began, checkpoints.load()
                curve.append((seconds, saved.record["step"], success(saved.actor(), settings)))
                began = time.monotonic() - seconds
                process.resume()
        finally:
            process.kill()
            process.wait()
    return curve


def peer_model(name, settings):
    """Return a peer, and its greedy actor."""
    import numpy as np
    import sb3_contrib
    import stable_baselines3
    from stable_baselines3.common.vec_env import VecNormalize

    from benchmarks.sb3_peer import Batched, matched

    copies = settings.pretrain.copies or settings.rollout.steps // settings.rollout.segment_steps
    arena = Batched(varied(settings), copies)
    vectors = [key for key in arena.observation_space if key != "image"]
    env = VecNormalize(arena, norm_obs_keys=vectors, gamma=settings.ppo.gamma)
    kind = stable_baselines3.PPO if name == "PPO" else sb3_contrib.RecurrentPPO
    model = matched(settings, env, kind)

    class Greedy:
        def act(self, observation, memory, *_):
            # The runner blanks an episode's memory, so that is kept as one array.
            state = None if memory is None else np.split(memory[None], 2, -1)
            action, state = model.predict(env.normalize_obs(observation), state, deterministic=True)
            memory = np.concatenate(state, -1)[0] if state else None
            return Decision(action, settings.action.spec().to_command(action), None, memory)

    return model, Greedy()


def peer(name, seed, limit):
    """As `ours`. Run it in a process of its own."""
    settings, curve = task_settings(seed, json.loads(TUNED.read_text())[name]), []
    (model, greedy), began = peer_model(name, settings), psutil.Process().create_time()

    def carry_on(*_):
        nonlocal began
        if model.num_timesteps >= due(curve):
            seconds = time.time() - began
            curve.append((seconds, model.num_timesteps, success(greedy, settings)))
            began = time.time() - seconds
        return not finished(curve, limit)

    model.learn(settings.total_steps, carry_on)
    return curve


def search(name, trials, seconds):
    """Try our settings and random ones, and then the best three on two more seeds."""
    import torch

    torch.set_num_threads(1)

    def score(changes, seed):
        settings = task_settings(seed, changes)
        (model, greedy), end = peer_model(name, settings), time.process_time() + seconds
        model.learn(settings.total_steps, lambda *_: time.process_time() < end)
        print(name, seed, rate := success(greedy, settings), changes, flush=True)
        return rate

    rng = random.Random(0)
    tried = [{}, *({k: rng.choice(each) for k, each in CHOICES.items()} for _ in range(trials))]
    first = sorted(((score(each, 100), each) for each in tried), key=lambda pair: -pair[0])
    _, best = max(first[:3], key=lambda pair: pair[0] + score(pair[1], 101) + score(pair[1], 102))
    TUNED.write_text(json.dumps(json.loads(TUNED.read_text()) | {name: best}, indent=2) + "\n")


def due(curve):
    return STEPS_BETWEEN * (len(curve) + 1)


def finished(curve, limit):
    return bool(curve) and (curve[-1][2] >= TARGET or curve[-1][0] > limit)


def race(name, seed, limit):
    if name in OURS:
        curve = ours(name, seed, limit)
    else:
        command = [sys.executable, "-m", __spec__.name, "--peer", name, "--seeds", str(seed)]
        curve = json.loads(subprocess.check_output([*command, "--limit", str(limit)]))
    seconds, steps, rate = curve[-1]
    print(
        f"{name}, seed {seed}: {rate:.1%} after {seconds:.0f} s and {steps} steps "
        f"({steps / seconds:.0f} a second); at best {max(each[2] for each in curve):.1%}",
        flush=True,
    )
    return seconds if rate >= TARGET else math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--limit", type=float, default=600, help="seconds that each is given")
    parser.add_argument("--contenders", nargs="+", default=[*OURS, *PEERS])
    parser.add_argument("--search", type=int, metavar="TRIALS", help="each gets --limit seconds")
    parser.add_argument("--peer", choices=PEERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.search:
        for name in filter(PEERS.__contains__, args.contenders):
            search(name, args.search, args.limit)
        return
    if args.peer:
        print(json.dumps(peer(args.peer, args.seeds[0], args.limit)))
        return
    # They take turns, so that a drift in the machine's speed falls on all.
    rounds = [[race(name, seed, args.limit) for name in args.contenders] for seed in args.seeds]
    for name, seconds in zip(args.contenders, zip(*rounds, strict=True), strict=True):
        median = statistics.median(seconds)
        print(
            f"{name}: median", f"{median:.0f} s" if median < math.inf else f"over {args.limit:g} s"
        )


if __name__ == "__main__":
    main()
