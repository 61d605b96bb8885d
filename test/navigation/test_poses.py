"""Routes of poses, judged by the arena's own test for contact and by the drive's rules."""

import gc
import math

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from benchmarks.controllers import PoseTracker
from benchmarks.navigation import drive, tuned
from ros_ppo.navigation.floor import distance_field
from ros_ppo.navigation.guidance import Guide, routes_of
from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.poses import planner
from ros_ppo.navigation.poses.paths import motions_of
from ros_ppo.navigation.poses.search import QUICK
from ros_ppo.navigation.routes import NoRouteError, by_topic
from ros_ppo.resources import shipped
from ros_ppo.robot.body import body_of
from ros_ppo.robot.sweep import moved
from ros_ppo.sensors.scans import Scan
from ros_ppo.settings.files import read_parameters
from ros_ppo.settings.layers import Layers
from ros_ppo.sim.arena.geometry import BODY, Walls, touches
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.sim.readings import scan_geometry

BODIES = ("delivery", "mecanum", "car")


def settings_of(body, changes=None):
    files = ["config/navigate.yaml", *([f"config/bodies/{body}.yaml"] if body else [])]
    return Layers.of(map(shipped, files), changes).settings()


def floor(*rooms):
    """Each room is `(x min, y min, x max, y max)`."""
    free = np.zeros((240, 240), bool)
    for left, bottom, right, top in np.rint(np.array(rooms) * 20 + 10).astype(int):
        free[bottom:top, left:right] = True
    return Map.of_floor(free, 0.05, (-0.5, -0.5, 0.0))


def poses_of(routes):
    return routes._paths[0, : routes._states["size"][0], :3]


def planned(settings, building, start, goal):
    """Return the poses and the motions of a route, which must touch nothing and reach the goal."""
    routes, body = routes_of(settings, building), body_of(settings.robot)
    routes.plan(0, start, goal)
    poses, shape = poses_of(routes), (body, body.outline(0.02))
    walls = Walls(0.0, distance_field(building), np.zeros((1, 0, 9)), np.zeros(1, int))
    assert not any(touches(walls, np.zeros(0, BODY), 0, 0, *shape, tuple(each)) for each in poses)
    assert math.dist(poses[-1, :2], goal[:2]) < 0.15
    assert abs(math.remainder(poses[-1, 2] - goal[2], math.tau)) < 0.13
    return poses, motions_of(np.ascontiguousarray(poses))


def look(routes, settings, pose, now):
    geometry, rays = scan_geometry(settings.arena.scanner), settings.arena.scanner.rays
    routes.see(
        np.array([pose]), Scan(np.full(rays, np.inf), geometry, settings.mounting("scan")), now
    )


@pytest.mark.parametrize(
    ("changes", "poses"),
    [
        ({}, False),
        ({"robot.radius": 0.25, "action.high": [0.22, 1.0]}, False),
        ({"robot.radius": 0.5}, True),
        ({"action.high": [1.0, 1.5]}, True),
        ({"action.low": [-0.2, -1.5]}, True),
        ({"robot.footprint": "[[0.1, 0.1], [-0.1, 0.1], [0, -0.1]]"}, True),
        ({"robot.drive": "ackermann", "robot.min_turning_radius": 0.5}, True),
        ({"action.low": [0, -0.3, -1], "action.high": [0.3, 0.3, 1]}, True),
    ],
)
def test_only_a_small_slow_disc_keeps_the_observations_of_the_file(changes, poses):
    seen = set(settings_of("", changes).enabled_observations)
    own = {"route"} if poses else {"scan", "near", "goal_bearing", "goal_bearing_far"}
    assert seen == own | {"goal_distance", "speed", "turn_rate"}


def test_a_long_robot_goes_round_a_corner_that_only_a_disc_could_take():
    rooms = (0, 0, 3, 3), (5, 4, 8, 7), (3, 1, 6.75, 1.75), (6, 1, 6.75, 4)
    settings, trip = settings_of("delivery"), ((1.5, 1.4, 0.0), (6.4, 5.5, 1.0))
    with pytest.raises(NoRouteError, match="no way has room for the robot's body"):
        planned(settings, floor(*rooms), *trip)
    poses, _ = planned(
        settings, floor(*rooms, (0, 3, 1.5, 11), (0, 9.5, 8, 11), (6.5, 7, 8, 11)), *trip
    )
    assert poses[:, 1].max() > 9.5


