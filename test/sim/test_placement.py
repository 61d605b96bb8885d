import itertools
import math

import numpy as np
import pytest

from ros_ppo import RosPpoError
from ros_ppo.sim.placement import place

AREA = (1.0, -2.0, 5.0, 1.0)


def test_everything_stands_inside_the_area_and_apart():
    rng = np.random.default_rng(0)
    for _ in range(100):
        layout = place(rng, AREA, robots=2, goals=2, keep_out=(3.0, 0.0, 0.3))
        circles = [(point, 0.12) for point in [*layout.poses[:, :2], *layout.goals]]
        circles += [(point, 0.2) for point in layout.obstacles] + [((3.0, 0.0), 0.3)]
        for (x, y), radius in circles:
            assert 1 + radius <= x <= 5 - radius and -2 + radius <= y <= 1 - radius
        for (a, radius_a), (b, radius_b) in itertools.combinations(circles, 2):
            assert math.dist(a, b) > radius_a + radius_b
        for a, b in itertools.combinations(layout.obstacles, 2):
            assert math.dist(a, b) > 2 * 0.2 + 2 * 0.12
        for pose, goal in itertools.product(layout.poses, layout.goals):
            assert math.dist(pose[:2], goal) > 1


def test_there_may_be_no_goal_and_no_obstacle():
    layout = place(np.random.default_rng(0), AREA, goals=0, obstacles=0)
    assert (layout.poses.shape, layout.goals.shape, layout.obstacles.shape) == (
        (1, 3),
        (0, 2),
        (0, 2),
    )


@pytest.mark.parametrize(
    ("area", "options", "cause"),
    [
        ((0, 0, 0.2, 0.2), {}, "no room"),
        ((0, 0, 2, 2), {"obstacles": 30}, "no room"),
        (AREA, {"keep_out": (1.0, 2.0)}, "keep_out"),
    ],
)
def test_an_impossible_request_is_explained(area, options, cause):
    with pytest.raises(RosPpoError, match=cause):
        place(np.random.default_rng(0), area, **options)
