"""The update, inference, buffers and the wire format, each against a peer on one thread."""

import argparse
import statistics
import time
import tracemalloc
from functools import partial
from pathlib import Path

import cpprb
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import DictRolloutBuffer

from benchmarks.sb3_peer import matched
from ros_ppo.acting.actor import Actor, with_weights
from ros_ppo.acting.recorder import Recorder
from ros_ppo.acting.sampling import Sampler
from ros_ppo.algorithms import PPO
from ros_ppo.buffers import RolloutBuffer, gae, minibatches
from ros_ppo.buffers.priorities import SumTree
from ros_ppo.learning.cpu import prepare_cpu
from ros_ppo.models.graph import ActorGraph
from ros_ppo.settings import load_settings
from ros_ppo.settings.parameters import with_changes
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.wire.codec import decode, encode
from ros_ppo.wire.framing import Sender, new_identity

# With no early stop, both sides take the same number of gradient steps.
SETTINGS = load_settings(overrides={"ppo.target_kl": 0, "device": "cpu"})
SPEC = ArenaTask(SETTINGS).spec
WHOLE_FRAMES = load_settings(
    None, {f"observations.image.{side}": 64 for side in ("width", "height")}
)


def in_turn(*jobs, rounds, repeats=1):
    """Return each job's median seconds. They take turns, so that noise falls on all alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, times, strict=True):
            began = time.perf_counter()
            for _ in range(repeats):
                job()
            taken.append((time.perf_counter() - began) / repeats)
    return [statistics.median(taken[1:]) for taken in times]


def peak_bytes(job):
    """Return the most that NumPy and Python held. Torch's own allocations are not traced."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def new_actor(spec=SPEC):
    model = PPO(spec, SETTINGS).model
    graph = ActorGraph(model, spec)
    return Actor(with_weights(graph.serialized, graph.weights(model)))


def collect(steps, settings=SETTINGS):
    """Return segments of a new policy's driving in the arena."""
    arena = ArenaTask(settings)
    recorder = Recorder(arena.spec, 1, settings, _rng())
    recorder.set_actor(new_actor(arena.spec), 0)
    for _ in range(steps):
        recorder.observe(arena.step(recorder.act(arena.observation)))
    return [("arena", segment) for segment in recorder.segments]


def _rng():
    return np.random.default_rng(0)


def update():
    """The peer cannot reuse rollouts, so both sides get as many new steps as an update holds."""
    steps = SETTINGS.rollout.steps * (1 + SETTINGS.ppo.reused_rollouts)
    settings = with_changes(SETTINGS, {"rollout.steps": steps, "ppo.reused_rollouts": 0})
    segments, precisions = collect(steps), ("auto", "float32")
    trainers = [PPO(SPEC, with_changes(settings, {"ppo.precision": p})) for p in precisions]
    peer = matched(settings, learning_rate=settings.ppo.learning_rate).learn(steps)
    jobs = [partial(trainer.learn, segments, 0) for trainer in trainers]
    theirs, *times = in_turn(peer.train, *jobs, rounds=15)
    samples = steps * SETTINGS.ppo.epochs
    for precision, ours in zip(precisions, times, strict=True):
        print(
            f"PPO update, precision {precision}: {samples / ours:.0f} samples/s, "
            f"Stable-Baselines3 {samples / theirs:.0f}: {theirs / ours:.2f}x"
        )


def inference():
    actor, peer, sampler = new_actor(), matched(SETTINGS), Sampler(_rng())
    batch = ArenaTask(SETTINGS).observation
    single = {key: array[0] for key, array in batch.items()}
    sampled, greedy, their_sampled, their_greedy = in_turn(
        lambda: actor.act(batch, sampler=sampler),
        lambda: actor.act(batch),
        lambda: peer.predict(single),
        lambda: peer.predict(single, deterministic=True),
        rounds=15,
        repeats=100,
    )
    for name, ours, theirs in (
        ("sampled", sampled, their_sampled),
        ("greedy", greedy, their_greedy),
    ):
        print(
            f"Observation to action, {name}: {ours * 1e6:.0f} µs, "
            f"Stable-Baselines3 {theirs * 1e6:.0f} µs: {theirs / ours:.1f}x"
        )


