import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.isolation import release_domain, simulation_environment
from ros_ppo.safety.stops import RememberedStop


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    monkeypatch.delenv("ROS_PPO_STOPS_DIR", raising=False)


def test_a_stop_and_its_release_are_remembered_for_that_robot_alone():
    RememberedStop(7, "/a/estop").stop()
    assert RememberedStop(7, "/a/estop").stopped
    assert not (RememberedStop(8, "/a/estop").stopped or RememberedStop(7, "/b/estop").stopped)
    RememberedStop(7, "/a/estop").release()
    assert not RememberedStop(7, "/a/estop").stopped


def test_the_name_of_a_stop_does_not_depend_on_the_network():
    assert RememberedStop(7, "/a/estop").path.name == "domain-7.a.estop"


def test_a_damaged_memory_is_still_a_stop():
    RememberedStop(7, "/estop").path.write_bytes(b"\xff\0")
    assert RememberedStop(7, "/estop").stopped


def test_a_simulation_shares_no_stop_with_a_robot_or_the_next_simulation(monkeypatch):
    for _ in range(2):
        RememberedStop(7, "/estop").stop()
        environment = simulation_environment()
        release_domain(environment)
        monkeypatch.setenv("ROS_PPO_STOPS_DIR", environment["ROS_PPO_STOPS_DIR"])
        assert not RememberedStop(7, "/estop").stopped


def test_a_home_that_cannot_keep_it_is_refused(tmp_path):
    (tmp_path / "ros_ppo").write_text("")
    with pytest.raises(RosPpoError, match="set ROS_HOME"):
        RememberedStop(7, "/estop")
