"""Trips, on a clock that the test turns."""

import math

import numpy as np
import pytest
from floor import CLOSET, EAST, WEST, two_rooms

from ros_ppo import RosPpoError
from ros_ppo.navigation.goal_state import Progress, Request
from ros_ppo.navigation.guidance import Guide
from ros_ppo.navigation.navigator import Navigator
from ros_ppo.sensors.frames import Frames, matrix_at
from ros_ppo.sensors.scans import Geometry, Scan
from ros_ppo.settings import load_settings
from ros_ppo.settings.sensors import Mounting

ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)
SCANNER = Geometry(ANGLES[0], ANGLES[1] - ANGLES[0], 0.0, 8.0)


class Robot:
    """Slides along the near bearing when it may move, and sees only its `walls`."""

    def __init__(self, parameters, frame="map"):
        settings = load_settings(
            None, {"goal.source": "rviz", "action.high": [0.5, 1], **parameters}
        )
        self.navigator = Navigator(settings, Frames(self, settings), Guide(settings))
        self.pose, self.frame, self.now = np.array([*WEST, 0.0]), frame, 100.0
        self.correction, self.walls = None, []
        self.run(0.1)

    def latest(self, target, source):
        if self.correction is None or (target, source) != ("map", "odom"):
            raise LookupError("none")
        return matrix_at(self.correction[:3]), self.correction[3]

    def send(self, *points, frame="map", heading=None, is_path=True):
        headings = None if heading is None else np.full(len(points), heading)
        places = np.array([(*each, 0.0) for each in points])
        request = Request(frame, places, headings, is_path=heading is not None and is_path)
        return self.navigator.request(request, self.now)

    def run(self, seconds, speed=0.0, age=0.0):
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            navigator = self.navigator
            navigator.localisation.take(tuple(self.pose), self.frame, "base_link", self.now - age)
            navigator.see(Scan(self.scan(), SCANNER, Mounting()), self.now, self.now)
            self.values, self.status = navigator.guidance(self.now), navigator.tick(self.now)
            if self.status.state == "turning":
                self.pose[2] += np.sign(self.status.heading_error) * speed * 0.1
            elif not self.status.waiting_for:
                way = self.pose[2] + self.values["goal_bearing"]
                self.pose[:2] += speed * 0.1 * np.array([math.cos(way), math.sin(way)])
        return self.status

    def scan(self):
        ranges, ways = np.full(len(ANGLES), np.inf), ANGLES + self.pose[2]
        for low, high in self.walls:  # Across the doors, at x = 3.
            with np.errstate(divide="ignore", invalid="ignore"):
                away = (3.0 - self.pose[0]) / np.cos(ways)
            y = self.pose[1] + away * np.sin(ways)
            ranges = np.where((away > 0) & (low < y) & (y < high), away, ranges)
        return ranges


@pytest.fixture
def on_map(tmp_path):
    return {"map": two_rooms(tmp_path)}


@pytest.mark.parametrize(
    ("changes", "yaw"),
    [
        ({}, 2.0),
        ({"goal.yaw_tolerance": 3.15}, 0.0),
        ({"robot.drive": "ackermann", "robot.min_turning_radius": 0.3}, 0.0),
    ],
)
def test_a_goal_has_a_heading_to_which_only_a_robot_that_can_spin_turns(on_map, changes, yaw):
    robot = Robot(on_map | changes)
    robot.send((2.0, 1.0), heading=2.0, is_path=False)
    assert robot.run(10, speed=0.5).state == "arrived"
    assert robot.pose[2] == pytest.approx(yaw, abs=0.25)


def test_the_robot_waits_drives_the_route_stays_and_takes_the_next_goal(on_map):
    robot = Robot(on_map)
    assert robot.values is None and robot.status.waiting_for == "a goal on goal_pose"
    robot.send(EAST)
    assert robot.run(0.1).state == "driving"
    assert (
        4.7 < robot.values["goal_distance"] < 5.4 and robot.values["goal_bearing"] > 0.4
    )  # By the door, not the wall.
    assert robot.run(15, 0.5).state == "arrived" and math.dist(robot.pose[:2], EAST) < 0.3
    robot.pose[0] -= 1.0
    assert robot.run(60).state == "arrived" and robot.status.waiting_for
    with pytest.raises(RosPpoError, match="goal_pose"):
        robot.navigator.new_goal(robot.now)
    robot.send(WEST)
    assert robot.run(15, 0.5)[:3] == ("arrived", "a goal on goal_pose", 2)


