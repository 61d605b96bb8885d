"""TD7's gradients, against those of the paper's losses written out in one piece."""

import copy

import numpy as np
import pytest
import torch
from rollouts import small_settings
from torch import nn

from ros_ppo.algorithms import TD7
from ros_ppo.buffers import ReplayBuffer
from ros_ppo.models.encoders import joined
from ros_ppo.spec import ActionSpec, ObservationSpec, Spec

ACTION = ActionSpec(low=(-1,) * 3, high=(1,) * 3)
RECORDED = 40
SPECS = {
    "vector": Spec(observations={"state": ObservationSpec(shape=(5,))}, action=ACTION),
    "mixed": Spec(
        observations={
            "a_secret": ObservationSpec(shape=(4,), critic_only=True),
            "image": ObservationSpec(shape=(16, 16, 3), dtype="uint8"),
            "state": ObservationSpec(shape=(2,)),
        },
        action=ACTION,
    ),
}


def filled(spec):
    rng, replay = np.random.default_rng(0), ReplayBuffer(spec, 200, reward_terms=2, seed=0)

    def seen():
        return {
            key: rng.integers(256, size=each.shape, dtype=np.uint8)
            if each.is_image
            else rng.normal(size=each.shape)
            for key, each in spec.observations.items()
        }

    for step in range(50):
        replay.add(seen(), rng.uniform(-1, 1, 3), rng.normal(size=2), seen(), terminated=step < 9)
    return replay


def encoded(actor, observations):
    features = actor.encoders(observations)
    return joined(features, actor.keys), joined(features, features)


def values(critics, embedding, state, embedded, action):
    with_action = embedding.action_state(torch.cat([action, embedded], 1))
    inputs = torch.cat([state, action], 1)
    return torch.cat([each(inputs, with_action, embedded) for each in critics.children()], 1)


def acted(actor, td7, state, embedded):
    """Return the head's unbounded mean, and the noise's size."""
    unbounded, spread = actor.head(state, embedded).chunk(2, 1)
    room = 1 - td7.exploration_noise if td7.entropy_bonus else 0
    return unbounded, td7.exploration_noise + room * spread.sigmoid()


def plain_losses(model, td7, batch):
    with torch.no_grad():
        target_actor = model.target_actor
        following, next_state = encoded(target_actor, batch.next_observations)
        embedded = target_actor.embedding.state(following)
        unbounded, std = acted(target_actor, td7, following, embedded)
        noise, bound = torch.randn_like(std), td7.target_noise_clip
        smoothing = (td7.target_noise * noise).clamp(-bound, bound)
        action = (unbounded.tanh() + (std * noise if td7.entropy_bonus else smoothing)).clamp(-1, 1)
        value = values(model.target_critics, target_actor.embedding, next_state, embedded, action)
        target = batch.reward + batch.discount * value.amin(1).clamp(*model.target_range)
        next_embedded = model.embedding.state(following)

    own, state = encoded(model.actor, batch.observations)
    own, fixed = own.detach(), model.actor.embedding
    predicted = model.embedding.action_state(
        torch.cat([batch.action, model.embedding.state(own)], 1)
    )
    value = values(model.critics, fixed, state, fixed.state(own), batch.action)
    terms = model.reward.layers(torch.cat([state, batch.action], 1))
    scaled = model.reward.scaled(batch.reward_terms)

    unbounded, std = acted(model.actor, td7, own, fixed.state(own))
    mistaken = batch.outcome.isfinite() & (batch.outcome < min(2 * target.mean(), 0))
    rows = torch.tensor(batch.indices < RECORDED) & ~mistaken
    recorded = torch.tensor(batch.indices < RECORDED)
    rival = unbounded[recorded].tanh().detach()
    rival = (rival + 0.5 * torch.randn_like(rival)).clamp(-1, 1)[rows[recorded]]
    rival_value = values(model.critics, fixed, state[rows], fixed.state(own)[rows], rival)
    distance = (rival - batch.action[rows]).square().mean(1, keepdim=True)
    excess = (
        rival_value + td7.cloning_margin * target.abs().mean() * distance - value[rows]
    ).relu()
    ranking = nn.functional.huber_loss(excess, torch.zeros_like(excess), reduction="sum")

    action = unbounded.tanh() + (std * torch.randn_like(std) if td7.entropy_bonus else 0)
    own_value = values(model.critics, fixed, state, fixed.state(own), action.clamp(-1, 1))
    cloning = (unbounded.tanh() - batch.action)[rows].square().sum()
    cloning = cloning / batch.action.numel()
    return {
        "embedding_loss": nn.functional.mse_loss(predicted, next_embedded),
        "value_loss": 2 * nn.functional.huber_loss(value, target[:, None].expand_as(value)),
        "margin_loss": ranking / len(value),
        "reward_loss": nn.functional.huber_loss(terms, scaled) * scaled.shape[1],
        "policy_loss": td7.saturation_weight * unbounded.square().mean()
        + td7.cloning_weight * own_value.abs().mean().detach() * cloning
        - td7.entropy_bonus * std.log().sum(1).mean()
        - own_value.mean(),
    }


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
@pytest.mark.parametrize("bonus", [0, 0.05])
def test_the_gradients_are_the_papers(spec, bonus):
    changes = {"precision": "float32", "entropy_bonus": bonus}
    changes |= {"target_period": 2}
    changes |= {"actor_period": 1, "reward_model_weight": 0.7, "saturation_weight": 0.3}
    settings = small_settings({f"td7.{name}": value for name, value in changes.items()})
    td7, replay = TD7(spec, settings), filled(spec)
    td7.update(replay, 5)  # So that the copies differ.
    td7._augment = settings.augment
    model = copy.deepcopy(td7.model)
    batch = copy.deepcopy(replay).sample(
        settings.td7.batch_size, gamma=settings.td7.gamma, n_step=settings.td7.n_step
    )
    found = []
    for optimizer in td7.optimizers:
        weights = optimizer.param_groups[0]["params"]
        optimizer.step = lambda weights=weights: found.append([a.grad.clone() for a in weights])
    td7.recorded = RECORDED
    with torch.random.fork_rng():  # Both draw the same noise.
        figures = td7.update(replay, 1)

    losses = plain_losses(model, settings.td7, batch)
    critic = nn.ModuleList([model.embedding, model.critics, model.reward, model.actor.encoders])
    total = losses["embedding_loss"] + losses["value_loss"] + 0.7 * losses["reward_loss"]
    trained = [(critic, total + losses["margin_loss"]), (model.actor.head, losses["policy_loss"])]
    for (network, loss), gradients in zip(trained, found, strict=True):
        wanted = torch.autograd.grad(loss, [*network.parameters()], retain_graph=True)
        torch.testing.assert_close(gradients, wanted, atol=1e-5, rtol=1e-3)
    for name, loss in losses.items():
        assert figures[name] == pytest.approx(loss.item(), rel=1e-4), name
