"""The state machines, on a clock that the test turns."""

import heapq
import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("cv_bridge")
from ros_ppo.control.lockstep import LockstepLoop
from ros_ppo.control.realtime import RealtimeLoop
from ros_ppo.control.recovery import Recovery
from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.goal_state import GoalStatus
from ros_ppo.settings import load_settings
from ros_ppo.settings.parameters import REWARD_TERMS
from ros_ppo.task.topics import RobotTopics

PARAMETERS = {
    "observations.image.type": "field",
    "observations.image.field": "data",
    "episode.max_steps": 20,
}


class World:
    """Both robot and agent. Its camera shows the number of the last action, and of the episode."""

    def __init__(self, parameters=None, latency=0.0, jitter=0.0, offset=0.0, robots=1):
        settings = load_settings(None, {**PARAMETERS, **(parameters or {})})
        self.team = [RobotTopics(settings) for _ in range(robots)]
        self.loop = (LockstepLoop if settings.lockstep else RealtimeLoop)(
            settings, self.team, self, self
        )
        self.now, self.distance, self.camera_on = 1000.0, 2.0, True
        self.sent, self.steps, self.thinking = [], [], 0.0
        self.lacking = self.agent_lacks = None
        self.shown = self.actions = self.resets = self.interruptions = 0
        self._timing, self._rng = (latency, jitter, offset), np.random.default_rng(0)
        self._in_flight, self._order = [], itertools.count()

    def missing(self, spec=None):
        return self.agent_lacks if spec else self.lacking

    def send(self, commands):
        rows = [[0, 0] if each is None else each.tolist() for each in commands]
        self.sent.append((self.now, rows))
        self.shown = rows[0][0]
        return self.now

    def seconds_busy(self):
        return self.thinking

    def request_reset(self):
        self.resets += 1

    def reset_result(self):
        return True

    def act(self, observation):
        self.actions += 1
        self._before = observation
        return np.full((len(self.team), 2), float(self.actions))

    def observe(self, outcome):
        self.steps.append((self._before, self.actions, self.resets, outcome))

    def interrupt(self):
        self.interruptions += 1

    def run(self, seconds, tick=1 / 30):
        latency, jitter, offset = self._timing
        for _ in range(round(seconds / tick)):
            self.now += tick
            stamp = SimpleNamespace(sec=0, nanosec=(self.now + offset) * 1e9)
            frame = SimpleNamespace(
                header=SimpleNamespace(stamp=stamp), data=[self.shown, self.resets]
            )
            arrival = self.now + latency + self._rng.uniform(0, jitter) - 1e-9
            heapq.heappush(self._in_flight, (arrival, next(self._order), frame))
            while self._in_flight and self._in_flight[0][0] <= self.now:
                frame = heapq.heappop(self._in_flight)[2]
                if self.camera_on:
                    self.team[0].feeds["camera/image_raw"].receive(frame, self.now)
            self.say("goal_distance", self.distance)
            self.loop.tick(self.now)

    def say(self, topic, value, robot=0):
        message = SimpleNamespace(data=value)
        message.get_fields_and_field_types = lambda: ["data"]
        self.team[robot].feeds[topic].receive(message, self.now)

    def answer(self, distances=(2.0,), collisions=(False, False), wait=0.01):
        for robot, distance in enumerate(distances):
            self.say("camera/image_raw", [self.shown, self.resets], robot)
            self.say("goal_distance", distance, robot)
            self.say("collision", collisions[robot], robot)
        self.now += wait
        self.loop.tick(self.now)

    def answer_and_wait(self, distances=(2.0,)):
        self.answer(distances)
        self.now += 1.2
        self.loop.tick(self.now)

    def wrongly_paired(self):
        return sum(
            (before["image"][0, 1], *outcome.observation["image"][0]) != (episode, action, episode)
            for before, action, episode, outcome in self.steps
        )