def test_a_robot_backs_out_of_a_dead_end_and_into_one_where_that_is_allowed():
    building, inside, outside = floor((0, 0, 3, 3), (3, 1, 6, 1.9)), (5, 1.45, 0.0), (1, 2, 2.0)
    for trip in ((inside, outside), (outside, (5, 1.45, math.pi))):
        assert planned(settings_of("delivery"), building, *trip)[1][:, 0].clip(max=0).sum() < -1.5
        with pytest.raises(NoRouteError, match="allows no reversing"):
            planned(settings_of("delivery", {"action.low": [0, -1]}), building, *trip)


@pytest.mark.parametrize("reverse", [0.0, -0.5])
def test_a_car_never_slips_or_turns_more_tightly_than_it_can(reverse):
    settings, rng = settings_of("car", {"action.low": [reverse, -2]}), np.random.default_rng(0)
    for start, goal in rng.uniform((3, 3, -3), (7, 7, 3), (20, 2, 3)):
        forward, leftward, turn = planned(settings, floor((0, 0, 10, 10)), start, goal)[1].T
        assert abs(leftward).max() < 1e-6 and (0.8 * abs(turn) <= abs(forward) + 1e-6).all()
        assert reverse or forward.min() > 0


def test_a_mecanum_base_moves_sideways_into_a_slot():
    building = floor((0, 0, 4, 2), (1.6, 2, 2.4, 3))
    _, motions = planned(settings_of("mecanum"), building, (2, 1, 0.0), (2, 2.6, 0.0))
    assert motions[:, 1].sum() == pytest.approx(1.6, abs=0.1) and abs(motions[:, 2]).sum() < 0.1


@pytest.mark.parametrize(
    ("changes", "slant"),
    [
        ({}, math.pi / 4),
        ({"action.low": [-0.5, -0.2, -1.5], "action.high": [0.5, 0.2, 1.5]}, 0),
        (read_parameters(shipped("config/lidar_depth.yaml")), 0),
    ],
)
def test_a_mecanum_base_drives_slantwise_if_that_is_quicker_and_no_camera_looks_ahead(
    changes, slant
):
    routes = routes_of(settings_of("mecanum", changes), floor((0, 0, 10, 4)))
    routes.plan(0, (1, 2, 0.0), (9, 2, 0.0))
    assert np.median(abs(poses_of(routes)[:, 2])) == pytest.approx(slant, abs=0.1)


def test_a_tail_swings_only_over_floor_that_the_scanner_has_shown():
    settings, here, goal = settings_of("delivery"), (3.0, 3.0, 0.0), (1.0, 3.0, math.pi)
    routes = routes_of(settings, floor((0, 0, 6, 6)))

    def straight_metres():
        routes.plan(0, here, goal)
        return poses_of(routes)[abs(poses_of(routes)[:, 2]).astype(bool).argmax(), 0] - here[0]

    look(routes, settings, here, 0.0)
    assert straight_metres() > 0.6
    for now in np.arange(1, 4.1, 0.2):
        look(routes, settings, (1 + now / 2, 3.0, 0.0), now)
    assert straight_metres() < 0.2
    look(routes, settings, here, 10.0)  # The guard has forgotten that floor by now.
    assert straight_metres() > 0.6
    routes.forget(0)
    with pytest.raises(NoRouteError, match="guard.memory"):
        routes.plan(0, (5.3, 3.0, 0.0), goal)


