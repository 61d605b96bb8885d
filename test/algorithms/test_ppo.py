import copy

import numpy as np
import pytest
import torch
from rollouts import CAMERA, TEAM, VECTOR, exported, record, small_settings

from ros_ppo.algorithms import PPO, NonFiniteUpdateError
from ros_ppo.models.distributions import score

STAGGERED = {(2, 0): "success", (3, 1): "timeout", (5, 1): "collision", (8, 0): "timeout"}


def collected(spec, changes=None, **options):
    ppo = PPO(spec, small_settings(changes))
    with torch.no_grad():  # An untrained policy hardly depends on its input.
        ppo.model.action_head.weight.mul_(100)
    segments = record(spec, ppo.settings, exported(ppo.model, spec), **options)
    return ppo, segments[-1].rollout


def gradients(ppo, rollout):
    (batch,) = ppo.draw(ppo.annotate(rollout))
    return torch.cat(
        [a.flatten() for a in torch.autograd.grad(ppo.loss(batch)[0], [*ppo.model.parameters()])]
    )


@pytest.mark.parametrize("memory", ["none", "gru", "lstm"])
@pytest.mark.parametrize("sampling", ["steps", "chunks", "sequences"])
@pytest.mark.parametrize(("spec", "segments"), [(TEAM, 1), (CAMERA, 2)], ids=["team", "camera"])
def test_recomputed_log_probabilities_are_the_collectors(spec, segments, memory, sampling):
    changes = {"policy.memory": memory, "ppo.sampling": sampling}
    ppo, rollout = collected(
        spec, changes, endings={**STAGGERED, (12, 0): "done"}, segments=segments
    )
    for batch in ppo.draw(ppo.annotate(rollout)):
        seen = ppo.evaluate(batch)
        columns = {key: column[batch.valid] for key, column in batch.columns.items()}
        parameters, value = (each[batch.valid].detach() for each in seen[:2])
        scored = score(spec.action, parameters, columns["action"], columns.get("action_mask"))
        np.testing.assert_allclose(scored.log_prob, columns["log_prob"], atol=1e-4, rtol=0)
        np.testing.assert_allclose(value, columns["value"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("memory", ["none", "gru"])
def test_bfloat16_leaves_the_ratio_at_one_and_the_gradient_as_it_was(memory):
    changes = {"policy.memory": memory, "policy.image_channels": [4, 6], "ppo.minibatches": 1}
    exact, rollout = collected(CAMERA, changes)
    reduced = collected(CAMERA, {**changes, "ppo.precision": "bfloat16"})[0]
    annotated = reduced.annotate(rollout)
    statistics = reduced.loss(next(reduced.draw(annotated)))[1]
    assert statistics["clip_fraction"] == 0
    assert statistics["kl"] < 1e-6
    lag = annotated.columns["proximal_log_prob"] - rollout.columns["log_prob"]
    assert 0 < np.abs(lag).max() < 0.05
    assert torch.cosine_similarity(gradients(reduced, rollout), gradients(exact, rollout), 0) > 0.99
    assert reduced.update(rollout)["value_loss"] == pytest.approx(
        exact.update(rollout)["value_loss"], rel=0.02
    )


@pytest.mark.parametrize("memory", ["none", "lstm"])
@pytest.mark.parametrize("sampling", ["steps", "chunks", "sequences"])
def test_padded_and_inactive_entries_change_no_gradient(memory, sampling):
    changes = {"policy.memory": memory, "ppo.sampling": sampling, "ppo.minibatches": 1}
    ppo, rollout = collected(TEAM, changes, endings=STAGGERED)
    rollout.lengths[1] = 9
    spoiled, absent = copy.deepcopy(rollout), ~rollout.active
    assert absent.sum() == 5
    for array in (*spoiled.observations.values(), *spoiled.columns.values()):
        if array.dtype.kind == "f":
            array[absent] = np.nan
    spoiled.columns["action"][absent] = 99
    torch.testing.assert_close(gradients(ppo, spoiled), gradients(ppo, rollout))


def test_takeovers_stay_out_of_the_loss():
    ppo, rollout = collected(VECTOR, {"ppo.minibatches": 1}, takeovers=(4, 5))
    assert rollout.columns["action"][4, 0].tolist() == [0.5, -0.5]
    before = gradients(ppo, rollout)
    rollout.columns["action"][4:6], rollout.columns["reward"][4:6] = -1, 1000
    torch.testing.assert_close(gradients(ppo, rollout), before)


def test_returns_bootstrap_from_denormalised_final_values():
    endings = {(2, 0): "timeout", (5, 0): "collision"}
    ppo, rollout = collected(VECTOR, {"ppo.gamma": 0.5}, endings=endings)
    head = ppo.model.value_head
    head.mean.fill_(100), head.std.fill_(7)
    finals = {"state": torch.tensor(rollout.final_observations["state"])}
    values = (
        100 + 7 * ppo.model.value(ppo.model.encoders(finals), torch.zeros(3, 0)).detach().numpy()
    )
    expected = rollout.columns["reward"][[2, 5, 9], 0] + 0.5 * values * [1, 0, 1]
    assert ppo.annotate(rollout).columns["return"][[2, 5, 9], 0] == pytest.approx(expected)


def test_rescaling_the_values_changes_no_prediction():
    head, features = PPO(VECTOR, small_settings()).model.value_head, torch.randn(5, 8)
    head.rescale(torch.tensor([1.0, 3.0]))
    before = head.denormalize(head(features))
    head.rescale(torch.tensor([50.0, 90.0]))
    torch.testing.assert_close(head.denormalize(head(features)), before, atol=1e-4, rtol=0)


def test_lag_weights_the_loss_and_is_not_clipped():
    changes = {"ppo.minibatches": 1, "ppo.normalize_advantages": False}
    ppo, rollout = collected(VECTOR, changes)
    fresh = ppo.loss(next(ppo.draw(ppo.annotate(rollout))))[1]
    rollout.columns["log_prob"] += np.log(2)
    late = ppo.loss(next(ppo.draw(ppo.annotate(rollout))))[1]
    assert late["policy_loss"].item() == pytest.approx(fresh["policy_loss"].item() / 2, rel=1e-4)
    assert late["clip_fraction"] == 0


@pytest.mark.parametrize(("weight", "direction"), [(0.0, 0), (0.1, -1)])
def test_the_saturation_penalty_moves_a_mean_that_no_reward_can(weight, direction):
    ppo, rollout = collected(VECTOR, {"ppo.saturation_weight": weight})
    head = ppo.model.action_head
    with torch.no_grad():
        head.weight.zero_(), head.bias.fill_(21)
    rollout.columns["action"][:] = 1
    assert ppo.update(rollout)["saturation_loss"] == pytest.approx(2 * 20**2, rel=0.05)
    assert (head.bias - 21).sign().tolist() == [direction] * 2


def test_a_non_finite_update_is_undone():
    ppo, rollout = collected(VECTOR)
    ppo.update(rollout)
    before = ppo.state()
    rollout.columns["reward"][3] = np.nan
    with pytest.raises(NonFiniteUpdateError):
        ppo.update(rollout)
    torch.testing.assert_close(ppo.state(), before, atol=0, rtol=0)


def test_schedule_and_early_stop():
    ppo, rollout = collected(VECTOR, {"ppo.epochs": 50, "ppo.learning_rate": 0.2})
    statistics = ppo.update(rollout, progress=0.75)
    assert statistics["learning_rate"] == pytest.approx(0.05)
    assert statistics["minibatches"] < 100


def test_unavailable_actions_are_never_sampled_and_have_no_entropy():
    _, rollout = collected(TEAM, {"rollout.segment_steps": 100})
    action, mask = rollout.columns["action"], rollout.columns["action_mask"]
    assert np.take_along_axis(mask, action + [0, 3], -1).all()
    mask = torch.tensor([1, 0, 1, 1, 0, 0, 0]).bool()
    scored = score(TEAM.action, torch.zeros(7), torch.tensor([2, 0]), mask)
    assert [each.item() for each in scored] == pytest.approx([-np.log(2), np.log(2)])


def test_the_clipped_normal_sums_to_one():
    actions = torch.linspace(-1, 1, 2001)[:, None]
    chance = score(VECTOR.action, torch.tensor([0.7, -0.3]), actions).log_prob.exp().numpy()
    assert chance[0] + chance[-1] + chance[1:-1].sum() / 1000 == pytest.approx(1, abs=1e-3)


def test_behaviour_cloning_fits_the_recorded_actions():
    ppo, rollout = collected(VECTOR, {"ppo.learning_rate": 0.03, "rollout.segment_steps": 32})
    wanted = np.tanh(rollout.observations["state"][..., :2] / 4) * 0.9
    rollout.columns["action"][:] = wanted
    ppo.clone_behavior(rollout, 150)
    found = exported(ppo.model, VECTOR).act({"state": rollout.observations["state"][:, 0]}).action
    assert abs(found - wanted[:, 0]).mean() < 0.08


@pytest.mark.parametrize(
    ("changes", "progress", "narrowed"),
    [
        ({"ppo.final_std": 0.25}, 1.0, True),
        ({"ppo.final_std": 0.25}, 0.1, False),
        ({"ppo.final_std": 0.25, "ppo.schedule": "constant"}, 1.0, False),
        ({}, 1.0, False),
    ],
)
def test_the_noise_narrows_by_the_end_of_a_run(changes, progress, narrowed):
    ppo, rollout = collected(CAMERA, changes)
    ppo.update(rollout, progress)
    expected = 0.25 if narrowed else ppo.settings.policy.initial_std
    assert ppo.model.log_std.exp().tolist() == pytest.approx([expected] * 2, rel=0.05)
