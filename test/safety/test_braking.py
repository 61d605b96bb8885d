"""The guard on a robot with physics of its own, which `benchmarks.guard` supplies."""

import math

import numpy as np
import pytest

from benchmarks.guard import Trial, attack, polygon

CART = polygon(0, 0, 0.45, 0.275)
NOSE = {"scanner": (0.44, 0.0, 0.0, False), "view": 1.5 * math.pi}


def robot(speed=0.5, **others):
    limits = {"action.low": [-speed, -1.5], "action.high": [speed, 1.5]}
    return {"robot.radius": 0.18, "robot.max_acceleration": [2, 6], **limits, **others}


def wall(x):
    return polygon(x + 0.5, 0, 0.5, 9)


def test_hostile_commands_touch_nothing():
    # A corner leaves a narrow view; a base stops its turn early; or changes all its speeds
    # together; a post hides its own corner; a post is only just in view.
    trials = {seed: attack(seed) for seed in (*range(60), 3584, 4910, 5782, 7178, 8085)}
    assert [seed for seed, (_, unharmed) in trials.items() if not unharmed] == []
    assert sum(trial.driven for trial, _ in trials.values()) > 100


@pytest.mark.parametrize("speed", [0.2, 0.5, 2.0])
@pytest.mark.parametrize("scan_delay", [0.0, 0.3])
def test_it_brakes_to_the_gap_before_a_wall_and_only_then_calls_it_an_obstacle(speed, scan_delay):
    trial = Trial(robot(speed), [wall(3 * speed)], scan_delay=scan_delay)
    while not trial.reasons["obstacle"]:
        assert trial.drive([speed, 0], 0.05)
    assert trial.gap() == pytest.approx(0.1, abs=0.015) and abs(trial.velocity[0]) < 0.02


@pytest.mark.parametrize("scan_rate", [4, 7])
def test_a_base_that_sticks_near_a_wall_is_not_started_and_stopped_at_each_scan(scan_rate):
    blocked = []
    for x in np.arange(0.281, 0.29, 0.001):
        trial = Trial(robot(), [wall(x)], scan_rate=scan_rate, brakes=0.0)
        trial.drive([0.3, 0], 1)
        stops = {trial.drive([0.3, 0], 0.02) and trial.applied.stops for _ in range(30)}
        speeds = [trial.drive([0.3, 0], 0.02) and trial.applied.command[0] for _ in range(30)]
        assert stops == {True} or min(speeds) > 0
        blocked.append(True in stops)
    assert blocked[0] and not blocked[-1]


def test_a_patient_guard_holds_a_blocked_robot_before_it_reports_the_obstacle():
    trial = Trial(robot(**{"guard.patience": 1.0}), [wall(0.27)])
    assert trial.drive([0.3, 0], 0.9) and not trial.reasons["obstacle"]
    assert trial.drive([0.3, 0], 0.5) and trial.reasons["obstacle"] and abs(trial.place) < 0.01


def test_a_robot_that_is_blocked_ahead_keeps_its_turn():
    trial = Trial(robot(), [wall(0.27)])
    assert trial.drive([0.3, 1.0], 0.5)
    assert trial.velocity[2] > 0.5 and abs(trial.place) < 0.01 and not trial.reasons["obstacle"]


@pytest.mark.parametrize("body", [{}, {"corners": CART}, {"corners": CART, **NOSE}])
@pytest.mark.parametrize("speed", [0.2, 2.0])
def test_it_passes_a_gap_that_is_20_cm_wider_than_the_robot_at_full_speed(body, speed):
    side = (0.275 if body else 0.18) + 0.1
    sides = [polygon(2.5, y * (side + 2), 1.5, 2) for y in (1, -1)]
    trial = Trial(robot(speed), sides, noise=0.01, **body)
    trial.drive([0, 0], 0.1)
    trial.reasons.clear()
    assert trial.drive([speed, 0], 4 / speed + 1)
    assert trial.place.real > 4 and set(trial.reasons) == {"as_asked"}


@pytest.mark.parametrize("body", [{}, {"corners": CART}, {"view": 1.5 * math.pi}])
def test_it_never_slows_a_robot_on_open_floor(body):
    limits = {"action.low": [0, -1.5], "guard.max_acceleration": [1e3, 1e3]}
    trial, rng = Trial(robot(2.0, **limits), **body), np.random.default_rng(0)
    trial.drive([0, 0], 0.1)
    trial.reasons.clear()
    trial.drive(lambda: rng.uniform([0, -1.5], [2, 1.5]), 20)
    assert set(trial.reasons) == {"as_asked"}


def test_a_tail_does_not_swing_into_what_the_scanner_has_passed():
    trial = Trial(robot(), [polygon(1, -0.4, 0.02, 0.02)], corners=CART, **NOSE)
    assert trial.drive([0.5, 0], 2.5) and 1.1 < trial.place.real < 1.4
    assert trial.drive([0, 0], 0.4) and trial.drive([0, 1.5], 20) and abs(trial.yaw) < 0.5


def test_a_long_robot_that_has_seen_nothing_beside_it_drives_straight_before_it_turns():
    trial = Trial(robot(), corners=CART, **NOSE)
    trial.drive([0, 1.0], 1)
    assert trial.yaw == 0 and trial.applied.reason == "unseen"
    trial.drive([0.4, 0.8], 1)
    assert abs(trial.yaw) < 0.05 and trial.place.real > 0.3
    trial.drive([0.4, 0.8], 3)
    assert trial.yaw > 1.5


