import numpy as np
import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.safety.guard import Guard
from ros_ppo.safety.joints import takes_positions
from ros_ppo.settings import load_settings

ARM = {
    "action.type": "array",
    "action.topic": "arm/commands",
    "action.low": [0.5, 0.5],
    "action.high": [1.5, 1.5],
    "observations.arm.type": "joints",
    "observations.arm.topic": "joint_states",
    "observations.arm.joints": ["shoulder", "elbow"],
}
AROUND_ZERO = {"action.low": [-1, -1]}


def make(changes=None):
    return Guard(load_settings(None, {**ARM, **(changes or {})}))


def ask(guard, command, now, at=None):
    if at:
        guard.on_joints(["elbow", "gripper", "shoulder"], [at[1], 9.0, at[0]], now)
    if command is not None:
        guard.on_command(np.array(command, float), now)
    applied = guard.decide(now)
    guard.sent(applied, now)
    return applied.command.round(6).tolist(), applied.reason


@pytest.mark.parametrize(
    "changes, positions",
    [
        ({}, True),
        ({**AROUND_ZERO, "action.topic": "forward_position_controller/commands"}, True),
        ({**AROUND_ZERO, "action.type": "trajectory"}, True),
        ({**AROUND_ZERO, "action.topic": "velocity_controller/commands"}, False),
        ({"action.quantity": "velocity"}, False),
    ],
)
def test_the_file_tells_positions_from_velocities(changes, positions):
    assert takes_positions(load_settings(None, {**ARM, **changes})) == positions


@pytest.mark.parametrize(
    "changes, remedy",
    [
        (AROUND_ZERO, "set action.quantity"),
        ({"action.topic": "velocity_controller/commands"}, "set action.quantity"),
        ({"observations.arm.joints": []}, "set action.joints"),
        ({"action.quantity": "position_change"}, "set guard.min_position"),
        ({"guard.max_acceleration": [1, 1]}, "max_speed"),
    ],
)
def test_what_it_does_not_tell_is_asked_for(changes, remedy):
    with pytest.raises(RosPpoError, match=remedy):
        make(changes)


def test_nothing_is_sent_to_an_arm_whose_place_is_unknown():
    assert ask(make(), [1, 1], 0.0) == ([], "joints_stale")


def test_nothing_is_sent_to_an_arm_that_nobody_asked_to_move_but_an_operators_stop():
    guard = make()
    assert ask(guard, None, 0.0, at=(1.0, 1.0)) == ([], "silent")
    assert ask(guard, None, 1.0) == ([], "joints_stale")
    guard.estop = True
    assert ask(guard, None, 1.1, at=(1.0, 1.0)) == ([1, 1], "estop")
    guard.estop = False
    assert ask(guard, None, 1.2, at=(0.99, 1.0)) == ([], "silent")


def test_it_moves_from_where_it_is_within_the_limits_on_speed_and_position():
    guard = make({"guard.max_speed": [1.0, 2.0]})
    targets = [[1.25, 2.0]]
    for step in range(9):
        targets.append(ask(guard, [9, -9], step / 10, at=targets[-1])[0])
    assert targets[1] == [1.35, 1.8] and targets[-1] == [1.5, 0.5]
    assert (np.abs(np.diff(targets, axis=0)) <= [0.1001, 0.2001]).all()


def test_a_blocked_arm_is_never_asked_to_leap():
    guard = make({"guard.max_speed": [1.0, 2.0]})
    targets = [ask(guard, [1.5, 1.5], step / 10, at=(0.5, 0.5))[0] for step in range(30)]
    assert targets == [[0.6, 0.7]] * 30


def test_a_joint_that_rests_beyond_its_limit_is_not_moved_unasked_and_goes_no_further():
    guard = make()
    assert ask(guard, [0.2, 1.0], 0.0, at=(0.2, 1.0)) == ([0.2, 1.0], "as_asked")
    assert ask(guard, [0.0, 1.0], 0.1, at=(0.19, 1.0)) == ([0.2, 1.0], "limited")


@pytest.mark.parametrize(
    "reason, cause",
    [
        ("estop", lambda guard: setattr(guard, "estop", True)),
        ("disarmed", lambda guard: setattr(guard, "armed", False)),
        ("silent", lambda guard: guard.on_command(np.zeros(0), 0.05)),
        ("invalid", lambda guard: guard.on_command(np.array([np.nan, 1]), 0.05)),
        ("joints_stale", lambda guard: guard.on_fault("joints_stale", "it is NaN")),
    ],
)
def test_a_stop_holds_it_where_it_is_and_is_sent_once(reason, cause):
    guard = make()
    ask(guard, [1.5, 1.5], 0.0, at=(1.0, 0.7))
    guard.on_joints(["shoulder", "elbow"], [1.01, 0.72], 0.05)
    cause(guard)
    assert ask(guard, None, 0.06) == ([1.01, 0.72], reason)
    assert ask(guard, None, 0.16) == ([], reason)


def test_without_fresh_positions_it_stays_at_its_last_target():
    guard = make()
    sent = [ask(guard, [1.5, 1.5], 0.0, at=(1.0, 1.0))]
    sent += [ask(guard, [1.5, 1.5], step * 0.11) for step in range(1, 6)]
    assert sent[-1] == (sent[-2][0], "joints_stale") and sent[-1][0] == [1.05, 1.05]


def test_a_stop_without_fresh_positions_holds_it_once_they_come():
    guard = make()
    target, _ = ask(guard, [1.5, 1.5], 0.0, at=(1.0, 1.0))
    guard.estop = True
    assert ask(guard, None, 0.3) == (target, "estop")
    assert ask(guard, None, 0.4, at=(1.01, 1.02)) == ([1.01, 1.02], "estop")
    assert ask(guard, None, 0.5, at=(1.0, 1.0)) == ([], "estop")


def test_a_joint_on_a_velocity_controller_stops_at_its_limit():
    limits = {"guard.min_position": [-1, -1], "guard.max_position": [1, 1]}
    guard = make({**AROUND_ZERO, **limits, "action.quantity": "velocity"})
    assert ask(guard, [1, -1], 0.0, at=(1.0, 1.0)) == ([0, -1], "limited")