def test_ten_thousand_transitions_with_late_frames_are_all_paired_rightly():
    world = World(latency=0.03, jitter=0.3)
    while len(world.steps) < 10_000:
        world.run(100, tick=0.05)
    assert world.resets >= 500 and world.interruptions == world.wrongly_paired() == 0


@pytest.mark.parametrize("offset", [-3600, -0.3, 0.4, 3600])
def test_a_camera_on_an_offset_clock_still_trains(offset):
    world = World(latency=0.03, offset=offset)
    world.run(30)
    assert len(world.steps) > 50 and world.wrongly_paired() == 0
    measured = world.team[0].feeds["camera/image_raw"]
    assert measured.clock_offset - measured.latency == pytest.approx(offset - 0.033, abs=0.01)


def test_a_camera_that_may_be_late_or_offset_holds_the_robot_and_says_what_to_set():
    world = World(offset=-2)
    world.run(5)
    assert not world.sent and "control.max_latency" in world.loop.waiting_for


def test_a_camera_later_than_the_limit_holds_the_robot_and_says_what_to_set():
    world = World(latency=1.5)
    world.run(10)
    assert not world.sent and "control.max_latency" in world.loop.waiting_for
    world = World({"control.max_latency": 2}, latency=1.5)
    world.run(30)
    assert len(world.steps) > 10 and world.wrongly_paired() == 0


def test_a_prompt_camera_keeps_the_rate_and_a_slow_one_gets_its_command_repeated():
    prompt, slow = World({"episode.max_steps": 999}), World({"episode.max_steps": 999}, latency=0.4)
    prompt.run(20, tick=0.01), slow.run(20, tick=0.01)
    assert len(prompt.steps) == pytest.approx(197, abs=2) and len(prompt.sent) == prompt.actions
    assert len(slow.steps) < 50 and np.diff([at for at, _ in slow.sent]).max() < 0.15
    assert slow.loop.timing()["sensor_latency"] == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize(
    "fault, limit",
    [
        (lambda world: setattr(world, "camera_on", False), 0.6),
        (lambda world: setattr(world, "distance", math.nan), 0.11),
        (lambda world: setattr(world.team[0], "estop", True), 0.011),
        (lambda world: setattr(world, "lacking", "a publisher on collision"), 0.011),
        (lambda world: world.team[0].on_guard("heartbeat", np.zeros(2)), 0.011),
    ],
)
@pytest.mark.parametrize("reset", ["service", "none"])
def test_a_fault_stops_the_robot_in_time_and_truncates(fault, limit, reset):
    world = World({"episode.reset": reset})
    world.run(1, tick=0.01)
    began = world.now
    fault(world)
    world.run(5, tick=0.01)
    at, command = world.sent[-1]
    assert command == [[0, 0]] and at - began <= limit
    assert world.interruptions == 1 and world.loop.waiting_for


def test_a_clock_that_jumps_back_causes_no_hang():
    world = World()
    world.run(1)
    steps, world.now = len(world.steps), 5.0
    world.run(2)
    assert world.interruptions == 1 and len(world.steps) > steps + 10 and not world.wrongly_paired()


def test_with_no_reset_it_backs_away_a_bounded_distance_then_asks_when_stuck():
    world = World({"episode.reset": "none", "episode.stuck_after": 2})
    while "operator" not in (world.loop.waiting_for or "") and world.now < 1100:
        world.say("collision", True)
        world.run(0.01, tick=0.01)
    spans = [(b[0] - a[0], *a[1][0]) for a, b in itertools.pairwise(world.sent)]
    assert sum(t * v for t, v, _ in spans if v < 0) == pytest.approx(-0.2, abs=0.005)
    assert any(turn and not v for _, v, turn in spans) and world.actions == 2
    assert world.loop.go_ahead()
    world.run(1)
    assert world.actions > 2 and not world.loop.go_ahead()


