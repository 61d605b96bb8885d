import itertools
import math
from pathlib import Path

import numpy as np
import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.maps import Map, save_map
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena import crowd
from ros_ppo.sim.arena.geometry import to_nearest_wall
from ros_ppo.sim.arena.task import ArenaTask
from ros_ppo.sim.arena.world import Arena
from ros_ppo.sim.gazebo.layouts import Layouts
from ros_ppo.sim.trip_source import draw_trip

NAVIGATE = Path(__file__).parents[2] / "config" / "navigate.yaml"
EXACT = {
    **{f"arena.randomize.{name}": 0.0 for name in ("latency", "motor_lag", "wheel_slip")},
    **{"arena.localization_error": 0.0, "arena.scanner.noise": 0.0, "arena.obstacles": 0},
}
YAW = 0.5


@pytest.fixture
def hall(tmp_path):
    """8 x 4 m, turned about the origin, with a wall of one cell from (5, 0) to (5, 2.5)."""
    free = np.ones((80, 160), bool)
    free[:50, 100] = False
    save_map(Map.of_floor(free, 0.05, (0.0, 0.0, YAW)), tmp_path / "hall.yaml")
    in_hall = {"map": str(tmp_path / "hall.yaml"), **EXACT}
    return lambda changes=None: load_settings(NAVIGATE, in_hall | (changes or {}))


def turned(x, y):
    return x * math.cos(YAW) - y * math.sin(YAW), x * math.sin(YAW) + y * math.cos(YAW)


def put(arena, x, y):
    arena.poses[0] = *turned(x, y), YAW
    arena.placed()


def pursue(task):
    bearing = task.observation["goal_bearing"][:, 0]
    return np.column_stack([0.3 * (np.abs(bearing) < 0.4), np.clip(3 * bearing, -1.5, 1.5)])


def test_the_scanner_and_the_camera_measure_walls_and_boxes(hall):
    arena = Arena(
        hall({"arena.obstacles": 1, "arena.scanner.rays": 8, "arena.scanner.range_max": 5.0})
    )
    arena.scene.walls.boxes[0, 0, :6] = *turned(1, 1), math.cos(YAW), math.sin(YAW), 0.25, 0.1
    put(arena, 3, 1)
    root = math.sqrt(2)
    assert arena.scans()[0] == pytest.approx([1.75, root, 1, root, 2, 3 * root, 3, 3 * root], 0.01)
    assert arena.depths()[0, 30, 32, 0] == pytest.approx(2, 0.01)


def test_a_thin_wall_stops_a_fast_robot(hall):
    arena = Arena(hall({"robot.max_acceleration": []}))
    put(arena, 3, 1)
    arena.step([[5.0, 0.0]], 1.0)
    assert arena.collisions[0] and arena.poses[0, :2] == pytest.approx(turned(4.8, 1), abs=0.03)


def test_the_guard_slows_the_robot_and_ends_the_episode_only_at_the_gap(hall):
    task, speeds, ending = ArenaTask(hall()), [], None
    put(task.arena, 4.0, 1)
    while not ending:
        (ending,) = task.advance(np.array([[0.5, 0.0]])).endings
        speeds.append(task.arena.velocities[0, 0])
    assert ending == "guard_stop" and max(speeds) == 0.5 and sum(0 < v < 0.2 for v in speeds) > 2
    assert task.arena.poses[0, :2] == pytest.approx(turned(5 - 0.18 - 0.1, 1), abs=0.01)


def test_driving_where_the_scanner_does_not_look_ends_the_episode(hall):
    robot = {"arena.scanner.field_of_view": 4.7, "action.low": [-0.5, -1.5]}
    task = ArenaTask(hall(robot | {"goal.route": "bearings"}))
    start = task.arena.poses.copy()
    assert [task.advance(np.array([[-0.3, 0.0]])).endings[0] for _ in range(2)][1] == "guard_stop"
    assert task.arena.poses == pytest.approx(start)


def test_a_rectangle_collides_by_its_own_outline(hall):
    body = {"robot.footprint": "[[0.5, 0.1], [-0.2, 0.1], [-0.2, -0.1], [0.5, -0.1]]"}
    arena = Arena(hall(body | {"robot.max_acceleration": []}))
    put(arena, 3, 0.15)
    arena.step([[5.0, 0.0]], 1.0)
    assert arena.collisions[0] and arena.poses[0, :2] == pytest.approx(turned(4.48, 0.15), abs=0.03)
    put(arena, 3, 0.15)
    arena.step([[0.0, -1.0]], 1.0)
    assert arena.collisions[0] and YAW - 0.11 < arena.poses[0, 2] <= YAW


