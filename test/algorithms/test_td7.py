import numpy as np
import pytest
import torch
from rollouts import TEAM, VECTOR, exported, small_settings

from ros_ppo.algorithms import TD7, NonFiniteUpdateError
from ros_ppo.algorithms.td7.assessment import Assessment
from ros_ppo.buffers import ReplayBuffer
from ros_ppo.errors import RosPpoError
from ros_ppo.experience import Episode
from ros_ppo.models.augment import augment
from ros_ppo.settings.learning import AugmentSettings

STATE = {"state": np.ones(3, np.float32)}


def bandit(reward, *, demonstrated=None, terminated=True):
    replay = ReplayBuffer(VECTOR, 500, normalize_actions=False, seed=0)
    for action in np.random.default_rng(0).uniform(-1, 1, (200, 2)):
        taken = demonstrated or action
        replay.add(STATE, taken, reward(action), STATE, terminated=terminated)
    return replay


def trained(replay, changes=None, recorded=0):
    quick = {"td7.learning_rate": 0.01, "td7.batch_size": 64, "td7.hidden_size": 16}
    td7 = TD7(VECTOR, small_settings({**quick, **(changes or {})}))
    td7.recorded = recorded
    td7.update(replay, 200)
    return td7


def learned_action(replay, changes=None, **options):
    actor = trained(replay, changes, **options).model.actor
    return exported(actor, VECTOR).act({"state": STATE["state"][None]}).action[0]


def noise_of(actor):
    distribution, _ = actor.act({"state": torch.ones(1, 3)}, torch.zeros(1, 0))
    return distribution[0, 2:].exp().tolist()


def test_finds_the_best_action():
    action = learned_action(bandit(lambda action: action[0] - action[1]))
    assert action == pytest.approx([1, -1], abs=0.1)


@pytest.mark.parametrize("n_step", [1, 2])
def test_values_are_bootstrapped_across_steps(n_step):
    """The first action pays only two steps later, and no episode is stored whole."""
    replay = ReplayBuffer(VECTOR, 2000, normalize_actions=False, seed=0)
    rng = np.random.default_rng(0)

    def at(step, side):
        return {"state": np.float32([step == 1, step == 2, side]) * 2}

    for _ in range(150):
        first, second, last = rng.uniform(-1, 1, (3, 2))
        side = first[0]
        replay.add(at(0, 0), first, -0.25 * side, at(1, side))
        replay.add(at(1, side), second, 0, at(2, side), truncated=True)
        replay.add(at(2, side), last, 2 + 2 * side, at(2, side), terminated=True)
    changes = {"td7.gamma": 0.7, "td7.n_step": n_step, "td7.entropy_bonus": 0}
    td7 = trained(replay, {**changes, "td7.weight_decay": 0, "td7.learning_rate": 0.003})
    td7.update(replay, 200)
    model, states = td7.model, torch.tensor(np.array([at(n, n > 0)["state"] for n in range(3)]))
    action = model.actor.act({"state": states}, None)[0][:, :2]
    state = model.actor.encoders({"state": states})["state"]
    embedded = model.actor.embedding.state(state)
    inputs = torch.cat([state, action], 1), model.actor.embedding(embedded, action), embedded
    assert action[0, 0] > 0.8
    values = model.critics(*inputs).mean(1).tolist()
    assert values == pytest.approx([0.49 * 4 - 0.25, 0.7 * 4, 4], abs=0.3)


def test_the_cloning_term_follows_demonstrations():
    replay = bandit(lambda _: 1, demonstrated=[0.5, -0.3])
    action = learned_action(replay, {"td7.cloning_weight": 100}, recorded=replay.written)
    assert action == pytest.approx([0.5, -0.3], abs=0.1)


def test_recorded_steps_are_cloned_among_later_ones():
    replay = bandit(lambda _: 1, demonstrated=[0.5, -0.3])
    recorded = replay.written
    for _ in range(40):
        replay.add(STATE, [-1, 1], 1, STATE, terminated=True)
    action = learned_action(replay, {"td7.cloning_weight": 100}, recorded=recorded)
    assert action == pytest.approx([0.5, -0.3], abs=0.1)


def test_the_margin_alone_makes_a_recorded_action_the_best_of_equals():
    replay = bandit(lambda _: 1, demonstrated=[0.5, -0.3])
    recorded = replay.written
    for action in np.random.default_rng(0).uniform(-1, 1, (40, 2)):
        replay.add(STATE, action, 1, STATE, terminated=True)
    changes = {"td7.cloning_weight": 0, "td7.entropy_bonus": 0}
    assert learned_action(replay, changes, recorded=recorded) == pytest.approx([0.5, -0.3], abs=0.2)


@pytest.mark.parametrize(("usual", "crash"), [(1, -1), (-1, -6)])
def test_recorded_steps_that_led_to_a_crash_are_not_imitated(usual, crash):
    replay = bandit(lambda _: usual, demonstrated=[0.5, -0.3])
    for _ in range(50):
        replay.add(STATE, [-1, 1], crash, STATE, terminated=True)
    action = learned_action(replay, {"td7.cloning_weight": 100}, recorded=replay.written)
    assert action == pytest.approx([0.5, -0.3], abs=0.1)


def test_the_robots_own_steps_overrule_a_poor_recording():
    replay = ReplayBuffer(VECTOR, 500, normalize_actions=False, seed=0)
    for _ in range(10):
        replay.add(STATE, [-1, 1], 0.5, STATE, terminated=True)
    recorded = replay.written
    for action in np.random.default_rng(0).uniform(-1, 1, (200, 2)):
        replay.add(STATE, action, 2.5 + action[0] - action[1], STATE, terminated=True)
    assert learned_action(replay, recorded=recorded) == pytest.approx([1, -1], abs=0.3)


