import math

import numpy as np
import pytest
from floor import in_cells

from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.planner import _search
from ros_ppo.navigation.routes import NoRouteError, Routes
from ros_ppo.sensors.scans import Geometry, Scan
from ros_ppo.settings.sensors import Mounting

RADIUS = 0.2
ANGLES = np.linspace(-math.pi, math.pi, 360, endpoint=False)
WEST, EAST = (2.0, 1.0), (6.0, 1.0)


def two_rooms(doors=(1.0, 5.0), width=1.0, resolution=0.05, origin=(0.0, 0.0, 0.0)):
    """8 x 6 m, split at x = 4 by a wall with doors at those values of y."""
    y, x = (np.indices((round(6 / resolution), round(8 / resolution))) + 0.5) * resolution
    free = np.abs(x - 4) > max(0.05, resolution / 1.9)
    for door in doors:
        free |= np.abs(y - door) < width / 2
    return Map.of_floor(free, resolution, origin)


def planned(building, start=WEST, goal=EAST):
    routes = Routes(building, RADIUS, 0.3)
    routes.plan(0, start, goal)
    return routes


def watch(routes, posts, since, seconds=1.0, at=WEST):
    """Stand and scan posts of `(x, y, radius)`, and return what the route then gives."""
    for now in np.arange(since, since + seconds, 0.1):
        ranges = np.full(len(ANGLES), np.inf)
        for x, y, radius in posts(now) if callable(posts) else posts:
            along = (x - at[0]) * np.cos(ANGLES) + (y - at[1]) * np.sin(ANGLES)
            inside = along**2 - math.dist(at, (x, y)) ** 2 + radius**2
            hit = (inside > 0) & (along > 0)
            ranges[hit] = np.minimum(ranges[hit], along[hit] - np.sqrt(inside[hit]))
        routes.see(
            [[*at, 0]],
            Scan(ranges, Geometry(ANGLES[0], ANGLES[1] - ANGLES[0], 0, 0), Mounting()),
            now,
        )
        route = routes.follow([[*at, 0]], now)[0]
    return route


def test_in_the_open_it_is_the_straight_line():
    route = planned(two_rooms(), (1, 1), (3, 4)).follow([[1, 1, 0.5]], 0)[0]
    assert route == pytest.approx([math.hypot(2, 3), *[math.atan2(3, 2) - 0.5] * 2], abs=1e-6)


@pytest.mark.parametrize(("resolution", "yaw"), [(0.05, 0), (0.02, 1.0), (0.25, -2.0)])
def test_it_goes_through_the_middle_of_the_door(resolution, yaw):
    building = two_rooms([5.0], resolution=resolution, origin=(-3.0, 7.0, yaw))
    start, goal = building.to_world(np.array([WEST, EAST]) / resolution)
    routes = planned(building, start, goal)
    path = in_cells(building, routes.path(0)) * resolution
    assert path[np.abs(path[:, 0] - 4).argmin(), 1] == pytest.approx(5, abs=0.13)
    assert routes.follow([[*start, 0]], 0)[0, 0] == pytest.approx(9.3, abs=0.5)


@pytest.mark.parametrize(("detour", "door"), [(4.5, 4.5), (None, 1.0)])
def test_it_squeezes_through_a_gap_only_for_want_of_a_wide_one_nearby(detour, door):
    floor = two_rooms([1.0], width=2 * RADIUS + 0.1).free.copy()
    if detour:
        floor |= two_rooms([detour]).free
    path = planned(Map.of_floor(floor, 0.05)).path(0)
    assert path[np.abs(path[:, 0] - 4).argmin(), 1] == pytest.approx(door, abs=0.3)


def test_length_and_bearings_change_smoothly_all_the_way():
    routes, position, seen = planned(two_rooms([5.0])), np.array(WEST), []
    while not seen or seen[-1][0] > 0.3:
        seen.append(routes.follow([[*position, 0]], len(seen) / 10)[0])
        position += 0.05 * np.array([math.cos(seen[-1][1]), math.sin(seen[-1][1])])
        assert len(seen) < 250
    changes = np.diff(seen, axis=0)
    assert -0.11 < changes[:, 0].min() < changes[:, 0].max() < -0.03
    assert np.abs(changes[:, 1:]).max() < 0.25
    assert seen[-1][0] == pytest.approx(math.dist(position, EAST), abs=0.051)


@pytest.mark.parametrize(
    ("width", "start", "goal", "cause"),
    [
        (0.3, WEST, EAST, "wide enough"),
        (1.0, WEST, (4.0, 3.0), "goal .* not on the map's free floor"),
        (1.0, WEST, (1e30, 0), "goal .* not on the map's free floor"),
        (1.0, (-5, 1), EAST, "robot .* not on the map's free floor"),
        (1.0, WEST, (math.nan, 0), "not finite"),
    ],
)
def test_a_goal_out_of_reach_is_refused_and_ends_the_last_route(width, start, goal, cause):
    routes = planned(two_rooms(width=width), WEST, (1, 1))
    with pytest.raises(NoRouteError, match=cause):
        routes.plan(0, start, goal)
    assert np.isnan(routes.follow([[*WEST, 0]], 0)).all()