def test_a_car_backs_away_along_its_arc_and_is_never_told_to_spin():
    car = {"robot.drive": "ackermann", "robot.min_turning_radius": 0.5, "episode.reset": "none"}
    recovery = Recovery(load_settings(None, car))
    ((command, seconds),) = recovery.plan("guard_stop", 50, np.array([0.4, 0.8]))
    assert command * seconds == pytest.approx([-0.2, -0.4])
    ((command, seconds),) = recovery.plan("collision", 50, np.array([-0.05, 0.0]))
    assert command * seconds == pytest.approx([0.2, 0])
    assert not recovery.plan("timeout", 50, np.array([0.4, 0.8]))


def driving(parameters=None):
    """Return a world just after a command."""
    world = World(parameters)
    while world.actions < 5:
        world.run(0.01, tick=0.01)
    return world


@pytest.mark.parametrize(
    "damage", [("camera_on", True), ("camera_on", False), ("distance", math.nan)]
)
def test_a_collision_stops_the_robot_at_once_and_counts_whatever_it_breaks(damage):
    world = driving()
    sent = len(world.sent)
    setattr(world, *damage)
    world.say("collision", True)
    world.loop.tick(world.now)
    assert world.sent[sent:] == [(world.now, [[0, 0]])]
    world.run(1, tick=0.01)
    _, action, _, outcome = world.steps[4]
    assert (action, outcome.endings, world.interruptions) == (5, ["collision"], 0)
    assert outcome.reward_terms[0, REWARD_TERMS.index("collision")] == 1


def test_an_action_whose_readings_went_stale_meanwhile_is_not_sent():
    world = driving()
    sent, world.thinking = len(world.sent), 0.6
    world.run(2, tick=0.01)
    assert [command for _, command in world.sent[sent:]] == [[[0, 0]]]
    assert len(world.steps) == 5 and world.loop.interruptions["late_action"]
    world.thinking = 0.0
    world.run(1, tick=0.01)
    assert len(world.steps) > 5 and not world.wrongly_paired()


@pytest.mark.parametrize(
    "fault, cause",
    [
        (("distance", math.nan), "a valid reading (goal_distance: the reading is NaN or infinite)"),
        (("agent_lacks", "a learner"), "a learner"),
    ],
)
def test_a_sensor_that_speaks_is_never_called_silent(fault, cause):
    world, said = World(), set()
    setattr(world, *fault)
    world.run(0.5)
    for _ in range(30):
        world.run(0.01, tick=0.01)
        said.add(world.loop.waiting_for)
    assert said == {cause}
    assert not world.sent


def test_a_robot_that_backs_into_something_stops_and_returns_to_the_free_floor():
    world = driving({"episode.reset": "none"})
    for touching in [True] * 2 + [False] * 6:
        world.say("collision", touching)
        world.run(0.1, tick=0.01)
    assert world.sent[-1][1] == [[-0.1, 0]]
    world.say("collision", True)
    world.loop.tick(world.now)
    assert world.sent[-1] == (world.now, [[0, 0]])
    world.sent.clear()
    world.run(0.7, tick=0.01)
    spans = [(b[0] - a[0], *a[1][0]) for a, b in itertools.pairwise(world.sent)]
    assert sum(t * v for t, v, _ in spans) == pytest.approx(0.03, abs=0.005)
    speed, turn = world.sent[-1][1][0]
    assert turn and not speed


def test_a_recovery_that_a_stop_put_off_is_not_made_later():
    world = driving({"episode.reset": "none"})
    world.say("collision", True)
    world.team[0].estop = True
    world.run(1)
    world.team[0].estop = False
    world.run(1)
    assert world.actions > 5 and min(command[0][0] for _, command in world.sent) == 0


