import numpy as np
import pytest

from ros_ppo.navigation.routes import Routes
from ros_ppo.sim.building_generator import generate_buildings


@pytest.mark.parametrize("radius", [0.05, 0.2, 0.6])
def test_a_robot_of_any_size_can_reach_most_of_the_floor(radius):
    site = generate_buildings(np.random.default_rng(0), 8, radius)
    places = Routes(site, radius, 0.3).places
    largest = np.sort(places.areas)[-8:]
    assert largest.min() > 5 and largest.sum() > 0.85 * places.areas.sum()


def test_a_seed_gives_its_own_buildings():
    first, again, other = (
        generate_buildings(np.random.default_rng(seed), 2, 0.2).free for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()