def test_following_the_route_gets_past_the_boxes_by_a_short_way(hall):
    task, trips = ArenaTask(hall({"arena.obstacles": 2}), copies=8), {}
    while len(trips) < 8:
        for copy, ending in enumerate(task.advance(pursue(task)).endings):
            if ending:
                trips[copy] = {"ending": ending, **task.arena.scene.trip(copy)}
    arrived = [trip for trip in trips.values() if trip["ending"] == "success"]
    assert len(arrived) >= 7 and sum(len(trip["boxes"]) for trip in arrived) >= 7
    for trip in arrived:
        assert 0.7 < trip["shortest"] / trip["driven"] < 1.02
        assert math.dist(trip["path"][-1], trip["goal"]) < 0.32


def test_planning_again_earns_no_reward_and_costs_none(hall):
    task = ArenaTask(hall({"arena.obstacles": 4}), copies=16)
    before = task.arena.guidance["goal_distance"].copy()
    progress = [task.advance(np.zeros((16, 2))).reward_terms[:, 0] for _ in range(10)]
    assert (task.arena.guidance["goal_distance"] > before + 0.02).sum() > 4
    assert np.abs(progress).max() < 0.01


def test_a_seed_gives_the_same_trips_in_any_number_of_copies():
    settings = load_settings(NAVIGATE, {"arena.buildings": 2})
    one, three = Arena(settings, 1, seed=4), Arena(settings, 3, seed=4)
    one.reset()
    assert one.scene.trip(0) == three.scene.trip(1) != three.scene.trip(0)


@pytest.mark.parametrize("where", [{}, {"map": "", "arena.buildings": 0, "arena.size": 6.0}])
def test_people_walk_about_and_into_nothing(hall, where):
    arena = Arena(hall({"arena.people": 6, "arena.obstacles": 2, **where}))
    people, walked = arena.scene.bodies[0, -6:], np.zeros(6)
    for _ in range(300):
        before = people.copy()
        arena.step([[0.0, 0.0]], 0.1)
        walked += np.hypot(people["x"] - before["x"], people["y"] - before["y"])
        assert arena.scans().min() > 0.18
    assert walked.min() > 3
    assert min(to_nearest_wall(arena.scene.walls, 0, p["x"], p["y"]) for p in people) > 0.1
    assert (people["radius"] == crowd.RADIUS).all()


def test_odometry_drifts_with_the_distance_driven(hall):
    arena = Arena(hall({"arena.odometry_drift": 0.05}))
    put(arena, 0.5, 3.3)
    errors = []
    for _ in range(100):
        errors.append(math.dist(arena.odometry[0, :2], arena.poses[0, :2]))
        arena.step([[0.5, 0.0]], 0.1)
    assert errors[0] == 0 and 0.01 < errors[50] < errors[99] < 0.9


@pytest.mark.parametrize(("door", "share"), [(6, 0.625), (16, 1.0)])
def test_it_says_how_much_of_the_floor_the_robot_can_reach(tmp_path, caplog, door, share):
    free = np.ones((80, 160), bool)
    free[door:, 100] = False
    save_map(Map.of_floor(free, 0.05), tmp_path / "m.yaml")
    with caplog.at_level("INFO"):
        scene = Arena(load_settings(NAVIGATE, {"map": str(tmp_path / "m.yaml")})).scene
    assert scene.reachable_share == pytest.approx(share, abs=0.01)
    assert f"can reach {scene.reachable_share:.0%} of the 32 m²" in caplog.text
    (walls,) = scene.outline([{**scene.trip(0), "ending": "success"}])
    assert any(len(each) > 3 for each in walls["unreachable"]) == (share < 1)


def test_gazebo_gets_the_arenas_trips_with_its_obstacles_apart(hall):
    settings = hall({"gazebo.obstacles": list("abcdefgh")})
    layouts = Layouts(settings, 3)
    trip = draw_trip(np.random.default_rng(3), layouts.guide.routes, settings, 8, 0.4)
    robot, *obstacles, goal = layouts.draw().values()
    assert robot == trip.start.tolist() and goal[:2] == tuple(trip.goal)
    assert len(obstacles) == 8 and obstacles[0][:2] == tuple(trip.boxes[0, :2])
    assert min(math.dist(*pair) for pair in itertools.combinations(obstacles, 2)) >= 0.4


def test_a_map_with_no_room_for_a_trip_is_refused(hall):
    with pytest.raises(RosPpoError, match="fits nowhere"):
        Arena(hall({"robot.radius": 2.5}))
    with pytest.raises(RosPpoError, match="no trip longer than"):
        Arena(hall({"episode.goal_radius": 20.0}))
