from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rollouts import CONTINUOUS
from scipy.stats import chisquare

from ros_ppo.buffers import ReplayBuffer
from ros_ppo.buffers.priorities import SumTree
from ros_ppo.errors import RosPpoError
from ros_ppo.spec import ActionSpec, ObservationSpec, Spec

SPEC = Spec(observations={"x": ObservationSpec(shape=(1,))}, action=CONTINUOUS)


def filled(steps, capacity=21, **options):
    replay = ReplayBuffer(SPEC, capacity, seed=0, **options)
    for step in range(steps):
        replay.add({"x": [step]}, [0.5, -1], step, {"x": [step + 1]})
    return replay


def frequencies(replay):
    return np.unique(replay.sample(100_000).indices, return_counts=True)


@pytest.mark.parametrize("steps", [20, 53])
@pytest.mark.parametrize("prioritized", [True, False])
def test_frequencies_match_the_priorities(steps, prioritized):
    replay = filled(steps, prioritized=prioritized)
    stored, errors = np.arange(steps - 20, steps), np.linspace(-30, 8, 20)
    replay.update_priorities(stored, errors)
    indices, counts = frequencies(replay)
    assert indices.tolist() == stored.tolist()
    weights = np.maximum(abs(errors), 1) ** 0.4 if prioritized else np.ones(20)
    assert chisquare(counts, weights / weights.sum() * counts.sum()).pvalue > 0.001


def test_a_tree_of_several_levels():
    tree, places = SumTree(100_000), np.array([0, 15, 16, 4097, 99_999])
    tree.set(places, np.arange(1.0, 6))
    drawn, counts = np.unique(tree.sample(15_000, np.random.default_rng(0)), return_counts=True)
    assert drawn.tolist() == places.tolist()
    assert chisquare(counts, 1000 * np.arange(1, 6)).pvalue > 0.001


@settings(deadline=None, derandomize=True)
@given(
    st.integers(1, 3),
    st.integers(7, 70),
    st.lists(
        st.tuples(st.integers(0, 2), st.sampled_from(["", "", "", "done", "limit", "gap"])),
        min_size=1,
        max_size=40,
    ),
)
def test_against_a_plain_list(frames, capacity, events):
    image = ObservationSpec(shape=(1, 1, frames), dtype="uint8", frames=frames)
    replay = ReplayBuffer(Spec(observations={"x": image}, action=CONTINUOUS), capacity, seed=0)
    pixels, stacks, plain = iter(range(256)), {}, []
    for number, (stream, event) in enumerate(events):
        if event == "gap":  # A lost segment: the stack goes on from frames never stored.
            before = [next(pixels) for _ in range(frames)]
            stacks.pop(stream, None)
        else:
            before = stacks.pop(stream, None) or [next(pixels)] * frames
        after = [*before[1:], next(pixels)]
        if event not in ("done", "limit"):
            stacks[stream] = after
        first, second = ({"x": np.array([[each]], np.uint8)} for each in (before, after))
        ends = {"terminated": event == "done", "truncated": event == "limit"}
        replay.add(first, [0, 0], number, second, stream=stream, **ends)
        plain.append((before, after, 0.0 if event == "done" else 0.5))
    sample = replay.sample(1000, gamma=0.5)
    numbers = sample.reward.int().tolist()
    found = zip(
        sample.observations["x"][:, 0, 0].tolist(),
        sample.next_observations["x"][:, 0, 0].tolist(),
        sample.discount.tolist(),
        strict=True,
    )
    assert list(found) == [plain[number] for number in numbers]
    assert len(set(numbers)) == len(replay)
    assert len(plain) - 1 in numbers
    if replay.written <= capacity:
        assert len(replay) == len(plain)
        assert replay.written == next(pixels), "each frame is stored once"


def test_n_step_returns_stop_at_the_end_of_an_episode():
    replay = filled(3)
    replay.add({"x": [3]}, [0, 0], 3, {"x": [4]}, terminated=True)
    replay.add({"x": [10]}, [0, 0], 8, {"x": [11]})
    sample = replay.sample(200, gamma=0.5, n_step=3)
    columns = (
        sample.observations["x"],
        sample.reward,
        sample.discount,
        sample.next_observations["x"],
    )
    assert set(zip(*(each.flatten().tolist() for each in columns), strict=True)) == {
        (0, 1, 0.125, 3),
        (1, 2.75, 0, 4),
        (2, 3.5, 0, 4),
        (3, 3, 0, 4),
        (10, 8, 0.5, 11),
    }


