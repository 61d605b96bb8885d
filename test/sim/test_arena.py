import math

import numpy as np
import pytest

from ros_ppo import RosPpoError, settings
from ros_ppo.settings.arena import RandomizeSettings
from ros_ppo.sim.arena.world import Arena


def staged(poses, goals, obstacles=(), **overrides):
    arena = Arena(settings.load_settings(overrides=overrides), robots=len(poses))
    arena.poses, arena.goals = np.array(poses, float), np.array(goals, float)
    arena.obstacles = np.reshape(obstacles, (-1, 2))
    arena.step(np.zeros((len(poses), 2)), 0.1)
    return arena


def showing(frame, channel):
    """Return where one of red, green and blue is far above the other two."""
    return frame[..., channel] > 2 * np.delete(frame, channel, -1).max(-1).astype(int)


def test_it_drives_along_an_arc():
    arena = staged([(0, 0, 0)], [(1, 1)])
    arena.step([[0.5, 1.0]], math.pi / 2)
    assert arena.poses[0] == pytest.approx((0.5, 0.5, math.pi / 2), abs=1e-3)
    assert arena.velocities[0] == pytest.approx((0.5, 1.0))
    assert arena.goal_distances[0] == pytest.approx(math.sqrt(0.5), abs=1e-3)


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
    ranges = staged([(0.5, 0, math.pi / 2)], [(0.5, 1)], [(-0.5, 0)]).scan()
    assert ranges.shape == (360,)
    assert ranges[[0, 90, 180, 270]] == pytest.approx([1.5, 1.0, 1.5, 0.8], abs=1e-5)


def test_the_camera_is_a_pinhole():
    frame = staged([(-1, 0, 0)], [(0, 0.5)], **{"arena.width": 200, "arena.height": 120}).frame()
    assert (frame.shape, frame.dtype) == ((120, 200, 3), np.uint8)
    assert np.flatnonzero(showing(frame, 1)[60]).mean() == pytest.approx(99.5 - 100 * 0.5, abs=1.5)
    near, far = (showing(staged([(-1, 0, 0)], [(x, 0)]).frame(), 1).sum() for x in (0, 1))
    assert near / far == pytest.approx(4, rel=0.25)


def test_a_near_body_hides_a_far_one_and_nothing_behind_is_seen():
    frame = staged([(-1, 0, 0)], [(1, 0)], [(0, 0)]).frame()
    assert showing(frame, 0)[32, 32] and showing(frame, 1)[24, 32]
    frame = staged([(-1, 0, math.pi)], [(1, 0)], [(0, 0)]).frame()
    assert not showing(frame, 0).any() and not showing(frame, 1).any()


def test_the_camera_can_be_blanked_and_the_goal_left_out():
    assert not staged([(0, 0, 0)], [(1, 0)], **{"arena.blank_camera": True}).frame().any()
    arena = Arena(settings.load_settings(overrides={"arena.goal": False}))
    assert np.isnan(arena.goal_distances).all() and not len(arena.goals)


def test_a_seed_gives_the_same_episodes_however_many_frames_are_taken():
    noisy = settings.load_settings(overrides={"arena.randomize.noise": 0.1})
    first, second, other = (Arena(noisy, seed=seed) for seed in (1, 1, 2))
    first.frame()
    for arena in (first, second, other):
        arena.reset()
    assert np.array_equal(first.poses, second.poses)
    assert not np.array_equal(first.poses, other.poses)


@pytest.mark.parametrize("name", RandomizeSettings.model_fields)
def test_each_randomisation_changes_only_its_own_side(name):
    scene = ([(-1, 0, 0)], [(1, 0.5)], [(0, -0.3)])
    plain, changed = staged(*scene), staged(*scene, **{f"arena.randomize.{name}": 1.0})
    of_motion = name in ("latency", "wheel_slip")
    assert np.array_equal(plain.frame(), changed.frame()) == of_motion
    for arena in (plain, changed):
        arena.step([[0.5, 0]], 0.1)
    assert (changed.poses[0, 0] < plain.poses[0, 0]) == of_motion


def test_robots_see_and_block_each_other():
    arena = staged([(-0.5, 0, 0), (0, 0, 0)], [(1, 1), (1, -1)])
    assert showing(arena.frame(0), 2).any() and not showing(arena.frame(1), 2).any()
    arena.step([[1, 0], [0, 0]], 1.0)
    assert arena.collisions.tolist() == [True, False]


def test_goals_go_to_the_best_assignment_not_to_the_nearest():
    arena = staged([(0, 0, 0), (1, 0, 0)], [(0.4, 0), (-1, 0)])
    assert arena.goal_distances == pytest.approx([1.0, 0.6])


def test_a_covered_goal_looks_covered_and_stays_with_the_first_to_come():
    arena = staged([(-1, 0, 0), (0.25, 0, 0)], [(0, 0), (0, -1.3)])
    assert not showing(arena.frame(0), 1).any()
    arena.step([[0.95, 0], [0, 0]], 1.0)
    assert arena.goal_distances == pytest.approx([math.hypot(0.05, 1.3), 0.25])


def test_too_many_robots_are_refused():
    with pytest.raises(RosPpoError, match="1 to 7 robots"):
        Arena(settings.Settings(), robots=8)
