import math

import numpy as np
import pytest

from ros_ppo import RosPpoError, settings
from ros_ppo.settings.arena import RandomizeSettings
from ros_ppo.sim.arena.world import Arena


def staged(poses, goals, obstacles=(), **overrides):
    given = settings.load_settings(overrides={"arena.obstacles": len(obstacles), **overrides})
    arena = Arena(given, team=len(poses))
    arena.poses[:] = poses
    for bodies, points in ((arena.scene.goals, goals), (arena.scene.pillars, obstacles)):
        bodies["x"][0], bodies["y"][0] = np.reshape(points, (-1, 2)).T
    arena.placed()
    return arena


def showing(frame, channel):
    """Return where one of red, green and blue is far above the other two."""
    return frame[..., channel] > 2 * np.delete(frame, channel, -1).max(-1).astype(int)


def test_it_drives_along_an_arc():
    arena = staged([(0, 0, 0)], [(1, 1)])
    arena.step([[0.5, 1.0]], math.pi / 2)
    assert arena.poses[0] == pytest.approx((0.5, 0.5, math.pi / 2), abs=1e-3)
    assert arena.velocities[0] == pytest.approx((0.5, 0, 1.0))
    assert arena.guidance["goal_distance"][0] == pytest.approx(math.sqrt(0.5), abs=1e-3)


@pytest.mark.parametrize(("obstacles", "contact"), [([], 1.38), ([(0.8, 0)], 0.48)])
def test_a_body_stops_it_at_any_speed_and_it_can_back_away(obstacles, contact):
    arena = staged([(0, 0, 0)], [(-1, 1)], obstacles)
    arena.step([[1e9, 0]], 0.1)
    assert arena.collisions[0] and arena.velocities[0, 0] == 0
    assert contact - 0.05 <= arena.poses[0, 0] <= contact
    arena.step([[-1.0, 0]], 0.1)
    assert not arena.collisions[0] and arena.poses[0, 0] <= contact - 0.1


def test_a_command_that_is_not_finite_moves_nothing():
    arena = staged([(0, 0, 0)], [(1, 1)])
    arena.step([[math.nan, math.inf]], 0.1)
    assert not arena.poses.any()


def test_the_scan_starts_behind_and_turns_left():
    ranges = staged([(0.5, 0, math.pi / 2)], [(0.5, 1)], [(-0.5, 0)]).scans()[0]
    assert ranges.shape == (360,)
    assert ranges[[0, 90, 180, 270]] == pytest.approx([1.5, 1.0, 1.5, 0.8], abs=1e-5)


def test_the_camera_is_a_pinhole():
    frame = staged([(-1, 0, 0)], [(0, 0.5)], **{"arena.width": 200, "arena.height": 120}).frames()[
        0
    ]
    assert (frame.shape, frame.dtype) == ((120, 200, 3), np.uint8)
    assert np.flatnonzero(showing(frame, 1)[60]).mean() == pytest.approx(99.5 - 100 * 0.5, abs=1.5)
    near, far = (showing(staged([(-1, 0, 0)], [(x, 0)]).frames()[0], 1).sum() for x in (0, 1))
    assert near / far == pytest.approx(4, rel=0.25)


def test_a_near_body_hides_a_far_one_and_nothing_behind_is_seen():
    frame = staged([(-1, 0, 0)], [(1, 0)], [(0, 0)]).frames()[0]
    assert showing(frame, 0)[32, 32] and showing(frame, 1)[24, 32]
    frame = staged([(-1, 0, math.pi)], [(1, 0)], [(0, 0)]).frames()[0]
    assert not showing(frame, 0).any() and not showing(frame, 1).any()


def test_the_camera_can_be_blanked_and_the_goal_left_out():
    assert not staged([(0, 0, 0)], [(1, 0)], **{"arena.blank_camera": True}).frames()[0].any()
    assert not showing(staged([(0, 0, 0)], [(1, 0)], **{"arena.goal": False}).frames(), 1).any()