@settings(deadline=None, derandomize=True)
@given(
    st.integers(3, 40),
    st.lists(
        st.tuples(
            st.integers(0, 1),
            st.sampled_from(["", "", "", "done", "done", "limit", "gap"]),
            st.sampled_from([None, None, (0.5, 1), (0.5, 1), (0.5, -2), (1, 1)]),
        ),
        max_size=40,
    ),
)
def test_outcomes_against_a_plain_list(capacity, events):
    replay = ReplayBuffer(SPEC, capacity, seed=0)
    seen, episodes, rest_of_episode = {}, {0: [], 1: []}, {}
    for number, (stream, event, worth) in enumerate(events):
        if event == "gap":
            seen[stream], episodes[stream] = -number - 1, []
        ends = {"terminated": event == "done", "truncated": event == "limit"}
        before, seen[stream] = seen.get(stream, -100), number
        replay.add({"x": [before]}, [0, 0], number, {"x": [number]}, stream=stream, **ends)
        episodes[stream].append(number)
        if event == "done":
            rest_of_episode |= {n: episodes[stream][i:] for i, n in enumerate(episodes[stream])}
        if any(ends.values()):
            episodes[stream] = []
        if worth:
            gamma, replay.reward_weights[0] = worth
            sample = replay.sample(200, gamma=gamma)
            wanted = [
                worth[1] * np.polyval(rest_of_episode[n][::-1], gamma)
                if n in rest_of_episode
                else -np.inf
                for n in sample.reward_terms[:, 0].tolist()
            ]
            np.testing.assert_allclose(sample.outcome, wanted, rtol=1e-5)


def test_new_transitions_take_the_maximum_until_it_is_reset():
    replay = filled(1, alpha=1)
    replay.update_priorities(np.array([0]), [9])
    replay.update_priorities(np.array([0]), [1])
    replay.add({"x": [1]}, [0, 0], 0, {"x": [2]})
    assert frequencies(replay)[1] / 100_000 == pytest.approx([0.1, 0.9], abs=0.01)
    replay.update_priorities(np.array([1]), [2])
    replay.reset_max_priority()
    assert replay.max_priority == 2


def test_a_priority_for_an_overwritten_slot_is_ignored():
    replay = filled(30)
    replay.update_priorities(np.array([0]), [1e6])
    assert chisquare(frequencies(replay)[1]).pvalue > 0.001


def test_actions_are_normalised_or_left():
    assert filled(1).sample(1).action.tolist() == [[1, -0.5]]
    assert filled(1, normalize_actions=False).sample(1).action.tolist() == [[0.5, -1]]


def test_a_changed_reward_weight_applies_to_old_data():
    replay = ReplayBuffer(SPEC, 5, reward_terms=2)
    replay.add({"x": [0]}, [0, 0], [1, 2], {"x": [1]})
    replay.reward_weights = np.array([10, -1], np.float32)
    assert replay.sample(1).reward.item() == 8


def test_100_000_camera_frames_take_under_1_4_gb(monkeypatch):
    camera = ObservationSpec(shape=(64, 64, 12), dtype="uint8", frames=4)
    spec = Spec(observations={"image": camera}, action=CONTINUOUS)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1.4e9))
    # In episodes of 10 steps, whose last frames take a slot each.
    replay = ReplayBuffer(spec, 110_000)
    assert sum(array.nbytes for array in replay._slots.values()) <= replay.nbytes < 1.4e9
    with pytest.raises(RosPpoError, match=r"needs 2.5 GB.*replay.capacity"):
        ReplayBuffer(spec, 200_000)


def test_clear_errors():
    with pytest.raises(RosPpoError, match="empty"):
        filled(0).sample(1)
    with pytest.raises(RosPpoError, match="NaN"):
        filled(1).update_priorities(np.array([0]), [np.nan])
    with pytest.raises(ValueError, match="dimension 1: low 1.0 must be below"):
        ActionSpec(low=(0, 1), high=(1, 1))
