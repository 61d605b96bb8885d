import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ros_ppo.errors import RosPpoError
from ros_ppo.safety.guard import Guard
from ros_ppo.sensors.scans import Geometry, Scan
from ros_ppo.settings import load_settings
from ros_ppo.settings.sensors import Mounting


def make(**rules):
    parameters = {"action.low": [-0.1, -1], "action.high": [0.2, 1]}
    return Guard(load_settings(None, {**parameters, **{f"guard.{k}": v for k, v in rules.items()}}))


def see(guard, now, degrees=range(360), near=(), blind=()):
    metres = np.select([np.isin(degrees, blind), np.isin(degrees, near)], [np.nan, 0.2], 2.0)
    geometry = Geometry(math.radians(degrees[0]), math.radians(1), 0.0, 8.0)
    guard.on_scan(Scan(metres.astype(np.float32), geometry, Mounting()), now, now)


def ask(guard, command, now):
    if command is not None:
        guard.on_command(np.array(command, float), now)
    applied = guard.decide(now)
    guard.sent(applied, now)
    return applied.command.round(6).tolist(), applied.reason


@pytest.mark.parametrize(
    ("limit", "percentage", "share"),
    [(0.05, False, 0.25), (50, True, 0.5), (0, False, 1), (9, False, 1), (math.nan, False, 0)],
)
def test_a_speed_limit_slows_the_policy_along_its_arc(limit, percentage, share):
    guard = make()
    guard.on_speed_limit(0.01, percentage=False)
    guard.on_speed_limit(limit, percentage=percentage)
    commands = [ask(guard, [0.2, 0.8], 0.1 * step)[0] for step in range(5)]
    assert commands[-1] == pytest.approx([0.2 * share, 0.8 * share])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.floats(), st.floats(), st.floats(0.001, 0.3)), max_size=20))
def test_no_input_gets_past_the_limits(inputs):
    guard, now, last = make(max_acceleration=[0.5, 2]), 0.0, np.zeros(2)
    ask(guard, last, now)
    for linear, angular, seconds in inputs:
        now += seconds
        command = np.array(ask(guard, [linear, angular], now)[0])
        assert -0.1 <= command[0] <= 0.2 and abs(command[1]) <= 1
        assert (
            not command.any() or (abs(command - last) <= np.array([0.5, 2]) * seconds + 1e-5).all()
        )
        last = command


def test_it_ramps_up_but_stops_at_once():
    guard = make(max_acceleration=[1, 10])
    assert ask(guard, [9, 0], 0.0) == ([0.1, 0], "limited")
    assert ask(guard, [0.2, 0], 0.1) == ([0.2, 0], "as_asked")
    assert ask(guard, [0, 0], 0.101) == ([0, 0], "as_asked")
    assert ask(guard, [math.nan, 1], 0.2) == ask(guard, [1, 1, 1], 0.3) == ([0, 0], "invalid")


def test_silence_and_a_clock_that_jumps_back_stop_the_robot():
    guard = make()
    ask(guard, [0.1, 0], 10.0)
    assert ask(guard, None, 10.24)[1] == "as_asked" and ask(guard, None, 10.26) == (
        [0, 0],
        "silent",
    )
    ask(guard, [0.1, 0], 11.0)
    assert ask(guard, None, 2.0) == ([0, 0], "silent")


def test_teleop_takes_over_but_not_from_the_estop():
    guard = make()
    guard.on_teleop(np.array([-0.2, 0]), 0.0)
    assert ask(guard, [0.1, 0], 0.1) == ([-0.2, 0], "teleop")
    guard.estop = True
    assert ask(guard, [0.1, 0], 0.2) == ([0, 0], "estop")
    guard.estop = False
    assert ask(guard, None, 0.21) == ([0, 0], "silent")


def test_an_obstacle_blocks_only_motion_towards_it():
    guard = make(stop_gap=0.1)
    assert ask(guard, [0.1, 0], 0.0)[1] == "scan_stale"
    see(guard, 0.0, near=[354])
    assert ask(guard, [0.1, 0], 0.0) == ([0, 0], "limited")  # One scan may have a stray ray.
    see(guard, 0.1, near=[354])
    assert ask(guard, [0.1, 0], 0.1) == ([0, 0], "obstacle")
    assert ask(guard, [0, 1], 0.2)[1] == ask(guard, [-0.1, 1], 0.31)[1] == "as_asked"
    assert ask(guard, [-0.1, 0], 0.7)[1] == "scan_stale"


