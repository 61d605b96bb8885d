import math

import numpy as np
import pytest

pytest.importorskip("sensor_msgs")
from judged import JudgedRobot
from sensor_msgs.msg import JointState, LaserScan, Range

from ros_ppo.sensors.feeds import Feed, awaited
from ros_ppo.sensors.observer import InvalidReadingError
from ros_ppo.settings import load_settings
from ros_ppo.settings.sensors import ControlSettings, Source

START = 10_000.0


def stamped(message, seconds):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message


def camera(age, seconds=10, **control):
    """Return a feed whose messages had stamps `age(seconds so far)` old, and the time."""
    feed = Feed(Source(topic="camera"), "", ControlSettings(**control))
    for passed in np.arange(0, seconds, 0.1).tolist():
        feed.receive(stamped(JointState(), START + passed - age(passed)), START + passed)
    return feed, START + passed


@pytest.mark.parametrize("age", [1.2, 5, 100])
def test_stamps_that_may_be_late_or_offset_are_not_used_until_the_user_says_which(age):
    feed, _ = camera(lambda _: age)
    assert feed.message is None and feed.latency == pytest.approx(age)
    for words in (f"{age:.1f} s old", "control.max_latency", "control.old_stamps"):
        assert words in awaited([feed])
    late, now = camera(lambda _: age, max_latency=age + 1)
    assert now - late.captured == pytest.approx(age) and not late.trouble
    offset, now = camera(lambda _: age, old_stamps="shift")
    assert now - offset.captured == pytest.approx(0.05) and not offset.trouble


@pytest.mark.parametrize("offset", [-3600, 3600])
def test_a_queue_that_grows_behind_an_offset_clock_is_seen_as_latency(offset):
    assert camera(lambda passed: offset + passed / 20)[0].latency == pytest.approx(0.54, abs=0.02)
    assert "s old" in camera(lambda passed: offset + passed / 20, seconds=30)[0].trouble


@pytest.mark.parametrize("before", [-3, 3, 3600, -3600])
def test_a_clock_that_is_put_right_is_trusted_again(before):
    feed, now = camera(lambda passed: before if passed < 2 else 0.2)
    assert (feed.trouble, feed.clock_offset) == (None, 0)
    assert now - feed.captured == pytest.approx(0.2)


def test_stamps_that_stand_still_are_named():
    feed, _ = camera(lambda passed: passed, seconds=0.5)
    assert feed.arrived == START and "stand still" in awaited([feed])


def make(observations, **others):
    given = {"observations.image.enabled": False, "observations.goal_distance.enabled": False}
    for name, leaves in observations.items():
        given |= {f"observations.{name}.{leaf}": value for leaf, value in leaves.items()}
    return JudgedRobot(load_settings(None, {**given, "distance.topic": "", **others}))


def joints(now, velocity=True, **positions):
    values = list(map(float, positions.values()))
    message = JointState(name=list(positions), position=values, velocity=values * velocity)
    return stamped(message, now - 0.01), now


@pytest.mark.parametrize(
    "wanted, reading, captured",
    [
        (["wrist", "elbow"], [2, 1, 2, 1], 0.0),
        (["finger"], [3], 0.2),
        (["finger", "elbow"], [3, 1], 0.0),
        ([], [1, 3, 2], 0.0),
    ],
)
def test_joints_from_two_publishers(wanted, reading, captured):
    task = make({"arm": {"type": "joints", "topic": "joint_states", "joints": wanted}})
    feed = task.feeds["joint_states"]
    feed.receive(*joints(START, elbow=1, wrist=2))
    feed.receive(*joints(START + 0.2, velocity=False, finger=3))
    assert task.begin()["arm"].tolist() == reading
    assert feed.captured == pytest.approx(START + captured - 0.01, abs=1e-6) and feed.count == 1
    feed.receive(*joints(START + 0.21, wheel=9))
    assert task.step().observation["arm"].tolist() == reading
    assert task.meaning()["observations.arm.joints"] == (wanted or ["elbow", "finger", "wrist"])


def test_a_joint_that_is_missing_or_falls_silent_is_named():
    task = make({"arm": {"type": "joints", "topic": "joints", "joints": ["elbow", "finger"]}})
    feed = task.feeds["joints"]
    feed.receive(*joints(START, elbow=1))
    assert feed.arrived == -math.inf and "finger is not among elbow" in awaited([feed])
    feed.receive(*joints(START, finger=1))
    feed.receive(*joints(START + 1, elbow=1))
    assert feed.arrived == START and "finger is no longer published" in awaited([feed])


@pytest.mark.parametrize(
    "metres, seen, ending",
    [(math.inf, 4, None), (1.0, 1, None), (0.125, 0.125, "collision"), (-math.inf, 0, "collision")],
)
def test_a_range_is_an_observation_and_a_source_of_collisions(metres, seen, ending):
    task = make({"sonar": {"topic": "sonar", "field": "range"}}, **{"collision.topic": "sonar"})
    task.feeds["sonar"].receive(Range(range=2.0, max_range=4.0), START)
    task.begin(), task.commanded(np.zeros(2))
    task.feeds["sonar"].receive(Range(range=metres, max_range=4.0), START)
    step = task.step()
    assert (step.observation["sonar"].tolist(), step.ending) == ([seen], ending)


@pytest.mark.parametrize(
    "message, problem",
    [
        (None, "no message"),
        (Range(range=math.nan), "the range is unknown"),
        (LaserScan(ranges=[math.nan] * 8), "the scanner is blind"),
        (stamped(LaserScan(ranges=[2.0] * 8), START - 3), "its stamps are 3.0 s old"),
    ],
)
def test_no_episode_begins_while_the_collision_sensor_cannot_tell(message, problem):
    kind = {"collision.message_type": "sensor_msgs/msg/LaserScan"} if message is None else {}
    task = make({"last": {"type": "last_action"}}, **kind)
    if message:
        task.feeds["collision"].receive(message, START)
    with pytest.raises(InvalidReadingError, match=f"collision: {problem}"):
        task.begin()
