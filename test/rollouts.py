"""Small synthetic rollouts, collected by the real recorder from the real exported actor."""

import numpy as np

from ros_ppo.acting.actor import Actor, with_weights
from ros_ppo.acting.recorder import Recorder
from ros_ppo.experience import Outcome
from ros_ppo.models.graph import ActorGraph
from ros_ppo.settings import load_settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.spec import ActionSpec, ObservationSpec, Spec

CONTINUOUS = ActionSpec(low=(0, -2), high=(0.5, 2))
MASKED = ActionSpec(choices=(3, 4), masked=True)
VECTOR = Spec(observations={"state": ObservationSpec(shape=(3,))}, action=CONTINUOUS)
CAMERA = Spec(
    observations={
        "image": ObservationSpec(shape=(16, 16, 3), dtype="uint8"),
        "goal_distance": ObservationSpec(shape=(1,)),
    },
    action=CONTINUOUS,
)
TEAM = Spec(
    observations={
        **VECTOR.observations,
        "team_state": ObservationSpec(shape=(6,), critic_only=True),
    },
    action=MASKED,
    agents=2,
)


def small_settings(changes=None):
    small = {
        "threads": 1,
        "device": "cpu",
        "control.mode": "lockstep",
        "rollout.segment_steps": 10,
        "policy.hidden_sizes": [8],
        "policy.image_channels": [4],
        "policy.image_features": 8,
        "policy.memory_size": 4,
        "augment.shift": 0,
        "ppo.precision": "float32",
        "ppo.chunk_length": 4,
        "ppo.minibatch_size": 8,
        "ppo.epochs": 1,
        "td7.hidden_size": 8,
        "td7.batch_size": 8,
        "td7.random_steps": 0,
        "td7.target_period": 4,
        "replay.capacity": 200,
    }
    return load_settings(overrides={**small, **(changes or {})})


def random_observation(spec, streams, rng):
    return {
        key: rng.integers(256, size=(streams, *each.shape), dtype=np.uint8)
        if each.dtype == "uint8"
        else rng.normal(1, 2, (streams, *each.shape)).astype(np.float32)
        for key, each in spec.observations.items()
    }


def exported(network, spec):
    graph = ActorGraph(network, spec)
    return Actor(with_weights(graph.serialized, graph.weights(network)))


def record(spec, settings, actor, *, segments=1, endings=None, takeovers=(), seed=0):
    """`endings` maps `(step, stream)` to an ending. An agent then waits for its team."""
    rng, streams = np.random.default_rng(seed), spec.agents
    recorder = Recorder(spec, streams, settings, rng)
    recorder.set_actor(actor, 0)
    observation, active = random_observation(spec, streams, rng), np.ones(streams, bool)
    step = 0
    while len(recorder.segments) < segments:
        mask = None
        if spec.action.masked:
            mask = rng.random((streams, 7)) < 0.5
            mask[:, [0, 3]] = True
        recorder.act(observation, mask)
        ends = [(endings or {}).get((step, stream)) for stream in range(streams)]
        observation = random_observation(spec, streams, rng)
        terms = rng.normal(size=(streams, len(REWARD_TERMS))).astype(np.float32) * active[:, None]
        outcome = Outcome(observation, terms, ends, active)
        if step in takeovers:
            outcome.takeover, outcome.executed = active, np.tile([0.375, -1.0], (streams, 1))
        recorder.observe(outcome)
        active = active & [ending is None for ending in ends]
        if not active.any():
            observation, active = random_observation(spec, streams, rng), np.ones(streams, bool)
        step += 1
    return recorder.segments


def train_once(learner, seed=0, **options):
    spec, weights = learner.progress.spec, learner.weights()
    actor = Actor(with_weights(weights.graph, weights.tensors))
    segments = record(spec, learner.settings, actor, seed=seed, **options)
    return learner.update([("robot", segment) for segment in segments])