def test_a_scanner_that_is_blind_ahead_stops_that_way_alone():
    guard = make(stop_gap=0.1)
    see(guard, 0.0, blind=range(150, 210))
    assert ask(guard, [0.1, 0], 0.0) == ([0.1, 0], "as_asked")
    for now in (0.1, 0.2):
        see(guard, now, blind=range(30))
        assert ask(guard, [0.1, 0], now)[0] == [0, 0]
    assert "scan: the scanner is blind in the direction" in guard.decide(0.2).cause
    assert ask(guard, [0, 1], 0.3)[1] == ask(guard, [-0.1, 0], 0.41)[1] == "as_asked"
    see(guard, 0.6)
    assert ask(guard, [0.1, 0], 0.6) == ([0.1, 0], "as_asked")


def test_only_the_operator_drives_where_the_scanner_does_not_sweep():
    guard = make(stop_gap=0.1)
    for now, reason in ((0.0, "limited"), (0.1, "unseen")):
        see(guard, now, range(-90, 91))
        assert ask(guard, [-0.1, 0], now) == ([0, 0], reason)
    guard.on_teleop(np.array([-0.1, 0]), 0.2)
    assert ask(guard, None, 0.2) == ([-0.1, 0], "teleop")


@pytest.mark.parametrize("hold", ["scan_blind", "scan_stale", "pose_stale", "battery"])
def test_an_input_at_fault_holds_at_once_and_is_named(hold):
    guard = make(stop_gap=0.1, geofence=[-1, -1, 1, 1], min_battery=0.2)
    for now in (0.0, 0.2):
        guard.on_pose((0, 0, 0), now, now), see(guard, now), guard.on_battery(0.9, now)
        assert ask(guard, [0.1, 0], now) == ([0.1, 0], "as_asked")
        guard.on_fault(hold, "why")
        assert ask(guard, [0.1, 0], now + 0.01) == ([0, 0], hold)
        assert guard.decide(now + 0.01).cause == "why"


def test_a_battery_that_reports_percent_is_held_to_the_same_share():
    guard = make(min_battery=0.2)
    guard.on_battery(15.0, 0.0)
    assert ask(guard, [0.1, 0], 0.0) == ([0, 0], "battery")


def test_what_waited_in_a_queue_does_not_move_the_robot():
    guard = make()
    guard.on_teleop(np.array([0.1, 0]), 0.0), guard.on_command(np.array([0.1, 0]), 0.0)
    guard.drop_queued()
    assert ask(guard, None, 0.0) == ([0, 0], "silent")


def test_outside_the_geofence_only_the_way_back_is_open():
    guard = make(geofence=[-1, -1, 1, 1])
    guard.on_pose((0.0, 1.05, math.pi / 2), 0.0, 0.0)
    assert ask(guard, [0.1, 0], 0.1) == ([0, 0], "geofence")
    assert ask(guard, [-0.1, 0], 0.2)[1] == "as_asked"


def test_arming_heartbeat_and_battery():
    guard = make(start_disarmed=True, heartbeat_timeout=1, min_battery=0.2)
    reasons = [ask(guard, [0.1, 0], 0.0)[1]]
    guard.armed = True
    reasons.append(ask(guard, [0.1, 0], 0.1)[1])
    guard.on_heartbeat(0.1)
    for now, charge in ((0.2, 0.19), (0.3, 0.21), (0.4, 0.3), (1.2, 0.3)):
        guard.on_battery(charge, now)
        reasons.append(ask(guard, [0.1, 0], now)[1])
    assert reasons == ["disarmed", "heartbeat", "battery", "battery", "as_asked", "heartbeat"]


def test_a_timeout_shorter_than_the_period_is_refused():
    with pytest.raises(RosPpoError, match="guard.command_timeout .* set it to 1 s"):
        Guard(load_settings(None, {"control.rate_hz": 2}))
