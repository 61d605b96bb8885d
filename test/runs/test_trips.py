from xml.etree import ElementTree

import pytest

from ros_ppo.runs.trips import spl, trip_picture

FLOOR = {"region": 3, "floor": [[[0.2, 0.2], [8.8, 0.2], [8.8, 4.8], [0.2, 4.8]]]}


def trip(ending, driven=5.0, region=3):
    way = {"path": [[1, 1], [6, 4]], "goal": [8, 4], "boxes": [], "region": region}
    return {"ending": ending, "driven": driven, "shortest": 4.0, **way}


def test_spl_weighs_each_success_by_how_short_it_was():
    trips = [trip("success"), trip("success", 3.9), trip("collision"), trip("timeout", 0.0)]
    assert spl(trips) == pytest.approx((0.8 + 1) / 4)


def test_a_failure_is_marked_where_it_happened_on_its_own_floor():
    picture = ElementTree.fromstring(
        trip_picture([trip("success"), trip("collision"), trip("timeout", region=4)], [FLOOR])
    )
    crosses = picture.findall(".//{*}path")[-1].get("d")
    assert picture.get("viewBox") == "0 0 900 500"
    assert crosses.startswith("M600.0 100.0m") and crosses.count("M") == 1


def test_floor_that_cannot_be_reached_is_drawn():
    walls = FLOOR | {"unreachable": [[[6, 1], [8, 1], [8, 4]]]}
    picture = ElementTree.fromstring(trip_picture([trip("success")], [walls]))
    assert picture.findall(".//{*}path")[1].get("d") == "M600.0 400.0L800.0 400.0L800.0 100.0Z"