@pytest.mark.parametrize("term", ["td7.cloning_weight", "td7.cloning_margin"])
def test_the_robots_own_steps_are_not_cloned(term):
    heavy, none = (learned_action(bandit(sum), {term: weight}) for weight in (100, 0))
    assert heavy.tolist() == none.tolist()


def test_readings_far_beyond_those_of_the_random_steps_stay_apart():
    encoders = TD7(VECTOR, small_settings()).model.actor.encoders
    ones = torch.ones(2, *VECTOR.observations["state"].shape)
    encoders.update_statistics({"state": ones.numpy() * [[-1], [1]]}, np.ones(2, bool))
    fast, faster = encoders({"state": ones * torch.tensor([[20], [30]])})["state"]
    torch.testing.assert_close(faster, 1.5 * fast)


def test_targets_are_clipped_and_copies_move_a_generation_at_a_time():
    td7 = TD7(VECTOR, small_settings({"td7.target_period": 3, "td7.n_step": 1}))
    model, replay = td7.model, bandit(lambda _: 2, terminated=False)
    first = torch.nn.utils.parameters_to_vector(model.embedding.parameters()).detach()
    assert "policy_loss" not in td7.update(replay, 1)
    assert td7.update(replay, 2)["q"] == 2, "no value but 0 has been seen yet"
    assert model.target_range.tolist() == [0, 2]
    trained, fixed, target = (
        torch.nn.utils.parameters_to_vector(each.embedding.parameters())
        for each in (model, model.actor, model.target_actor)
    )
    assert torch.equal(fixed, trained) and torch.equal(target, first)
    assert not torch.equal(trained, first)


@pytest.mark.parametrize(
    ("last_reward", "terminated", "target"), [(8, True, 1.75), (-8, True, 1), (8, False, 1)]
)
def test_a_target_rises_towards_a_better_outcome_and_never_falls(last_reward, terminated, target):
    replay = ReplayBuffer(VECTOR, 10, alpha=1, normalize_actions=False, seed=0)
    replay.add(STATE, [0, 0], 1, STATE)
    replay.add(STATE, [0, 0], last_reward, STATE, terminated=terminated)
    replay.update_priorities(np.array([0]), [1e12])  # Only the first step is drawn.
    changes = {"td7.n_step": 1, "td7.gamma": 0.375, "td7.outcome_weight": 0.25}
    assert TD7(VECTOR, small_settings(changes)).update(replay, 1)["q"] == target


def test_the_reward_model_learns_a_small_term_beside_a_large_one():
    replay = ReplayBuffer(VECTOR, 500, reward_terms=2, normalize_actions=False, seed=0)
    for action in np.random.default_rng(0).uniform(-1, 1, (200, 2)):
        replay.add(STATE, action, action * (1e-3, 1e3), STATE, terminated=True)
    td7 = TD7(VECTOR, small_settings({"td7.learning_rate": 0.01, "td7.batch_size": 64}))
    assert td7.update(replay, 1)["reward_loss"] > 0.5
    td7.update(replay, 100)
    assert td7.update(replay, 5)["reward_loss"] < 0.05


def test_the_noise_stays_wide_only_on_an_action_that_does_not_matter():
    actor = trained(bandit(lambda action: -2 * abs(action[0]))).model.actor
    careful, careless = noise_of(actor)
    assert 0.1 <= careful < 0.35 and 0.7 < careless <= 1


def test_with_no_entropy_bonus_the_noise_is_its_setting():
    changes = {"td7.entropy_bonus": 0, "td7.exploration_noise": 0.3}
    assert noise_of(trained(bandit(sum), changes).model.actor) == pytest.approx([0.3, 0.3])


def test_the_random_steps_span_the_whole_range():
    assert noise_of(TD7(VECTOR, small_settings()).model.actor) == [1, 1]


def test_a_non_finite_update_is_undone():
    td7, replay = TD7(VECTOR, small_settings()), bandit(lambda _: 1)
    td7.update(replay, 2)
    before, replay.reward_weights = td7.state(), np.array([np.nan], np.float32)
    with pytest.raises(NonFiniteUpdateError):
        td7.update(replay, 2)
    torch.testing.assert_close(td7.state(), before, atol=0, rtol=0)


def test_discrete_actions_are_refused():
    with pytest.raises(RosPpoError, match="continuous"):
        TD7(TEAM, small_settings())


def test_a_policy_is_judged_by_its_worst_episode():
    assessment = Assessment(torch.zeros(2))

    def judge(*returns, weight=1.0):
        episodes = [Episode(ending="done", length=1, terms={"custom": each}) for each in returns]
        return assessment.judge(episodes, 3, np.array([weight]))

    verdicts = [judge(5, 9), judge(7), judge(100), judge(4), judge(6, 6, 6)]
    assert verdicts == ["undecided", "better", "undecided", "worse", "better"]
    assert judge(-1, -1, -1, weight=0.5) == "better", "the old returns are in other units"


def test_random_shifts_move_all_channels_together_within_bounds():
    torch.manual_seed(0)
    images = torch.zeros(300, 9, 9, 3, dtype=torch.uint8)
    images[:, 4, 4] = torch.tensor([1, 2, 3])
    shifted = augment({"image": images}, AugmentSettings(shift=1))["image"]
    _, rows, columns = shifted[..., 0].nonzero().T
    assert (shifted[torch.arange(300), rows, columns] == images[:, 4, 4]).all()
    assert set((rows * 10 + columns).tolist()) == {33, 34, 35, 43, 44, 45, 53, 54, 55}
