"""Furnished homes, and sensors that respect height."""

import math

import numpy as np
import pytest
from cameras import depth_frame, info, mount
from floor import two_rooms

from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.settings.view import View
from ros_ppo.sim.arena.labelled_frames import labelled_frames
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.sim.arena.world import Arena

EXACT = {f"arena.randomize.{k}": 0 for k in ("depth_holes", "latency", "motor_lag", "wheel_slip")}
EXACT |= {"arena.odometry_drift": 0.0, "arena.buildings": 2}


def settings_of(file, changes=None):
    return load_settings(shipped(f"config/{file}.yaml"), EXACT | (changes or {}))


def before_a_box(tmp_path, bottom, top, changes=None):
    """The box's face is 0.8 m ahead, and the wall 1.45 m or more."""
    arena = Arena(settings_of("depth", {"map": two_rooms(tmp_path), **(changes or {})}))
    arena.scene.walls.boxes[0, 0], arena.scene.walls.counts[0] = (
        (1.9, 1, 1, 0, 0.1, 0.3, bottom, top, 20),
        1,
    )
    arena.poses[0] = 1, 1, 0
    arena.placed()
    return arena


@pytest.mark.parametrize(
    ("bottom", "top", "by_lidar", "in_the_way"),
    [
        (0, 0.7, True, True),
        (0, 0.08, False, True),
        (0.3, 0.35, False, True),
        (0.5, 0.6, False, False),
        (0, 0.01, False, False),
    ],
)
def test_the_lidar_the_camera_and_contact_respect_height(
    tmp_path, bottom, top, by_lidar, in_the_way
):
    arena = before_a_box(tmp_path, bottom, top)
    assert (arena.scans()[0, 180] == pytest.approx(0.8, abs=0.01)) == by_lidar
    assert (arena.scan(topic="ranges").metres[0, 90] == pytest.approx(0.8, abs=0.03)) == in_the_way
    hits = [arena.step([[0.5, 0]], 0.1) or arena.collisions[0] for _ in range(20)]
    assert any(hits) == in_the_way


@pytest.mark.parametrize("pitch", [0.0, 0.1, 0.5])
def test_depth_agrees_with_another_renderer(tmp_path, pitch):
    camera = {
        "arena.camera.pitch": pitch,
        "arena.camera.height": 0.4,
        "arena.camera.field_of_view": 1.2,
    }
    depths = before_a_box(tmp_path, 0.1, 0.25, camera).depths()[0, ..., 0]
    box = (0.8, -0.3, 0.1), (1.0, 0.3, 0.25)
    expected, _ = depth_frame([box], info(80, 60, 1.2), mount(height=0.4, pitch=pitch))
    near = expected < 1.1
    assert near.sum() > 300 and np.mean(np.abs(depths - expected)[near] < 0.005) > 0.98


def test_depth_has_holes_and_a_nearest_range(tmp_path):
    flaws = {"arena.randomize.depth_holes": 0.35, "arena.camera.range_min": 0.6}
    arena = before_a_box(tmp_path, 0, 0.7, flaws)
    frames = np.concatenate([arena.depths() for _ in range(40)])
    assert 0.25 < (frames[:, :30] == 0).mean((1, 2, 3)).max() < 0.45
    assert not frames[:, -1].any() and frames[frames > 0].min() > 0.55


def test_a_robot_with_no_scanner_is_not_replanned_by_one(tmp_path):
    def replans(changes):
        task = ArenaTask(load_settings(None, {"map": two_rooms(tmp_path), **changes}), 16)
        return any(
            task.step(np.zeros((16, 2))) and task.arena.scene.replanned.any() for _ in range(10)
        )

    lidar = {"observations.scan.type": "scan", "observations.scan.topic": "scan"}
    assert replans(lidar)
    assert not replans({}) and not replans(lidar | {"observations.scan.critic_only": True})


def test_in_a_home_the_robot_has_no_map_and_starts_clear():
    task = ArenaTask(settings_of("depth"), 16)
    assert task.arena.scene.routes.building is None and task.arena.scene.walls.counts.min() > 20
    assert not any(task.advance(np.zeros((16, 2))).endings)


def test_a_seed_gives_the_same_frames_and_each_episode_other_looks():
    first, second = (Arena(settings_of("camera"), 4, seed=3).frames() for _ in range(2))
    assert np.array_equal(first, second) and np.ptp(first.mean((1, 2)), axis=0).max() > 10


def test_samples_are_of_many_cameras_and_have_near_things():
    settings = settings_of("camera")
    views, ranges = labelled_frames(settings, [0], 600, 2)
    assert np.mean(views != labelled_frames(settings, [0], 600, 1)[0]) < 0.001
    assert len(np.unique(views[::64].any(-1).sum((1, 2)))) > 3  # Each shows its own part.
    near = ranges[ranges > 0] * View.of(settings).height < 1
    assert 0.2 < near.mean() < 0.7 and math.isfinite(ranges.sum())