def test_both_ends_may_be_against_a_wall_and_it_still_goes_round():
    routes = planned(two_rooms([5.0]), (3.9, 1), (4.12, 1))
    assert routes.follow([[3.9, 1, 0]], 0)[0, 0] > 7


def test_a_shut_door_is_driven_round_until_it_is_seen_to_be_open():
    routes = planned(two_rooms())
    assert watch(routes, [(4, 1, 0.4)], 0)[0] > 8.5
    assert watch(routes, [], 1, seconds=2)[0] == pytest.approx(4, abs=0.1)


def test_with_no_way_left_it_keeps_its_route_and_says_so():
    routes = planned(two_rooms([1.0]))
    assert watch(routes, [(4, 1, 0.4)], 0)[0] == pytest.approx(4, abs=0.1) and routes.blocked[0]
    watch(routes, [], 1, seconds=2)
    assert not routes.blocked[0]


def test_someone_who_walks_across_changes_nothing():
    routes = planned(two_rooms())
    before = routes.path(0)
    watch(routes, lambda now: [(3, now, 0.2)], 0, seconds=2)
    assert np.array_equal(routes.path(0)[-30:], before[-30:]) and not routes.blocked[0]


def test_a_robot_that_strays_gets_a_route_from_where_it_is():
    routes = planned(two_rooms())
    assert routes.follow([[3, 5, 0]], 0)[0, :2] == pytest.approx([5.5, 0], abs=0.5)


@pytest.mark.parametrize("way", ["no map", "given path"])
def test_it_passes_what_the_scanner_sees(way):
    routes = planned(None)
    if way == "given path":
        routes.adopt(0, [WEST, EAST, (6, 9), (2, 9)], WEST)
    watch(routes, [(3.5, 1, 0.3)], 0)
    assert np.hypot(*(routes.path(0) - (3.5, 1)).T).min() > 0.3 + RADIUS
    assert routes.path(0)[:, 0].max() == pytest.approx(6, abs=0.05)


@pytest.mark.parametrize("start", [0.02, 0.07, 0.13, 0.18])
def test_a_gap_is_passed_only_if_the_robot_fits_however_it_lies_on_the_grid(start):
    for width, fits in ((2 * RADIUS + 0.05, True), (2 * RADIUS - 0.1, False)):
        planner = Routes(two_rooms([3.0 + start], width), RADIUS, 0.3).planner
        assert (planner.path(np.array(WEST), np.array(EAST)) is not None) == fits


def test_a_search_that_fails_in_a_large_hall_visits_few_of_its_cells():
    metres, visited = np.tile(np.abs(np.arange(120) - 100) * 0.05, (120, 1)), set()

    class Costs(np.ndarray):
        def __setitem__(self, cell, cost):
            visited.add(cell)
            super().__setitem__(cell, cost)

    costs, ends = np.zeros(metres.shape).view(Costs), np.array([[5.0, 5.0], [110.0, 5.0]])
    assert not len(_search.py_func(metres, costs, ends, (RADIUS, 0.25, 0.05), math.inf)[0])
    assert 0 < len(visited) < metres.size / 8 and not costs.any()


def test_a_goal_behind_a_wall_is_reached_by_a_very_long_way_round():
    free = np.ones((40, 800), bool)
    free[20, :780] = False
    planner = Routes(Map.of_floor(free, 0.1), RADIUS, 0.3).planner
    assert planner.path(np.array([1.0, 1.0]), np.array([1.0, 3.0]))[:, 0].max() > 78


def drive(routes, position, posts=()):
    """Slide along the near bearing to the end of the route, and return where that led."""
    trail = [np.array(position, float)]
    while (route := watch(routes, posts, len(trail) / 10, 0.1, trail[-1]))[0] > 0.3:
        trail.append(trail[-1] + 0.05 * np.array([math.cos(route[1]), math.sin(route[1])]))
        assert len(trail) < 600
    return np.array(trail)


@pytest.mark.parametrize(
    ("corners", "posts"),
    [
        ([(0, 0), (2.03, 0), (0, 0)], []),
        ([(0, 0), (2, 0), (1, 0), (3, 0), (0, 0.1)], []),
        ([(0, 0), (2, 0), (2, 0.2), (0, 0.2), (0, 0.4), (2, 0.4)], []),
        ([(0, 0), (1.5, 0), (1.5, 1.5), (0, 1.5)] * 2 + [(0, 0)], []),
        ([(0, 0), (3, 0), (0, 0)], [(1.5, 0, 0.15)]),
        ([(0, 0), (3, 0), (3, 3), (0, 3)] * 2 + [(0, 0)], [(1.5, 3, 0.15)]),
    ],
)
def test_a_path_that_overlaps_itself_is_followed_in_order(corners, posts):
    routes = Routes(None, RADIUS, 0.3)
    routes.adopt(0, corners, corners[0])
    rest = trail = drive(routes, corners[0], posts)
    for corner in corners:
        near = np.hypot(*(rest - corner).T) < (0.9 if posts else 0.45)
        assert near.any()
        rest = rest[near.argmax() :]
    assert all(np.hypot(*(trail - post[:2]).T).min() > post[2] + RADIUS for post in posts)
