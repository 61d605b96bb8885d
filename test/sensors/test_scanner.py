"""The faults of real scanners."""

import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.frames import TransformTree
from ros_ppo.sensors.scanner import LASER_SCAN, ScanFeed, Scanner
from ros_ppo.sensors.scans import sectors
from ros_ppo.settings import load_settings

ROBOT = {
    "robot.radius": 0.18,
    "guard.stop_gap": 0.1,
    "observations.scan.type": "scan",
    "observations.scan.topic": "scan",
}


def message(everywhere=2.0, *parts, stamp=0.0, **changes):
    """Each part is the first ray, the last and their range."""
    ranges = np.full(360, everywhere)
    for first, last, metres in parts:
        ranges[first : last + 1] = metres
    header = Fields(frame_id="laser", stamp=Fields(sec=stamp, nanosec=0))
    geometry = {"angle_min": -math.pi, "angle_increment": math.tau / 360}
    fields = {"ranges": ranges, "range_min": 0.02, "range_max": 3.5, **geometry, **changes}
    return Fields(header=header, **fields)


def scanner(changes=None, angles=None, x=0.0):
    tree = TransformTree()
    if angles:
        rotation = dict(zip("xyzw", Rotation.from_euler("xyz", angles).as_quat(), strict=True))
        transform = Fields(translation=Fields(x=x, y=0, z=0.2), rotation=Fields(**rotation))
        link = Fields(header=Fields(frame_id="base_link"), child_frame_id="laser")
        tree.add(Fields(transform=transform, **vars(link)), static=True)
    return Scanner("scan", load_settings(None, ROBOT | (changes or {})), tree)


@pytest.mark.parametrize(
    ("scan", "problem"),
    [
        (message(math.nan), "blind: 360 of 360"),
        (message(0.0, (0, 9, 2.0)), "blind: 350 of 360"),
        (message(0.01), "blind"),
        (message(0.05), "blind"),  # It is covered.
        (message(65.5), "blind"),
        (message(ranges=[]), "empty"),
        (message(angle_increment=0), "angle_increment is 0"),
        (message(angle_min=math.nan), "angles are NaN"),
    ],
)
def test_a_useless_scan_is_named(scan, problem):
    with pytest.raises(RosPpoError, match=problem):
        scanner().read(scan).valid()


@pytest.mark.parametrize(
    ("dead", "changes"),
    [
        (message(math.inf), {}),
        (message(3.5), {}),
        (message(math.inf, (7, 9, 1.0)), {}),
        (message(0.0), {"guard.scan_unknown": "far"}),
    ],
)
def test_a_scanner_whose_returns_all_vanish_is_dead_until_they_are_back(dead, changes):
    lidar = scanner(changes)
    faults = [lidar.read(each).fault for each in (dead, message(), dead, dead, message())]
    assert ["vanished" in each for each in faults] == [False, False, True, True, False]


def test_things_may_leave_an_open_field():
    lidar = scanner()
    leaving = [message(math.inf, (0, 40, metres)) for metres in (1.0, 2.0, 3.0, math.inf)]
    post = [message(math.inf, (5, 6, 1.0)), message(math.inf)]
    assert not any(lidar.read(each).fault for each in leaving + post)
    lidar.read(message()), lidar.forget_view()
    assert not lidar.read(message(math.inf)).fault


def test_the_last_person_on_an_open_floor_may_vanish_but_a_wall_may_not():
    sweeps = {"observations.sweeps.type": "sweeps", "observations.sweeps.topic": "scan"}
    lidar = scanner(sweeps | {"action.levels": [2, 3]})
    scans = message(math.inf, (170, 190, 1.5)), message(math.inf), message(), message(math.inf)
    assert [bool(lidar.read(each).fault) for each in scans] == [False, False, False, True]


@pytest.mark.parametrize("name", ["guard.scan_unknown", "observations.scan.unknown"])
@pytest.mark.parametrize("no_return", [0.0, math.nan, 4.5])
def test_a_driver_may_report_open_space_as_invalid(name, no_return):
    scan = scanner({name: "far"}).read(message(no_return, (0, 9, 1.0))).valid()
    assert np.isposinf(scan.metres[10:]).all()


def test_only_a_return_that_is_wide_or_lasts_is_a_collision():
    lidar, stray = scanner(), message(2.0, (30, 30, 0.05))
    for _ in range(10):
        lidar.read(message())
    first, second = lidar.read(stray), lidar.read(stray)
    assert not first.contact and np.nanmin(first.scan.metres) == 2 and second.contact
    assert lidar.read(message(2.0, (90, 92, 0.175))).contact
    assert not lidar.read(message(2.0, (90, 99, 0.19))).contact


@pytest.mark.parametrize("metres", [0.1, -math.inf])
def test_the_robots_own_parts_are_no_obstacle(metres):
    lidar, observation = scanner(), load_settings(None, ROBOT).observations["scan"]
    for jitter in (0, 1, 0, 2):
        reading = lidar.read(message(2.0, (40, 45 + jitter, metres), (300, 340, metres)))
        assert not reading.contact and sectors(reading.scan, observation).min() == pytest.approx(
            0.4
        )


@pytest.mark.parametrize(
    ("angles", "typed", "mounting"),
    [
        ((0, 0, math.pi), {}, (0.1, 0, math.pi, False)),
        ((0, math.pi, 0), {}, (0.1, 0, math.pi, True)),
        (
            (0, 0, 1.57),
            {"guard.scan_yaw": -4.71, "arena.scanner.ahead": 0.12},
            (0.1, 0, 1.57, False),
        ),
        (
            None,
            {"observations.scan.scan_yaw": 1.0, "arena.scanner.ahead": 0.05},
            (0.05, 0, 1, False),
        ),
    ],
)
def test_tf_decides_the_mounting_and_without_it_the_file(angles, typed, mounting):
    found = scanner(typed, angles, 0.1).read(message()).valid().mounting
    assert np.abs(found) == pytest.approx(np.abs(mounting), abs=1e-3)


@pytest.mark.parametrize(
    ("angles", "typed", "problem"),
    [
        ((0, 0, 3), {"guard.scan_yaw": 1.5}, "scan_yaw is 1.5, but TF says 3.0 for laser"),
        (
            (0, 0, 0),
            {"guard.scan_upside_down": True},
            "scan_upside_down is True, but TF says False",
        ),
        ((0, 0, 0), {"arena.scanner.ahead": 0.1}, "ahead is 0.1, but TF says 0.0"),
        ((0, 0.5, 0), {}, "tilted by 0.50"),
    ],
)
def test_a_file_that_contradicts_tf_is_named_with_it(angles, typed, problem):
    assert problem in scanner(typed, angles).read(message()).fault


@pytest.mark.parametrize("timing", [(0.1 / 359, 0.0), (0.0, 0.1)])
def test_a_scan_was_captured_at_its_last_ray(timing):
    settings = load_settings(None, ROBOT)
    feed = ScanFeed(settings.guard.scan, LASER_SCAN, settings)
    feed.receive(message(stamp=10.0, time_increment=timing[0], scan_time=timing[1]), 10.12)
    assert (feed.began, feed.captured) == pytest.approx((10.0, 10.1))
