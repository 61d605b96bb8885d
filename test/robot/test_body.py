import math

import numpy as np
import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.robot.body import body_of
from ros_ppo.robot.drives import drivable
from ros_ppo.robot.sweep import distance, gap_to, moved, sweep
from ros_ppo.settings import load_settings
from ros_ppo.settings.files import parameter_file_text, parse_assignments

CART = "[[0.6, 0.2], [-0.3, 0.2], [-0.3, -0.2], [0.6, -0.2]]"


def body(**robot):
    return body_of(load_settings(None, {f"robot.{k}": v for k, v in robot.items()}).robot)


@pytest.mark.parametrize(
    "typed",
    [
        CART,
        f"'{CART}'",
        '"[ [.6,.2], [.6,-.2], [-.3,-.2], [-.3,.2] ]"',
        "[[0.6, 0.2], [0, 0.2], [-0.3, 0.2], [-0.3, -0.2], [6e-1, -0.2], [0.6, 0.2]]",
    ],
)
def test_a_footprint_wins_over_the_radius_however_it_is_typed_and_is_stored(typed, tmp_path):
    settings = load_settings(
        None, parse_assignments([f"robot.footprint:={typed}", "robot.radius:=2"])
    )
    cart = body_of(settings.robot)
    assert cart[1:] == pytest.approx((math.hypot(0.6, 0.2), 0.2, 0.6, -0.3))
    assert [distance(cart, x, 0.0) for x in (0.0, 0.7)] == pytest.approx([-0.2, 0.1])
    (tmp_path / "run.yaml").write_text(parameter_file_text(settings))
    assert load_settings(tmp_path / "run.yaml") == settings


@pytest.mark.parametrize(
    ("robot", "problem"),
    [
        ({"footprint": "[[1, 1], [-1, 1], [0, 0.5], [-1, -1], [1, -1]]"}, "convex"),
        ({"footprint": "[[1, 1], [-1, -1], [-1, 1], [1, -1]]"}, "convex"),
        ({"footprint": "[[1, 0], [0, 0], [-1, 0]]"}, "convex"),
        ({"footprint": "[[1, 1], [1, 1], [1, 1]]"}, "convex"),
        ({"footprint": "[[1, 1], [2, 1], [2, 2]]"}, "origin"),
        ({"footprint": "[[450, 275], [-450, 275], [0, -275]]"}, "within 10 m"),
        ({"footprint": "[[nan, 1], [-1, 1], [0, -1]]"}, "within 10 m"),
        ({"footprint": "[0.3, 0.2, -0.3, 0.2]"}, "corners"),
        ({"footprint": "[[0.3, 0.2], [0.1]"}, "write it as"),
        ({"drive": "ackermann"}, "min_turning_radius"),
        ({"drive": "omni"}, "3 dimensions"),
    ],
)
def test_a_robot_that_cannot_be_is_refused(robot, problem):
    with pytest.raises(RosPpoError, match=problem):
        body(**robot)


def test_rays_leave_the_body_at_its_edge():
    quarters = np.arange(4) * math.pi / 2
    assert body(footprint=CART).edge_ranges(0.5, 0, quarters) == pytest.approx([0.1, 0.2, 0.8, 0.2])
    assert body(footprint=CART).edge_ranges(1, 0, quarters) == pytest.approx([0, 0, 1.3, 0])
    assert body(radius=0.5).edge_ranges(0.3, 0, quarters) == pytest.approx([0.2, 0.4, 0.8, 0.4])


@pytest.mark.parametrize(
    ("robot", "obstacle", "twist", "seconds"),
    [
        ({"radius": 0.2}, (1, 0, 0, 0), (0.5, 0, 0), 1.6),
        ({"radius": 0.2}, (1, 0.21, 0, 0), (0.5, 0, 0), math.inf),
        ({"radius": 0.2}, (1, 0, -1.5, 0), (0.5, 0, 0), 0.4),
        ({"radius": 0.2}, (1, 0, 0, 1), (0.5, 0, 0), math.inf),
        ({"radius": 0.2}, (0.21, 0, 0, 0), (0, 0, 9), math.inf),
        ({"radius": 0.2}, (1, 1, 0, 0), (1, 0, 1), math.pi / 2 - 2 * math.asin(0.1)),
        ({"footprint": CART}, (0, 1, 0, 0), (0, 0.5, 0), 1.6),
        ({"footprint": CART}, (0, 0.4, 0, 0), (0, 0, 1), math.pi / 3),
        ({"footprint": CART}, (0.59, 0, 0, 0), (0.5, 0, 0), 0),
        ({"footprint": CART}, (0.59, 0, 0, 0), (-0.5, 0, 0), math.inf),
    ],
)
def test_the_sweep_finds_the_first_contact(robot, obstacle, twist, seconds):
    in_one, in_parts = np.array([[*twist, 3.0]]), np.tile([*twist, 0.1], (30, 1))
    for path in (in_one, in_parts):
        found = sweep(body(**robot), np.array([[*obstacle, 0]], float), path, 0.0)
        assert seconds - 0.02 <= found <= seconds + 1e-5


def test_an_obstacle_has_a_radius():
    person, path = np.array([[2.0, 0, -1, 0, 0.3]]), np.array([[0.5, 0, 0, 3.0]])
    assert sweep(body(radius=0.2), person, path, 0.0) == pytest.approx(1.0, abs=0.01)
    assert gap_to(body(footprint=CART), person, (0.0, 0.0, math.pi / 2), 1.0) == pytest.approx(0.5)


def test_a_twist_follows_its_arc_and_a_car_cannot_turn_on_the_spot():
    assert moved((1.0, 0.0, 0.0), np.array([1.0, 0, 1]), math.pi) == pytest.approx((1, 2, math.pi))
    car = load_settings(None, {"robot.drive": "ackermann", "robot.min_turning_radius": 2}).robot
    assert drivable(car, np.array([[0, 1], [-1, 3], [1, 0.1]])).tolist() == [
        [0, 0],
        [-1, 0.5],
        [1, 0.1],
    ]