def test_an_omni_base_that_has_seen_nothing_beside_it_drives_straight_before_it_moves_sideways():
    omni = {"robot.drive": "omni", "action.low": [-0.5, -0.5, -1.5], "action.high": [0.5, 0.5, 1.5]}
    trial = Trial(robot(**omni), corners=CART, **NOSE)
    trial.drive([0, 0.2, 0], 1)
    assert trial.place == 0 and trial.applied.reason == "unseen"
    trial.drive([0.4, 0.2, 0], 1)
    assert abs(trial.place.imag) < 0.02 and trial.place.real > 0.3
    trial.drive([0.4, 0.2, 0], 3)
    assert trial.place.imag > 0.3


@pytest.mark.parametrize("view", [1.0, math.pi])
def test_a_narrow_view_can_start_and_remembers_a_post_at_its_shoulder(view):
    post = polygon(1, 0.16, 0.02, 0.02)
    trial = Trial(robot(), [post], scanner=(0.17, 0.0, 0.0, False), view=view)
    assert trial.drive([0.5, 0], 20) and trial.place.real > 0.6


@pytest.mark.parametrize(("wait", "back"), [(0.3, (0.3, 1.0)), (6, (0, 0))])
def test_it_reverses_unseen_only_over_floor_that_it_has_just_seen(wait, back):
    trial = Trial(robot(), view=math.pi)
    trial.drive([0.5, 0], 2), trial.drive([0, 0], wait)
    farthest = trial.place.real
    trial.drive([-0.2, 0], 10)
    assert back[0] <= farthest - trial.place.real <= back[1] and trial.applied.reason == "unseen"


@pytest.mark.parametrize(("wait", "memory", "out"), [(1, 5, True), (8, 5, False), (40, 60, True)])
def test_it_backs_out_of_a_long_dead_end_unless_it_has_stood_for_too_long(wait, memory, out):
    trial = Trial(robot(**{"guard.memory": memory}), corners=CART, **NOSE)
    trial.drive([0.5, 0], 10), trial.drive([0, 0], wait), trial.drive([-0.3, 0], 12)
    assert (trial.place.real < 1.6) == out


def test_a_thin_post_is_remembered_for_as_long_as_the_floor_round_it():
    trial = Trial(robot(), [polygon(0.6, 0.0, 0.02, 0.02)], view=math.pi)
    trial.drive([0, 1.5], math.pi / 1.5), trial.drive([0, 0], 0.5), trial.drive([0.5, 0], 6)
    assert trial.drive([-0.5, 0], 15) and trial.place.real > -1


@pytest.mark.parametrize("rays", [120, 180])
def test_a_long_nose_does_not_graze_a_corner_that_passes_between_two_rays(rays):
    draws = np.random.default_rng(0).uniform((0.4, 0, 0.2, 2), (1.6, 0.01, 0.6, 2.5), (12, 4))
    for speed, overlap, turn, ahead in draws:
        box = polygon(ahead, 0, 0.3, 0.3, turn)
        box += 1j * (0.4 - overlap - box.imag.min())
        trial = Trial(robot(1.6), [box], corners=polygon(0.4, 0, 0.6, 0.4), rays=rays, noise=0.005)
        assert trial.drive([speed, 0], 2 / speed + 2) and trial.gap() < 0.2


@pytest.mark.parametrize(
    ("speed", "place", "seconds", "turn", "pull"),
    [(1.47, (2.51, 0.45), 1.39, 0.39, 0.22), (1.4, (2.71, 0.36), 0.99, 0.52, 0.26)],
)
def test_a_base_that_turns_less_than_it_is_told_stops_in_time(speed, place, seconds, turn, pull):
    car = polygon(0.175, 0, 0.275, 0.15)
    trial = Trial(robot(1.6), [polygon(*place, 0.3, 0.3)], corners=car, pull=pull)
    assert trial.drive([speed, -pull * speed], seconds) and trial.drive([speed, -turn], 2.5)


def test_it_does_not_reverse_into_a_wall_after_turning_round():
    trial = Trial(robot(), [wall(1)], view=1.5 * math.pi)
    trial.drive([0.5, 0], 3), trial.drive([0, 1.5], math.pi / 1.5)
    assert trial.drive([-0.1, 0], 20) and trial.gap() > 0.08


def test_a_wall_that_comes_too_near_to_measure_is_still_there():
    room = polygon(0, 0, 1.5, 3)
    trial = Trial(robot(), [room], corners=CART, range_min=0.2, **NOSE)
    assert trial.drive([0.5, 0], 20) and trial.gap() == pytest.approx(0.1, abs=0.02)


def test_it_drives_on_when_the_obstacle_has_left():
    room = polygon(0, 0, 5, 5)
    trial = Trial(robot(), [room, polygon(1, 0, 0.2, 0.2)])
    trial.drive([0.5, 0], 3)
    trial.put([room])
    assert trial.applied.reason == "obstacle" and trial.drive([0.5, 0], 1)
    assert trial.applied.reason == "as_asked"


def test_a_fast_robot_stops_inside_the_geofence():
    trial = Trial(robot(2.0, **{"guard.geofence": [-1, -1, 4, 1], "guard.stop_gap": 0}))
    trial.drive([2, 0], 8)
    assert 3.95 < trial.place.real <= 4 and trial.applied.reason == "geofence"
