"""Collectors and the learner's accounts, joined by a link that the test can break."""

import numpy as np
import pytest

from ros_ppo.acting.learner_client import LearnerClient
from ros_ppo.algorithms import PPO
from ros_ppo.experience import Outcome
from ros_ppo.learning.fleet import Fleet
from ros_ppo.models.graph import ActorGraph
from ros_ppo.settings import load_settings
from ros_ppo.settings.meaning import described
from ros_ppo.spec import ActionSpec, ObservationSpec, Spec
from ros_ppo.wire.framing import RefusedError
from ros_ppo.wire.messages import Hello, Status, Weights

SPEC = Spec(observations={"x": ObservationSpec(shape=(1,))}, action=ActionSpec(low=(0,), high=(1,)))
SEEN = {"x": np.zeros((1, 1), np.float32)}
RUN, OTHER_RUN = "1" * 16, "2" * 16


@pytest.fixture(scope="module")
def weights():
    model = PPO(SPEC, load_settings()).model
    graph = ActorGraph(model, SPEC)
    return Weights(version=0, graph=graph.serialized, tensors=graph.weights(model))


class Network:
    def __init__(self, weights, collectors=1, **parameters):
        small = {"rollout.steps": 8, "rollout.segment_steps": 4, "rollout.backlog_steps": 12}
        given = {name.replace("__", "."): value for name, value in parameters.items()}
        self.settings = load_settings(None, {**small, **given})
        self.run, self.fleet = RUN, Fleet(self.settings, RUN, None, {})
        self.now, self.version, self.loss, self.learning = 0.0, 0, 0.0, True
        self._weights, self._rng = weights, np.random.default_rng(0)
        self.uplinks = [self._client(f"robot{n}") for n in range(collectors)]

    def _client(self, name):
        def send(run, message):
            if self._rng.random() >= self.loss and run in (self.run, "0" * 16):
                receive = (
                    self.fleet.on_hello if isinstance(message, Hello) else self.fleet.on_segment
                )
                receive(run, client.identity, message, self.now)

        client = LearnerClient(self.settings, name, send, lambda: self.now)
        return client

    def advance(self, ticks):
        for _ in range(ticks):
            self.now += 0.1
            self.fleet.expire(self.now)
            if self.learning and self.fleet.take(self.version):
                self.version += 1
                self.fleet.update_done()
            status = Status(version=self.version, allowances=self.fleet.allowances())
            for client in self.uplinks:
                if self._rng.random() >= self.loss:
                    client.on_status(self.run, "", status)
                    client.on_weights(
                        self.run, "", self._weights.model_copy(update={"version": self.version})
                    )
                if not client.missing(SPEC):
                    client.act(SEEN)
                    client.observe(
                        Outcome(SEEN, np.float32([[0, 0, 0, 1, 0]]), [None], np.ones(1, bool))
                    )
                client.exchange(dict)
                client.swap_weights()

    def accounts(self):
        for client in self.uplinks:
            client.send_hello()
        accounts = self.fleet.step_counts()
        assert accounts["steps_collected"] == sum(each.recorder.steps for each in self.uplinks)
        parts = [accounts[f"steps_{part}"] for part in ("trained", "dropped", "lost", "pending")]
        assert sum(parts) == accounts["steps_collected"]
        return parts


@pytest.mark.parametrize("mode", ["realtime", "lockstep"])
def test_accounts_balance_through_loss_and_a_restart(weights, mode):
    network = Network(weights, collectors=3, control__mode=mode)
    network.loss = 0.2
    network.advance(100)
    network.fleet = Fleet(network.settings, RUN, SPEC, network.fleet.saved())
    version = network.version
    network.advance(100)
    network.loss = 0
    network.advance(10)
    assert network.accounts()[2] > 0 and network.version > version + 5


def test_a_collector_holds_a_bounded_backlog_through_a_partition(weights):
    network = Network(weights)
    network.advance(20)
    network.loss = 1
    network.advance(200)
    assert network.uplinks[0].held_steps == 12 and network.uplinks[0].recorder.steps > 200
    network.loss = 0
    network.advance(30)
    assert network.uplinks[0].held_steps == 0
    assert 150 < network.accounts()[2] < 200


@pytest.mark.parametrize("lag, steps", [(0, 8), (4, 16)])
def test_lockstep_runs_only_so_far_ahead(weights, lag, steps):
    network = Network(weights, control__mode="lockstep", rollout__max_lag=lag)
    network.learning = False
    network.advance(60)
    assert network.accounts() == [0, 0, 0, steps]


def test_real_time_never_waits_and_what_is_too_old_is_dropped(weights):
    network = Network(weights, rollout__max_lag=1)
    network.learning = False
    network.advance(700)
    assert network.accounts()[3] <= 129 * 4
    network.learning = True
    network.advance(3)
    trained, dropped, lost, _ = network.accounts()
    assert (trained, lost) == (16, 0) and dropped > 650


def test_the_last_update_takes_only_the_steps_that_are_left(weights):
    network = Network(weights, control__mode="lockstep", rollout__max_lag=0, total_steps=12)
    while network.version < 2:
        network.advance(1)
    assert network.accounts()[0] == 12


def test_a_large_fleet_drops_nothing(weights):
    network = Network(weights, collectors=16)
    network.advance(30)
    assert network.accounts()[1:3] == [0, 0] and network.version > 3


def test_another_run_is_refused_until_the_first_is_long_gone(weights):
    network = Network(weights)
    network.advance(20)
    (client,) = network.uplinks
    with pytest.raises(RefusedError, match="foreign"):
        client.on_weights(OTHER_RUN, "", weights)
    with pytest.raises(RefusedError, match="foreign"):
        client.on_status(OTHER_RUN, "", Status(version=9, finished=True))
    with pytest.raises(RefusedError, match="repeated"):
        client.on_weights(RUN, "", weights)
    network.now += 11
    network.run, network.version = OTHER_RUN, 0
    network.fleet = Fleet(network.settings, OTHER_RUN, None, {})
    network.advance(20)
    assert network.accounts()[1:3] == [0, 0] and client.version == network.version > 0


def test_a_collector_with_a_sensor_scaled_otherwise_is_refused_even_if_it_is_the_first():
    def settings(**changes):
        leaves = {"type": "scan", "topic": "scan", "beams": 1, "max_range": 3.5, **changes}
        return load_settings(None, {f"observations.x.{k}": v for k, v in leaves.items()})

    fleet, counts = Fleet(settings(), RUN, None, {}), ("steps_taken", "steps_sent", "segments_sent")
    for name, changes in {"a": {"max_range": 12}, "b": {}, "c": {"sectors_by": "index"}}.items():
        spec = described(SPEC, settings(**changes))
        fleet.on_hello(
            RUN, name, Hello(name=name, spec=spec, version=0, **dict.fromkeys(counts, 0)), 0
        )
    assert len(fleet) == 1 and fleet.refusals == {
        "a": "observations.x.max_range is 12.0, not 3.5",
        "c": "observations.x.sectors_by is index, not angle",
    }
