"""PPO's loss, against one built from torch's own distributions and recurrent cells."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from rollouts import CAMERA, MASKED, TEAM, VECTOR, exported, record, small_settings
from torch.distributions import Categorical, Normal

from ros_ppo.algorithms import PPO
from ros_ppo.spec import ObservationSpec, Spec

TWO_CAMERAS = Spec(
    observations={
        "front": ObservationSpec(shape=(13, 18, 1), dtype="uint8"),
        "middle": ObservationSpec(shape=(2,)),
        "overhead": ObservationSpec(shape=(8, 8, 1), critic_only=True),
    },
    action=MASKED,
)


def textbook_scores(spec, parameters, columns):
    action = columns["action"]
    if spec.discrete:
        logits = parameters.masked_fill(~columns["action_mask"], -1e9)
        laws = [Categorical(logits=part) for part in logits.split(list(spec.choices), -1)]
        log_prob = sum(law.log_prob(action[:, n]) for n, law in enumerate(laws))
        return log_prob, sum(law.entropy() for law in laws)
    mean, log_std = parameters.chunk(2, -1)
    law = Normal(mean, log_std.exp())
    tail = torch.special.log_ndtr((mean - action) * action / law.scale)
    return torch.where(action.abs() < 1, law.log_prob(action), tail).sum(-1), law.entropy().sum(-1)


def step_by_step(model, batch):
    blank = torch.zeros(1, batch.valid.shape[1], 0)
    actor, critic = (batch.columns.get(key, blank)[0] for key in ("actor_memory", "critic_memory"))
    distributions, values = [], []
    for row, kept in enumerate(~batch.starts[..., None]):
        observations = {key: each[row] for key, each in batch.observations.items()}
        last = batch.columns.get("last_action", blank.expand(len(batch.valid), -1, -1))[row]
        distribution, memory = model.act(observations, torch.cat([actor * kept, last], -1))
        actor = memory[:, : model.state_size]
        hidden = model.critic(model.encoders(observations), last)
        hidden, critic = model.critic.memory.step(hidden, critic * kept)
        distributions.append(distribution)
        values.append(model.value_head(hidden))
    return SimpleNamespace(distribution=torch.stack(distributions), value=torch.stack(values))


def textbook_loss(ppo, batch):
    settings = ppo.settings.ppo
    seen = step_by_step(ppo.model, batch)
    columns = {key: column[batch.valid] for key, column in batch.columns.items()}
    parameters = seen.distribution[batch.valid]
    log_prob, entropy = textbook_scores(ppo.spec.action, parameters, columns)
    ratio = (log_prob - columns["proximal_log_prob"]).exp()
    clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
    lag = (columns["proximal_log_prob"] - columns["log_prob"]).exp().clamp(max=3)
    gain = lag * torch.min(ratio * columns["advantage"], clipped * columns["advantage"])
    head = ppo.model.value_head
    error = seen.value[batch.valid] - (columns["return"] - head.mean) / head.std
    loss = settings.value_weight * error**2 - gain - settings.entropy_bonus * entropy
    if not ppo.spec.action.discrete:
        beyond = (parameters.chunk(2, -1)[0].abs() - 1).relu()
        loss = loss + settings.saturation_weight * beyond.square().sum(-1)
    return loss.mean()


def both_gradients(spec, changes):
    """On late steps, some taken over, some way into an update."""
    settings = {"ppo.minibatches": 1, "ppo.entropy_bonus": 0.3, "rollout.segment_steps": 30}
    ppo = PPO(spec, small_settings({**settings, **changes}))
    with torch.no_grad():
        ppo.model.action_head.weight.mul_(100)
    takeovers = () if spec.action.discrete else (4, 5)
    actor = exported(ppo.model, spec)
    (segment,) = record(spec, ppo.settings, actor, endings={(7, 0): "timeout"}, takeovers=takeovers)
    ppo.model.value_head.rescale(torch.tensor([-1.0, 2.0]))
    rollout = ppo.annotate(segment.rollout)
    shifts = np.random.default_rng(0).normal(0, 0.5, rollout.valid.shape)
    rollout.columns["proximal_log_prob"] += shifts
    (batch,) = ppo.draw(rollout)
    weights = list(ppo.model.parameters())
    expected = torch.autograd.grad(textbook_loss(ppo, batch), weights)
    loss, statistics = ppo.loss(batch)
    assert 0 < statistics["clip_fraction"] < 1
    return torch.autograd.grad(loss, weights), expected


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"policy.hidden_sizes": [], "policy.initial_std": 2.0},
        {"policy.hidden_sizes": [7, 5], "policy.activation": "relu", "policy.memory": "gru"},
        {"policy.image_channels": [3, 4, 5], "policy.activation": "elu", "policy.memory": "lstm"},
    ],
)
@pytest.mark.parametrize(
    "spec", [VECTOR, CAMERA, TEAM, TWO_CAMERAS], ids=["vector", "camera", "team", "two cameras"]
)
def test_its_gradient_is_the_textbooks(spec, changes):
    torch.testing.assert_close(*both_gradients(spec, changes), atol=1e-4, rtol=1e-3)


def test_an_action_that_the_policy_had_ruled_out_neither_overflows_nor_stops_the_update():
    ppo = PPO(VECTOR, small_settings({"ppo.minibatches": 1}))
    rollout = ppo.annotate(record(VECTOR, ppo.settings, exported(ppo.model, VECTOR))[0].rollout)
    rollout.columns["proximal_log_prob"][3] = -1000
    loss, statistics = ppo.loss(next(ppo.draw(rollout)))
    assert all(
        each.isfinite().all() for each in torch.autograd.grad(loss, [*ppo.model.parameters()])
    )
    assert statistics["kl"] < 1e-6
