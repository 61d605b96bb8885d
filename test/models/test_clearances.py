import math

import numpy as np
import pytest
import torch

from ros_ppo.algorithms import algorithm_class
from ros_ppo.errors import RosPpoError
from ros_ppo.learning.checks import checked_graph
from ros_ppo.models.clearances import ClearanceEncoder
from ros_ppo.settings import load_settings
from ros_ppo.settings.network import check_weights_fit
from ros_ppo.sim.arena.task import ArenaTask

ROBOT = {
    "observations.image.enabled": False,
    "observations.near.type": "scan",
    "observations.near.topic": "scan",
    "observations.near.beams": 63,
    "observations.near.max_range": 1.0,
    "observations.near.clearances": True,
    "robot.radius": 0.2,
    "guard.stop_gap": 0.1,
}
AHEAD, LEFT_OF_THE_CONE = 31, 40
HERE, A_STEP_AHEAD, CONE = 0, 4, -2


def encoder(changes=None, swept=slice(None)):
    settings = load_settings(None, ROBOT | (changes or {}))
    made, seen = ClearanceEncoder(settings.observations["near"], settings), torch.zeros(1, 63)
    seen[:, swept] = 1
    made.update(seen)
    return made


def metres(encoder, returns):
    """Undo the encoder's `exp(-gap)`."""
    scan = torch.ones(1, 63)
    for sector, distance in returns.items():
        scan[0, sector] = distance
    return (-0.13 * ((encoder(scan)[0] + 0.5) / 3).log()).numpy()


@pytest.mark.parametrize("ahead", [0.0, 0.1])
def test_it_gives_the_gaps_of_the_body_and_of_the_guard(ahead):
    found = metres(encoder({"arena.scanner.ahead": ahead}), {AHEAD: 0.4})
    expected = [0.2 + ahead, 0.07 + ahead, 0.1 + ahead]
    assert found[[HERE, A_STEP_AHEAD, CONE]] == pytest.approx(expected, abs=1e-3)


def test_a_post_beside_the_cone_is_on_its_own_side():
    found, angle = metres(encoder(), {LEFT_OF_THE_CONE: 0.35}), 9 * math.tau / 63
    beside = math.hypot(0.35 * math.cos(angle) - 0.13, 0.35 * math.sin(angle)) - 0.2
    assert found[A_STEP_AHEAD] == pytest.approx(beside, abs=1e-3)
    assert found[-3:] == pytest.approx([0.7, 0.7, 0.05], abs=1e-3)


def test_unknown_is_a_touch_unless_the_scanner_never_sweeps_there():
    assert metres(encoder(), {0: 0.0})[HERE] == pytest.approx(0, abs=1e-3)
    assert metres(encoder(swept=slice(8, 55)), {0: 0.0})[HERE] == pytest.approx(0.8, abs=1e-3)


def test_each_frame_has_its_own_features():
    scans = torch.from_numpy(np.random.default_rng(0).uniform(0.3, 1, (2, 63))).float()
    stacked = encoder({"observations.near.frames": 2})(scans.reshape(1, -1))
    assert torch.equal(stacked, encoder()(scans).reshape(1, -1))


@pytest.mark.parametrize("algorithm", ["ppo", "td7"])
def test_a_robot_gets_the_sweep_with_the_weights(algorithm):
    settings = load_settings(None, ROBOT | {"algorithm": algorithm, "replay.capacity": 100})
    learner = algorithm_class(algorithm)(ArenaTask(settings).spec, settings)
    assert any(name.endswith("floors") for name in checked_graph(learner).weights(learner.explorer))


@pytest.mark.parametrize("change", [{"type": "depth"}, {"sectors_by": "index"}, {"encoder": "a:B"}])
def test_it_is_refused_where_it_would_be_ignored(change):
    with pytest.raises(RosPpoError, match="near.clearances needs a scan"):
        load_settings(None, ROBOT | {f"observations.near.{k}": v for k, v in change.items()})


def test_weights_refuse_to_go_without_it():
    without = load_settings(None, ROBOT | {"observations.near.clearances": False})
    with pytest.raises(RosPpoError, match="near.clearances is False"):
        check_weights_fit(load_settings(None, ROBOT), without, "a run")
