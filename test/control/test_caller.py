"""A caller's pace, on a clock that the test turns."""

import numpy as np
import pytest

pytest.importorskip("std_msgs")
from std_msgs.msg import Bool, Float32

from ros_ppo.control.caller import Caller, CallersRealtimeLoop, think_time
from ros_ppo.settings import load_settings
from ros_ppo.task.topics import RobotTopics


class World:
    def __init__(self):
        given = {"observations.image.enabled": False, "task.done.topic": "done"}
        settings = load_settings(overrides=given)
        self.task, self.caller = RobotTopics(settings), Caller()
        self.loop = CallersRealtimeLoop(settings, [self.task], self, self.caller)
        self.now, self.distance, self.resets, self.sent = 100.0, 2.0, 0, []

    def missing(self):
        return None

    def seconds_busy(self):
        return 0.0

    def send(self, commands):
        self.sent.append((self.now, commands[0]))
        return self.now

    def request_reset(self):
        self.resets += 1

    def reset_result(self):
        return True

    def run(self, seconds, until=lambda: False):
        for _ in range(round(seconds * 100)):
            self.now += 0.01
            self.task.feeds["goal_distance"].receive(Float32(data=self.distance), self.now)
            self.loop.tick(self.now)
            if result := until():
                return result
        return None

    def reset(self):
        self.loop.abandon()
        return self.run(2, self.loop.first_observation)

    def step(self):
        if not self.caller.results:
            self.caller.command = np.array([0.1, 0.0])
            self.run(2, lambda: self.caller.results)
        return self.caller.results.popleft()


def test_nothing_happens_until_it_is_asked_for_and_the_first_observation_is_new():
    world = World()
    world.run(2)
    assert (world.resets, world.sent) == (0, [])
    world.caller.wants_episode = True
    world.run(5)
    world.distance = 1.5
    assert world.run(1, world.loop.first_observation)["goal_distance"].tolist() == [[1.5]]
    assert (world.resets, world.sent) == (1, [])


@pytest.mark.parametrize("thought", [0, 0.05, 0.12])
def test_a_step_lasts_a_period_however_long_its_action_took(thought):
    world = World()
    world.reset()
    for _ in range(5):
        world.run(thought)
        assert world.step().endings == [None]
        assert 0.089 < world.now - world.sent[-1][0] < 0.111
    assert [command.tolist() for _, command in world.sent] == [[0.1, 0]] * 5


def test_a_pause_stops_the_robot_and_the_late_action_is_never_sent():
    world = World()
    world.reset(), world.step()
    world.run(0.2)
    assert "no action came within 0.135 s" in world.step()
    world.run(2)
    (moved, _), (stopped, stop) = world.sent
    assert stop is None and stopped - moved < 0.25 and world.resets == 1
    assert world.reset() and world.step().endings == [None]


def test_a_first_action_from_a_stale_observation_is_never_sent():
    world = World()
    world.reset(), world.run(0.6)
    assert "no action came" in world.step() and not world.sent


@pytest.mark.parametrize("topic", ["collision", "done"])
def test_what_happens_while_the_caller_thinks_is_not_lost(topic):
    world = World()
    world.reset(), world.step(), world.run(0.02)
    world.task.feeds[topic].receive(Bool(data=True), world.now)
    world.run(0.02)
    assert (world.sent[-1][1] is None) == (topic == "collision")
    assert world.step().endings == [topic]


def test_a_reset_in_mid_episode_stops_the_robot_at_once():
    world = World()
    world.reset(), world.step()
    world.loop.abandon()
    assert world.sent[-1] == (world.now, None) and not world.loop.interruptions


def test_the_guard_never_stops_a_step_that_passes_for_normal():
    given = {"control.think_time": 5}
    assert think_time(load_settings(overrides=given)) < 0.25 - 0.1
    assert think_time(load_settings(overrides={**given, "guard.enabled": False})) == 5