def rollout_buffer(steps=2048, streams=8, epochs=4, size=256):
    rng, spec = _rng(), ArenaTask(WHOLE_FRAMES).spec
    observation = {
        "image": rng.integers(0, 256, (streams, 64, 64, 3), np.uint8),
        "goal_distance": rng.random((streams, 1), np.float32),
    }
    action, number = rng.random((streams, 2), np.float32), rng.random(streams, np.float32)
    ends, tensor = rng.random((steps, streams)) < 0.01, torch.from_numpy(number)
    space = spaces.Dict(
        {key: spaces.Box(0, 255, a.shape[1:], a.dtype.type) for key, a in observation.items()}
    )

    def our_buffer():
        return RolloutBuffer(spec, steps, streams)

    def their_buffer():
        return DictRolloutBuffer(steps, space, spaces.Box(-1, 1, (2,)), "cpu", 0.95, n_envs=streams)

    def ours(buffer):
        buffer.clear()
        for ended in ends:
            columns = {"action": action, "reward": number, "log_prob": number, "terminated": ended}
            buffer.add(observation, observation, **columns)
        rollout = buffer.rollout()
        columns = rollout.columns
        values = columns["value"] = np.tile(number, (steps, 1))
        columns["advantage"], columns["return"] = gae(
            columns["reward"], values, values, ends, columns["truncated"], gamma=0.99, lam=0.95
        )
        for _ in range(epochs):
            for _ in minibatches(rollout, size=size, rng=rng):
                pass

    def theirs(buffer):
        buffer.reset()
        for ended in ends:
            buffer.add(observation, action, number, ended, tensor, tensor)
        buffer.compute_returns_and_advantage(tensor, ends[-1])
        for _ in range(epochs):
            for _ in buffer.get(size):
                pass

    # Each keeps its buffer from one rollout to the next, as in its own training loop.
    our_time, their_time = in_turn(
        partial(ours, our_buffer()), partial(theirs, their_buffer()), rounds=15
    )
    our_bytes = peak_bytes(lambda: ours(our_buffer()))
    their_bytes = peak_bytes(lambda: theirs(their_buffer()))
    print(
        f"Rollout buffer: {our_time * 1e3:.0f} ms and {our_bytes / 1e6:.0f} MB, "
        f"Stable-Baselines3 {their_time * 1e3:.0f} ms and {their_bytes / 1e6:.0f} MB: "
        f"{their_time / our_time:.2f}x"
    )


def priorities(items=1_000_000, size=256):
    """No side stores a transition, so this is the cost of prioritising alone."""
    rng = _rng()
    first, errors = 1 + rng.exponential(size=items), rng.exponential(2, size)
    tree, flat = SumTree(items), first**0.4
    tree.set(np.arange(items), flat)
    peer = cpprb.PrioritizedReplayBuffer(items, {"done": {}}, alpha=0.4)
    peer.add(done=np.zeros(items), priorities=first)

    def ours():
        tree.set(tree.sample(size, rng), np.maximum(errors, 1) ** 0.4)

    def with_cpprb():
        peer.update_priorities(peer.sample(size, beta=0)["indexes"], np.maximum(errors, 1))

    def with_cumulative_sum():
        sums = flat.cumsum()
        flat[sums.searchsorted(rng.random(size) * sums[-1])] = np.maximum(errors, 1) ** 0.4

    our_time, *others = in_turn(ours, with_cpprb, with_cumulative_sum, rounds=15, repeats=20)
    for name, seconds in zip(("cpprb", "a cumulative sum"), others, strict=True):
        print(
            f"LAP: {our_time * 1e6:.0f} µs, {name} {seconds * 1e6:.0f}: {seconds / our_time:.1f}x"
        )


def wire():
    frames = np.load(Path(__file__).parent / "data" / "gazebo_frames.npz")["frames"]
    segment = collect(SETTINGS.rollout.segment_steps, WHOLE_FRAMES)[0][1]
    rollout = segment.rollout
    rollout.observations["image"][:, 0] = frames[: segment.steps]
    rollout.final_observations["image"][:] = frames[-1]
    kind, payload = encode(segment, compress=True)
    received = decode(kind, payload).rollout.observations["image"]
    assert np.array_equal(received, rollout.observations["image"])
    pieces = Sender(new_identity()).pieces(kind, new_identity(), payload)
    size = sum(map(len, pieces)) / segment.steps
    print(f"Wire: {size:.0f} bytes a step, raw {frames[0].nbytes}: {frames[0].nbytes / size:.1f}x")


def rollout_length():
    segments = collect(SETTINGS.rollout.steps)
    updates = 1 + SETTINGS.ppo.reused_rollouts

    def train(trainer, times):
        for _ in range(updates):
            trainer.learn(segments * times, 0)

    for times in (1, 10):
        (seconds,) = in_turn(partial(train, PPO(SPEC, SETTINGS), times), rounds=3)
        memory = peak_bytes(lambda times=times: train(PPO(SPEC, SETTINGS), times))
        print(
            f"An update on {times * SETTINGS.rollout.steps} new steps: "
            f"{seconds / updates * 1e3:.0f} ms, {memory / 1e6:.1f} MB of arrays"
        )


def main(argv=None):
    jobs = (update, inference, rollout_buffer, priorities, wire, rollout_length)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[job.__name__ for job in jobs])
    only = parser.parse_args(argv).only
    prepare_cpu(threads=1)  # The peers run in this process, and gain from it as well.
    for job in jobs:
        if not only or job.__name__ in only:
            job()


if __name__ == "__main__":
    main()
