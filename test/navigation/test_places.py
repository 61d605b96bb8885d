import numpy as np
import pytest

from ros_ppo.navigation.maps import Map
from ros_ppo.navigation.routes import Routes


def canvas(side, entrance=0):
    """A drawn plan, white outside too, of a building from 2 to 8 m on both axes."""
    free = np.ones((side, side), bool)
    free[20:80, 20:80], free[21:79, 21:79] = False, True
    free[20, 40 : 40 + entrance] = True
    return free


def drawn(free):
    places, rng = Routes(Map.of_floor(free, 0.1), 0.2, 0.3).places, np.random.default_rng(0)
    return np.concatenate([places.draw(rng, region, 300) for region in places.regions])


@pytest.mark.parametrize("entrance", [0, 15])
@pytest.mark.parametrize("side", [85, 400])
def test_places_are_indoors_on_a_canvas_of_any_size(side, entrance):
    assert np.abs(drawn(canvas(side, entrance)) - 5).max() < 3


def test_a_walled_hall_round_a_closed_room_is_not_outdoors():
    assert (np.abs(drawn(np.pad(canvas(120), 1)) - 5).max(1) > 3).any()


def test_a_robots_own_goals_are_on_its_side_of_the_walls():
    routes, rng = Routes(Map.of_floor(canvas(120), 0.1), 0.2, 0.3), np.random.default_rng(0)
    assert np.abs(routes.goals_from(rng, (2.2, 5), 100) - 5).max() < 3
    assert np.abs(routes.goals_from(rng, (0.5, 5), 100) - 5).max(1).min() > 3
