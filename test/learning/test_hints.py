import numpy as np
import pytest

from ros_ppo import RosPpoError
from ros_ppo.learning.hints import collected_spec, learned_segment, learned_spec
from ros_ppo.learning.learner import Learner
from ros_ppo.learning.local_loop import train
from ros_ppo.learning.pretrain import layers_for
from ros_ppo.settings import load_settings
from ros_ppo.settings.hints import hint_size, with_hints
from ros_ppo.sim.arena.task import ArenaTask

QUICK = {"rollout.steps": 32, "evaluation.checks": 0, "total_steps": 32, "pretrain.overlap": False}
LIDAR_HINT = {f"observations.lidar.{k}": v for k, v in {"type": "scan", "topic": "scan"}.items()}
LIDAR_HINT |= {"observations.lidar.hint": True, "observations.lidar.beams": 5}


def trained(folder, changes, place=lambda arena: None):
    """Return the summary of a short run, and the targets of its first segment."""
    learner = Learner(layers_for({**QUICK, "run_dir": str(folder), **changes}).settings())
    task, segments = ArenaTask(with_hints(learner.settings), 2), []
    place(task.arena)
    task.advance(np.zeros((task.streams, 2)))
    learner.inspect = segments.append
    train(learner, task)
    first = learned_segment(segments[0], learner.settings, targets=True).rollout
    assert first.observations.keys() == learner.progress.spec.observations.keys()
    return learner.finish(), first.columns.get("hints")


def test_they_give_the_goals_direction_and_how_near_each_sector_is(tmp_path):
    def facing_a_wall(arena):
        arena.poses[:] = (x := 1.5 - 0.12 - 0.5), 0, 0
        arena.scene.goals["x"], arena.scene.goals["y"] = x, 1.0
        arena.placed()

    changes = {"arena.obstacles": 0, "action.high": [0.5, 1.0]}
    hints = trained(tmp_path, changes, facing_a_wall)[1][0, 0]
    assert hints[:2] == pytest.approx([1, 0], abs=1e-6)
    assert hints[7:9] == pytest.approx(np.exp(-1), abs=0.01)
    assert (np.diff(hints[2:8]) > 0).all() and hints[2:] == pytest.approx(hints[:1:-1], abs=0.02)


@pytest.mark.parametrize(
    ("changes", "size"), [({}, 14), ({"distance.topic": ""}, 12), (LIDAR_HINT, 5)]
)
def test_the_actor_predicts_the_users_hints_or_else_the_arenas(tmp_path, changes, size):
    summary, hints = trained(tmp_path, changes)
    assert hints.shape[-1] == size and summary["hint_loss"] > 0


@pytest.mark.parametrize("changes", [{}, LIDAR_HINT, {"team.robots": ["a", "b"]}])
def test_no_network_is_given_a_hint(changes):
    settings = layers_for(changes).settings()
    plain, hinted = ArenaTask(settings).spec, ArenaTask(with_hints(settings)).spec
    assert hinted != plain == learned_spec(hinted)
    assert not collected_spec(plain, settings).differences(hinted)


def test_a_run_resumes_with_other_hints_or_none(tmp_path):
    for number, changes in enumerate([{}, {"policy.hints": False}, LIDAR_HINT], 1):
        summary, _ = trained(tmp_path, {**changes, "total_steps": 32 * number})
        assert summary["step"] == 32 * number and ("hint_loss" in summary) == (number != 2)


def test_a_robot_is_not_asked_for_the_arenas_hints():
    assert hint_size(load_settings(overrides={"policy.hints": True})) == 0


def test_an_image_is_no_hint():
    with pytest.raises(RosPpoError, match="image.hint needs one frame of a scan or an angle"):
        load_settings(overrides={"observations.image.hint": True})
