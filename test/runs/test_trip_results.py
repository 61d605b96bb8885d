import pytest

from ros_ppo.experience import Episode
from ros_ppo.runs.trip_results import TripResults


def episode(ending):
    return Episode(ending=ending, length=5, terms={"step": -1.0})


@pytest.fixture
def trips():
    trips = TripResults()
    trips.on_status(1, "driving")
    return trips


@pytest.mark.parametrize(("state", "ending"), [("failed", "timeout"), ("arrived", "success")])
def test_a_trip_that_ends_between_episodes_counts(trips, state, ending):
    assert [trips.on_episode(1, episode("interrupted")) for _ in "ab"] == [None, None]
    trips.on_status(1, state)
    trips.on_status(2, "driving")
    assert trips.ended_by_goal_node(2) == [Episode(ending=ending, length=10, terms={"step": -2.0})]
    assert trips.ended_by_goal_node(2) == []


def test_a_running_episode_decides_its_trip_once(trips):
    trips.on_status(1, "failed")
    assert trips.ended_by_goal_node(1) == []
    assert trips.on_episode(1, episode("timeout")) == episode("timeout")
    assert trips.ended_by_goal_node(None) == []


def test_arriving_after_a_collision_is_no_second_result(trips):
    assert trips.on_episode(1, episode("collision")).ending == "collision"
    trips.on_status(1, "arrived")
    assert trips.on_episode(1, episode("success")) is None and not trips.ended_by_goal_node(None)


def test_a_cancelled_trip_and_one_from_before_are_not_scored(trips, caplog):
    trips.on_status(1, "cancelled")
    trips.on_status(7, "failed")
    assert trips.ended_by_goal_node(None) == [] and "goal 1 is not scored" in caplog.text