@pytest.mark.parametrize("source", ["rviz", "map"])
@pytest.mark.parametrize("goal", [CLOSET, (3.0, 1.0), (60.0, 1.0), (math.nan, 1.0), (1e300, 0)])
def test_a_goal_that_cannot_be_reached_also_ends_the_one_before(on_map, goal, source):
    robot = Robot({**on_map, "goal.source": source})
    robot.send(EAST)
    robot.run(1, 0.5)
    robot.send(goal)
    assert robot.run(5).state == "refused" and "refused" in robot.status.waiting_for
    assert robot.values is None


def test_a_closed_door_is_driven_round_and_two_are_waited_at(on_map):
    robot = Robot(on_map)
    robot.send(EAST)
    robot.run(0.1)
    direct, robot.walls = robot.values["goal_distance"], [(2.0, 3.0)]
    robot.run(2)
    assert robot.values["goal_distance"] > direct + 2
    robot.walls.append((3.8, 4.8))
    robot.pose[:2] = 2.2, 3.4
    assert robot.run(8).waiting_for == "the way to the goal to clear"
    robot.walls = []
    assert robot.run(25, 0.5).state == "arrived"


def test_a_slow_long_trip_is_not_given_up_and_a_stalled_one_is(on_map):
    robot = Robot(on_map)
    robot.send(EAST)
    assert robot.run(100, 0.02).state == "driving"
    robot.navigator.held = True
    assert robot.run(60).state == "driving"
    robot.navigator.held = False
    assert robot.run(31).state == "failed" and "no progress" in robot.status.waiting_for
    assert robot.values is None


def test_odometry_is_not_taken_for_the_map_and_a_stale_transform_is_named(on_map):
    robot = Robot(on_map, frame="odom")
    robot.send((2.0, 1.0))
    assert "a transform from odom to map" in robot.run(60).waiting_for and robot.values is None
    robot.correction = (0.0, 1.0, 0.0, robot.now)
    assert robot.run(0.5).state == "driving"
    assert [*robot.values.values()][:2] == pytest.approx([math.sqrt(2), -math.pi / 4], abs=0.15)
    assert "stale" in robot.run(0.6).waiting_for and robot.values is None


def test_an_old_or_broken_pose_gives_no_distance():
    robot = Robot({})
    robot.send((2.0, 1.0))
    assert "older than" in robot.run(1, age=0.6).waiting_for and robot.values is None
    assert robot.run(0.1).state == "driving"
    assert "a pose on odom" in robot.navigator.tick(robot.now + 0.6).waiting_for
    robot.pose[0] = math.nan
    assert "NaN" in robot.run(0.1).waiting_for and robot.values is None


def test_a_goal_in_the_robots_frame_stays_put_and_one_on_the_map_follows_corrections():
    robot = Robot({}, frame="odom")
    robot.send((2.0, 0.0), frame="base_link")
    assert robot.run(10, 0.5).state == "arrived" and robot.pose[0] == pytest.approx(2.75, abs=0.06)
    robot.pose[:2], robot.correction = 0.0, (1.0, 0.0, 0.0, None)
    robot.send((4.0, 0.0))
    robot.run(0.1)
    before, changes = robot.values["goal_distance"], robot.navigator.changes
    robot.correction = (2.0, 0.0, 0.0, None)
    robot.run(0.1)
    assert (before, robot.values["goal_distance"], robot.navigator.changes - changes) == (
        3.0,
        2.0,
        1,
    )


