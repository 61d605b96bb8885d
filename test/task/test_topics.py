import math
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("sensor_msgs")
from geometry_msgs.msg import Point, PointStamped
from judged import JudgedRobot
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Bool, Float32, Float64

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.observer import InvalidReadingError
from ros_ppo.settings import load_settings
from ros_ppo.settings.parameters import REWARD_TERMS


def make(parameters=None, **messages):
    task = JudgedRobot(
        load_settings(None, {"observations.image.enabled": False, **(parameters or {})})
    )
    for topic, message in {"goal_distance": Float32(data=2.0), **messages}.items():
        task.feeds[topic].receive(message, 0.0)
    return task, task.begin()


def step(task, command=(0.1, 0.5), **messages):
    task.commanded(np.array(command))
    for topic, message in messages.items():
        task.feeds[topic].receive(message, 0.0)
    result = task.step()
    return dict(zip(REWARD_TERMS, result.reward_terms.tolist(), strict=True)), result


def scan(*ranges):
    angles = {"angle_min": -math.pi, "angle_increment": math.tau / len(ranges)}
    return LaserScan(ranges=list(map(float, ranges)), range_min=0.1, range_max=8.0, **angles)


def test_scans_odometry_joints_and_fields():
    odometry = Odometry()
    odometry.pose.pose.orientation.z = odometry.pose.pose.orientation.w = math.sqrt(0.5)
    odometry.pose.pose.position.x, odometry.twist.twist.angular.z = 3.0, 0.5
    kinds = {"scan": "scan", "odom": "odometry", "joints": "joints", "tip": "field"}
    parameters = {f"observations.{name}.type": kind for name, kind in kinds.items()}
    parameters |= {f"observations.{name}.topic": name for name in kinds}
    _, seen = make(
        {**parameters, "observations.scan.beams": 3, "observations.tip.field": "point"},
        scan=scan(4, 1, math.inf, math.nan, math.inf, 2.5),
        odom=odometry,
        joints=JointState(name=["b", "a"], position=[2.0, 1.0], velocity=[4.0, 3.0]),
        tip=PointStamped(point=Point(x=1.0, y=2.0, z=3.0)),
    )
    assert seen["scan"] == pytest.approx([0.2, 1, 0.5])
    assert seen["odom"] == pytest.approx([3, 0, 0, 1, 0, 0, 0.5], abs=1e-6)
    assert seen["joints"].tolist() == [1, 2, 3, 4] and seen["tip"].tolist() == [1, 2, 3]


def test_frames_stack_oldest_first_and_the_last_action_is_observed():
    task, seen = make(
        {"observations.goal_distance.frames": 3, "observations.last.type": "last_action"}
    )
    assert seen["goal_distance"].tolist() == [2, 2, 2] and seen["last"].tolist() == [0, 0]
    seen = step(task, (0.125, 1), goal_distance=Float64(data=1.5))[1].observation
    assert seen["goal_distance"].tolist() == [2, 2, 1.5] and seen["last"].tolist() == [0.125, 1]
    assert task.begin()["goal_distance"].tolist() == [1.5] * 3


def test_a_joint_that_is_not_asked_to_move_keeps_its_target_though_it_sags():
    arm = {"type": "trajectory", "joints": ["a", "b"], "quantity": "position_change"}
    limits = {"guard.min_position": [0, 0], "guard.max_position": [3, 3], "action.low": [-1, -1]}
    task, _ = make(
        {f"action.{k}": v for k, v in arm.items()} | limits,
        joint_states=JointState(name=["a", "b"], position=[-1.0, 1.0]),
    )
    for _ in range(3):
        task.commanded(np.array([0.0, 0.125]))
        target = task.for_base()
        sagged = JointState(name=["a", "b"], position=(target - [0.01, 0]).tolist())
        task.feeds["joint_states"].receive(sagged, 0.0)
        task.step()
    assert target.tolist() == [-1, 1.375]


def test_jumps_and_new_goals_earn_no_progress():
    task, _ = make()
    assert step(task, goal_distance=Float32(data=1.98))[0]["progress"] == pytest.approx(
        0.02, abs=1e-6
    )
    assert step(task, goal_distance=Float32(data=1.0))[0]["progress"] == 0
    task.on_goal_changed()
    assert step(task, goal_distance=Float32(data=0.98))[0]["progress"] == 0


def hazards(*types):
    return SimpleNamespace(detections=[SimpleNamespace(type=each) for each in types])


@pytest.mark.parametrize(
    "harmless, harmful",
    [(Bool(), Bool(data=True)), (scan(0, 0.05, 3), scan(3, 0.12)), (hazards(0, 5), hazards(0, 1))],
)
def test_a_collision_counts_even_if_it_is_over_by_the_end_of_the_step(harmless, harmful):
    task, _ = make()
    assert step(task, collision=harmless)[1].ending is None
    task.feeds["collision"].receive(harmful, 0.0)
    task.feeds["collision"].receive(harmless, 0.0)
    assert task.step().ending == "collision"


def test_the_guards_stop_is_penalised_and_a_takeover_is_recorded():
    task, _ = make()
    task.on_guard("obstacle", np.zeros(2))
    result = task.step()
    assert (
        result.ending == "guard_stop" and result.reward_terms[REWARD_TERMS.index("collision")] == 1
    )
    task.commanded(np.ones(2))
    task.on_guard("teleop", np.array([0.1, -1]))
    assert task.step().executed.tolist() == [0.1, -1]


def test_success_wins_over_the_time_limit():
    assert step(make({"episode.max_steps": 1})[0])[1].ending == "timeout"
    assert (
        step(make({"episode.max_steps": 1})[0], goal_distance=Float32(data=0.01))[1].ending
        == "success"
    )


def test_reward_and_ending_from_topics_and_a_function(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from ros_ppo.task import Verdict\n"
        "def judge(t):\n    return Verdict(t.command[1], success=t.step == 2)\n"
    )
    topics = {"task.reward.topic": "points", "task.done.topic": "over"}
    task, _ = make({**topics, "task.function": f"{tmp_path}/mine.py:judge"})
    terms, result = step(task, points=Float32(data=3.0), over=Bool(data=True))
    assert (terms["custom"], result.ending) == (3.5, "done")
    task.begin(), step(task)
    terms, result = step(task)
    assert (terms["custom"], terms["success"], result.ending) == (0.5, 1, "success")
    with pytest.raises(RosPpoError, match="task.function nowhere:f cannot be loaded"):
        make({"task.function": "nowhere:f"})


@pytest.mark.parametrize(
    "parameters, message, problem",
    [
        ({}, Float32(data=math.nan), "goal_distance: the reading is NaN"),
        ({}, Float32(data=-1.0), "negative"),
        ({}, PointStamped(), "expected one number, found 3"),
        ({"distance.field": "point.q"}, PointStamped(), "no field point.q: try x, y, z"),
    ],
)
def test_bad_distances_are_named(parameters, message, problem):
    with pytest.raises(InvalidReadingError, match=problem):
        make(parameters, goal_distance=message)


def test_shaping_counts_in_the_custom_term():
    parameters = {"observations.way.topic": "goal_bearing", "shaping.off_course": 0.5}
    task, _ = make(parameters, goal_bearing=Float32(data=0.0))
    terms, _ = step(task, goal_bearing=Float32(data=-1.0))
    assert terms["custom"] == -0.5