def test_a_path_with_cusps_is_kept_and_the_policy_sees_no_farther_than_the_next_one():
    points = [(0.0, 0.0, 0.0)]
    for twist in ((1, 0, 1), (-1, 0, 1), (1, 0, 1)):
        for _ in range(10):
            points.append(moved(points[-1], np.array(twist, float), 0.1))
    routes, ends = routes_of(settings_of("car"), None), []
    routes.adopt(0, np.array(points), points[0])
    for pose in points:
        values = by_topic(routes.follow([pose], 0.0)[0])
        ends.append(values["goal_poses"][-4:-1])
        assert abs(values["goal_poses"][:3]).max() < 0.01
    assert np.sign(ends)[:30, 0].tolist() == [1] * 10 + [-1] * 10 + [1] * 10
    assert np.array(ends)[::10, 2] == pytest.approx([1, 1, 1, 0], abs=0.01)


def test_a_path_without_headings_gets_ones_that_a_car_can_drive_and_a_lap_stays_a_lap():
    routes = routes_of(settings_of("car"), None)
    corners = np.array([(0, 0, 0), (4, 0, 0), (4, 4, 0), (0, 4, 0), (0, 0, -1.57)], float)
    routes.adopt(0, corners, (0.0, 0.0, 0.0))
    poses = np.ascontiguousarray(poses_of(routes))
    forward, leftward, turn = abs(motions_of(poses)).T
    assert leftward.max() < 1e-6 and (0.8 * turn <= forward + 1e-6).all()
    assert all(np.hypot(*(poses - corner)[:, :2].T).min() < 1 for corner in corners)


def test_a_path_whose_end_has_no_room_is_refused_after_a_quick_search(monkeypatch):
    queries, search = [], planner.search
    monkeypatch.setattr(planner, "search", lambda *a: queries.append(a[-1]) or search(*a))
    routes = routes_of(settings_of("delivery"), floor((0, 0, 4, 4), (4, 1.6, 7, 2.4)))
    with pytest.raises(NoRouteError, match="no way has room"):
        routes.adopt(0, np.array([(2, 2, 0), (4, 2, 0), (6, 2, 1.57)]), (2.0, 2.0, 0.0))
    assert {each.patience for each in queries} == {QUICK}


def test_a_robot_has_arrived_only_if_it_will_come_to_rest_at_the_heading():
    routes = routes_of(settings_of("mecanum"), None)

    def distance(*poses):
        routes.plan(0, (0.8, 0.0, 1.0), (1.0, 0.0, 1.0))
        return [routes.follow([pose], now / 10)[0, 0] for now, pose in enumerate(poses)][-1]

    assert distance((0.9, 0, 1.1), (0.9, 0, 1.1)) < 0.3
    assert distance((1.0, 0, 1.3), (1.0, 0, 1.3)) > 0.3
    assert distance((0.8, 0, 1.0), (0.9, 0, 1.0)) > 0.3


@pytest.mark.parametrize("body", BODIES)
def test_a_plain_tracker_drives_the_routes_past_boxes_and_nothing_compiles_on_the_way(body):
    def compiled():
        every = (each for each in gc.get_objects() if type(each).__base__ is Dispatcher)
        return {each: len(each.signatures) for each in every if ".poses." in each.__module__}

    settings = settings_of(body, {"arena.buildings": 4})
    Guide(settings)
    task = ArenaTask(settings, 6)
    before = compiled()
    trips = drive(task, PoseTracker(task, 12, tuned()["bodies"]["tracker"]), 12)
    assert [trip["ending"] for trip in trips].count("success") >= 11
    assert all(trip["ending"] != "collision" for trip in trips)
    assert before and not [each for each, count in compiled().items() if count > before[each]]


@pytest.mark.parametrize(("body", "width"), [("", 0.36), ("delivery", 0.55)])
def test_no_route_leads_through_a_gap_that_the_policy_would_stand_before(body, width):
    def routes_with_door(spare):
        free = np.ones((400, 500), bool)
        free[:, 250:260] = False
        free[170 : 170 + round(100 * (width + spare)), 250:260] = True
        return routes_of(settings_of(body), Map.of_floor(free, 0.01))

    routes_with_door(0.14).plan(0, (1, 2, 0), (4, 2, 0))
    with pytest.raises(NoRouteError, match="wide enough"):
        routes_with_door(0.07).plan(0, (1, 2, 0), (4, 2, 0))