def test_a_path_is_followed_from_where_the_robot_is_and_ends_on_its_heading():
    robot = Robot({"goal.source": "nav2"})
    trip = robot.send((-9, 1), (3, 1), (3, 3), (1, 1.2), heading=2.0)
    robot.run(0.1)
    assert robot.values["goal_distance"] == pytest.approx(
        6.7, abs=0.1
    )  # Though its end is beside the robot.
    while robot.run(0.1, 0.5).state == "driving":
        pass
    assert robot.status.state == "turning" and not trip.outcome
    robot.run(5, 0.5)
    assert trip.outcome == "arrived" and robot.pose[2] == pytest.approx(2.0, abs=0.25)


def test_new_paths_to_the_same_goal_do_not_hide_a_stall():
    robot = Robot({"goal.source": "nav2"})
    robot.navigator.held, trips = True, []
    while not (trips and trips[-1].outcome) and len(trips) < 15:
        trips.append(robot.send(WEST, EAST, heading=0.0))
        robot.run(1)
    assert [trip.outcome for trip in trips] == ["replaced"] * 10 + ["failed"]
    assert {trip.number for trip in trips} == {1}


def test_a_pause_of_the_node_itself_does_not_end_a_path_and_a_lost_pose_does():
    robot = Robot({"goal.source": "nav2"})
    trip = robot.send(WEST, EAST, heading=0.0)
    robot.run(0.5)
    robot.now += 3
    robot.run(0.3, age=2)
    robot.run(0.1)
    assert not trip.outcome
    robot.now += 3
    robot.run(1.3, age=2)
    assert trip.outcome == "failed"


def test_a_list_skips_what_cannot_be_reached(on_map):
    robot = Robot({**on_map, "goal.source": "list", "goal.points": [*CLOSET, *EAST, *WEST]})
    goals = [robot.navigator.trip.goal]
    goals += [robot.navigator.new_goal(robot.now).goal for _ in range(2)]
    assert goals == [EAST, WEST, EAST] and not robot.status.supervised


def test_goals_in_an_area_are_far_enough_from_the_robot():
    robot = Robot({"goal.source": "area"}, frame="odom")
    goals = {robot.navigator.new_goal(robot.now).goal for _ in range(50)}
    assert len(goals) == 50 and min(math.dist(goal, WEST) for goal in goals) >= 0.8


LAP = [(0, 0), (1.5, 0), (1.5, 1.5), (0, 1.5), (0, 0)]


@pytest.mark.parametrize("beside", [0.28, 1.0])
def test_a_lap_starts_at_its_start_though_its_end_is_nearer(beside):
    robot = Robot({"goal.source": "nav2"})
    robot.pose[:2] = 0, beside
    robot.run(0.1)
    robot.send(*LAP, heading=0.0)
    assert robot.run(0.1).state == "driving" and robot.values["goal_distance"] > 4


def test_a_lap_that_is_sent_again_goes_on_from_where_the_robot_is():
    robot = Robot({"goal.source": "nav2"})
    robot.pose[:2] = 0
    for _ in range(20):
        trip = robot.send(*LAP, heading=0.0)
        robot.run(1, 0.5)
        if trip.outcome:
            break
    assert trip.outcome == "arrived" and robot.now > 109


def test_circling_on_ever_new_routes_is_no_progress_but_backtracking_is():
    progress, stalls = Progress(), []
    for step in range(1200):  # Five laps of 12 m, with a new route every 4 m.
        angle = step * math.tau / 240
        progress.stalled += 0.1
        progress.note(6 - step % 80 * 0.05, (1.9 * math.cos(angle), 1.9 * math.sin(angle)))
        stalls.append(progress.stalled)
    assert max(stalls[:400]) < 1 and stalls[-1] > 30


def test_a_new_route_counts_as_a_change_with_the_distance_that_it_changes(on_map):
    robot = Robot(on_map)
    robot.send(EAST)
    robot.run(3)
    robot.walls, seen = [(2.0, 3.0)], []
    for _ in range(20):
        seen.append((robot.values["goal_distance"], robot.navigator.changes))
        robot.run(0.1)
    jumps, changes = np.diff(seen, axis=0).T
    assert jumps.max() > 2 and changes[jumps.argmax()] == 1
    assert np.abs(jumps[changes == 0]).max() < 0.01
