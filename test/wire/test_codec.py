import copy
import dataclasses

import numpy as np
import pytest

from ros_ppo.buffers import RolloutBuffer
from ros_ppo.experience import Episode
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.settings.robot import RewardSettings
from ros_ppo.spec import ActionSpec, ObservationSpec, Spec
from ros_ppo.wire import codec
from ros_ppo.wire.codec import check_segment, decode, encode
from ros_ppo.wire.framing import RefusedError
from ros_ppo.wire.messages import Hello, Segment, Status, Weights

SPEC = Spec(
    observations={
        "image": ObservationSpec(shape=(8, 6, 3), dtype="uint8"),
        "goal_distance": ObservationSpec(shape=(1,)),
    },
    action=ActionSpec(low=(0, -1), high=(1, 1)),
)


@pytest.fixture
def segment():
    rng = np.random.default_rng(0)

    def observation():
        image = rng.integers(256, size=(1, 8, 6, 3), dtype=np.uint8)
        return {"image": image, "goal_distance": rng.random((1, 1), np.float32)}

    buffer = RolloutBuffer(SPEC, 5, reward_terms=len(REWARD_TERMS))
    for step in range(5):
        action = rng.uniform(-1, 1, (1, 2))
        buffer.add(
            observation(), observation(), action=action, reward=[step], truncated=[step == 2]
        )
    return Segment(
        first_step=10,
        steps=5,
        episodes=[Episode(ending="timeout", length=3, terms={"step": -0.03})],
        reward_weights=RewardSettings(),
        rollout=copy.deepcopy(buffer.rollout()),
    )


@pytest.mark.parametrize("compress", [False, True])
def test_a_segment_arrives_exactly(segment, compress):
    received = decode(*encode(segment, compress=compress))
    assert received.model_dump() == segment.model_dump()
    np.testing.assert_equal(*(dataclasses.asdict(each.rollout) for each in (received, segment)))
    check_segment(received, SPEC, 0)


def test_hello_and_status_arrive_exactly():
    hello = Hello(name="/a", spec=SPEC, version=-1, steps_taken=3, steps_sent=2, segments_sent=1)
    status = Status(version=4, allowances={"a": 2}, finished=True)
    assert [decode(*encode(each)) for each in (hello, status)] == [hello, status]


def test_a_transposed_weight_arrives_as_it_reads():
    tensors = {"w": np.arange(6, dtype=np.float32).reshape(2, 3).T}
    received = decode(*encode(Weights(version=3, graph=b"graph", tensors=tensors)))
    assert (received.version, received.graph) == (3, b"graph")
    assert received.tensors["w"].tolist() == [[0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_numbers_are_refused(segment, value):
    segment.rollout.columns["reward"][1] = value
    weights = Weights(version=1, graph=b"graph", tensors={"w": np.float32([value])})
    for message in (segment, weights):
        with pytest.raises(RefusedError, match="non_finite"):
            decode(*encode(message))


@pytest.mark.parametrize("compress", [False, True])
def test_a_cut_payload_or_a_wrong_kind_is_refused(segment, compress):
    kind, payload = encode(segment, compress=compress)
    wrong = [(kind, payload[:size]) for size in range(0, len(payload), 97)]
    for each in [*wrong, (kind ^ 0x80, payload), (kind + 1, payload), (kind + 9, payload)]:
        with pytest.raises(RefusedError):
            decode(*each)


def test_a_payload_that_would_unpack_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(codec, "MAX_PIECES", 1)
    weights = Weights(version=1, graph=b"graph", tensors={"w": np.zeros(100_000, np.float32)})
    with pytest.raises(RefusedError, match="oversized"):
        decode(*encode(weights, compress=True))


def without_first_final(rollout):
    rollout.final_index = rollout.final_index[1:]
    rollout.final_observations = {k: v[1:] for k, v in rollout.final_observations.items()}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rollout: rollout.observations.pop("image"),
        lambda rollout: rollout.observations.update(goal_distance=np.zeros((5, 1, 1))),
        lambda rollout: rollout.columns.pop("log_prob"),
        lambda rollout: rollout.columns["action"].fill(1e6),
        lambda rollout: rollout.lengths.fill(4),
        lambda rollout: rollout.final_index.fill(5),
        without_first_final,
    ],
)
def test_a_segment_that_does_not_fit_the_spec_is_refused(segment, spoil):
    spoil(segment.rollout)
    with pytest.raises(RefusedError, match="damaged"):
        check_segment(segment, SPEC, 0)