def test_a_seed_gives_the_same_episodes_however_many_copies_and_frames():
    noisy = settings.load_settings(overrides={"arena.randomize.noise": 0.1})
    single, many, other = Arena(noisy, seed=1), Arena(noisy, 3, seed=1), Arena(noisy, seed=2)
    assert not np.array_equal(single.poses, other.poses)
    for copy in range(3):
        assert np.array_equal(single.poses[0], many.poses[copy])
        assert np.array_equal(single.scans()[0], many.scans()[copy])
        assert np.array_equal(single.depths()[0], many.depths()[copy])
        single.frames()
        single.reset()


def test_depth_is_the_metres_ahead():
    depths = staged([(-1, 0, 0)], [(-1.3, 0)], [(0, 0)]).depths()[0, ..., 0]
    assert depths[[0, 32, 31, 63], [32, 32, 20, 5]] == pytest.approx(
        [math.inf, 0.8, 2.5, 0.15 * 32 / 31.5], abs=0.01
    )


def test_a_varied_camera_sits_anywhere_from_the_centre_to_near_the_front():
    varied = settings.load_settings(None, {"arena.randomize.camera_pose": 0.3})
    arena = Arena(varied, copies=200)
    arena.poses[:] = 1.25, 0.0, 0.0  # Too near the wall for a pillar to be between.
    arena.placed()
    ahead = 0.25 - arena.depths()[:, 32, 32, 0]
    assert ahead.min() == pytest.approx(0, abs=0.01)
    assert ahead.max() == pytest.approx(0.9 * varied.robot.radius, abs=0.01)


def test_the_base_keeps_to_its_acceleration_and_can_drive_sideways():
    arena = staged([(0, 0, 0)], [(1, 1)], **{"robot.max_acceleration": [1.0, 2.0]})
    arena.step([[0, 0.5, -2]], 0.1)
    assert arena.velocities[0] == pytest.approx((0, 0.1, -0.2))
    assert arena.poses[0] == pytest.approx((0, 0.01, -0.02), abs=2e-4)


def test_the_scanner_is_the_users_own():
    scanner = {
        "rays": 3,
        "field_of_view": math.pi,
        "range_max": 1.6,
        "range_min": 1.0,
        "ahead": 0.1,
    }
    given = {f"arena.scanner.{name}": value for name, value in scanner.items()}
    arena = staged([(0.5, 0, 0)], [(1, 1)], **given, **{"guard.scan_yaw": math.pi / 2})
    assert arena.scans()[0] == pytest.approx([-math.inf, 1.5, math.inf])


@pytest.mark.parametrize(
    "name", sorted(RandomizeSettings.model_fields.keys() - {"depth_holes", "late_readings"})
)
def test_each_randomisation_changes_only_its_own_side(name):
    scene = ([(-1, 0, 0)], [(1, 0.5)], [(0, -0.3)])
    plain, changed = staged(*scene), staged(*scene, **{f"arena.randomize.{name}": 1.0})
    of_motion = name in ("latency", "motor_lag", "wheel_slip")
    assert np.array_equal(plain.frames()[0], changed.frames()[0]) == of_motion
    for arena in (plain, changed):
        arena.step([[0.5, 0]], 0.1)
    assert (changed.poses[0, 0] < plain.poses[0, 0]) == of_motion


def test_robots_see_and_block_each_other():
    arena = staged([(-0.5, 0, 0), (0, 0, 0)], [(1, 1), (1, -1)])
    assert showing(arena.frames()[0], 2).any() and not showing(arena.frames()[1], 2).any()
    arena.step([[1, 0], [0, 0]], 1.0)
    assert arena.collisions.tolist() == [True, False]


def test_goals_go_to_the_best_assignment_not_to_the_nearest():
    arena = staged([(0, 0, 0), (1, 0, 0)], [(0.4, 0), (-1, 0)])
    assert arena.guidance["goal_distance"] == pytest.approx([1.0, 0.6])


def test_a_covered_goal_looks_covered_and_stays_with_the_first_to_come():
    arena = staged([(-1, 0, 0), (0.25, 0, 0)], [(0, 0), (0, -1.3)])
    assert not showing(arena.frames()[0], 1).any()
    arena.step([[0.95, 0], [0, 0]], 1.0)
    assert arena.guidance["goal_distance"] == pytest.approx([math.hypot(0.05, 1.3), 0.25])


def test_too_many_robots_are_refused():
    with pytest.raises(RosPpoError, match="1 to 7 robots"):
        Arena(settings.Settings(), team=8)