@pytest.mark.parametrize("rate", [1, 5, 100])
def test_lockstep_refuses_a_robot_that_runs_freely_before_any_command(rate):
    world = started()
    with pytest.raises(RosPpoError, match="runs freely.*control.mode to realtime"):
        for tick in range(1000):
            world.answer(distances=(2.0,) * (tick % (100 // rate) == 0))
    assert not world.sent


def test_in_lockstep_a_collision_that_silences_the_camera_counts():
    world = started()
    world.answer_and_wait()
    world.say("collision", True)
    world.answer(distances=(), wait=2.1)
    assert world.steps[0][3].endings == ["collision"]


def started(**options):
    world = World({"control.mode": "lockstep", **options.pop("parameters", {})}, **options)
    world.loop.tick(world.now)
    return world


def test_lockstep_resets_again_and_takes_the_last_answer():
    world = started()
    world.now += 2.1
    world.loop.tick(world.now)
    assert world.resets == 2 and not world.sent
    world.say("camera/image_raw", [0, 1])  # The answer to the first reset, late.
    world.answer_and_wait()
    for _ in range(30):
        world.answer()
    assert len(world.steps) == 29 and not world.wrongly_paired()
    assert len(world.sent) == world.actions and world.steps[19][3].endings == ["timeout"]


def test_lockstep_refuses_a_double_answer():
    world = started()
    world.answer_and_wait()
    world.say("goal_distance", 2.0)
    world.answer()
    assert (world.steps, world.resets, world.loop.interruptions) == ([], 2, {"out_of_step": 1})


def test_a_team_member_that_arrives_waits_and_a_collision_ends_it_for_all():
    world = started(robots=2, parameters={"team.robots": ["a", "b"]})
    world.answer_and_wait((2.0, 2.0))
    world.answer((0.01, 2.0))
    assert world.sent[-1][1] == [[0, 0], [2, 2]]
    world.answer((0.01, 0.01))
    world.answer((2.0, 2.0))
    world.answer((2.0, 2.0), collisions=(False, True))
    outcomes = [step[3] for step in world.steps]
    assert [each.endings for each in outcomes] == [
        ["success", None],
        [None, "success"],
        ["interrupted", "collision"],
    ]
    assert outcomes[1].active.tolist() == [False, True] and not outcomes[1].reward_terms[0].any()
    assert outcomes[0].observation["team_state"].shape == (2, 6)


def on_trip(world, state, trip=1, seconds=1.0, **fields):
    """Return the commands that follow news from the goal node."""
    waiting_for = "" if state in ("driving", "turning") else "a goal"
    world.team[0].on_goal_status(GoalStatus(state, waiting_for, trip, True, **fields))
    world.sent.clear()
    world.run(seconds)
    return [rows[0] for _, rows in world.sent]


@pytest.mark.parametrize(
    ("state", "ending"),
    [("arrived", "success"), ("failed", "timeout"), ("refused", None), ("cancelled", None)],
)
def test_a_trip_has_no_time_limit_and_its_end_stops_the_robot_at_once(state, ending):
    world = World({"episode.reset": "none"})
    assert on_trip(world, "waiting") == []
    assert [0, 0] not in on_trip(world, "driving", seconds=10) and len(world.steps) > 80
    assert on_trip(world, state, seconds=10) == [[0, 0]]
    assert world.steps[-1][3].endings == [ending]
    actions = world.actions
    assert (
        on_trip(world, "driving", trip=2)[0] == [actions + 1] * 2
    )  # No recovery move comes first.


def test_the_robot_turns_on_the_spot_at_a_paths_end_unless_it_touches_something():
    world = World({"episode.reset": "none"})
    on_trip(world, "driving")
    assert {tuple(each) for each in on_trip(world, "turning", heading_error=-2.0)} == {
        (0, 0),
        (0, -1),
    }
    assert on_trip(world, "turning", heading_error=0.3)[-1] == [0, 0.6]
    world.say("collision", True)
    assert on_trip(world, "turning", heading_error=0.3) == [[0, 0]]


def test_a_new_goal_lets_a_stuck_robot_try_again():
    world = World({"episode.reset": "none", "episode.stuck_after": 1})
    while not on_trip(world, "driving", seconds=0.04):
        pass
    world.say("collision", True)
    assert on_trip(world, "driving", seconds=5) == [[0, 0]]
    assert len(on_trip(world, "driving", trip=2)) > 3
