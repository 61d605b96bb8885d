"""The tracker on a robot, whose scans and odometry come at their own times."""

import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest

pytest.importorskip("cv_bridge")
from ros_ppo.resources import shipped
from ros_ppo.sensors.observer import InvalidReadingError, Observer
from ros_ppo.settings import load_settings

TURN_RATE = 1.5


def header(time):
    return Fields(frame_id="base_link", stamp=Fields(sec=0, nanosec=time * 1e9))


def odometry(time, x=0.0):
    yaw = TURN_RATE * time
    turned = Fields(x=0, y=0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    pose = Fields(pose=Fields(position=Fields(x=x, y=0), orientation=turned))
    twist = Fields(twist=Fields(linear=Fields(x=0, y=0), angular=Fields(z=TURN_RATE)))
    return Fields(header=header(time), child_frame_id="base_link", pose=pose, twist=twist)


def scan(time, sweep):
    """A round room, a post at (-2, 0), and a person who walks up the line x = 2 at 1 m/s."""
    times = time + sweep * np.arange(360) / 360
    rays, ranges = np.exp(1j * (np.radians(np.arange(360)) + TURN_RATE * times)), np.full(360, 6.0)
    for centre in (-2, 2 + 1j * (times - 102)):
        along = (centre * rays.conj()).real
        inside = along**2 - abs(centre) ** 2 + 0.25**2
        ranges = np.where((inside > 0) & (along > 0), along - np.sqrt(abs(inside)), ranges)
    geometry = {"angle_min": 0.0, "angle_increment": math.tau / 360, "range_min": 0.1}
    timing = {"time_increment": sweep / 360, "scan_time": 0.0}
    return Fields(header=header(time), ranges=ranges, range_max=8.0, **geometry, **timing)


@pytest.fixture
def observer():
    others = ("goal_distance", "goal_bearing", "goal_bearing_far", "speed")
    only = {f"observations.{name}.enabled": False for name in others}
    return Observer(load_settings(shipped("config/crowd.yaml"), only | {"shaping.off_course": 0}))


@pytest.mark.parametrize(
    ("every", "late", "sweep"), [(10, 0, 0), (2, 3, 0), (20, 25, 0), (10, 12, 0.1)]
)
def test_a_turning_robot_sees_the_person_move_and_nothing_else(observer, every, late, sweep):
    for tick in range(10_000, 10_160):
        if tick % 3 == 0:
            observer.feeds["odom"].receive(odometry(tick / 100), tick / 100)
        if tick % every == 0 and tick - late >= 10_002:
            observer.feeds["scan"].receive(scan((tick - late) / 100, sweep), tick / 100)
        observer.motion.update()
    ((x, y, vx, vy, _),) = observer.motion.moving()
    assert (x, y, vx, vy) == pytest.approx((2, -0.41, 0, 1), abs=0.2)
    assert observer.read(np.zeros(2))["sweeps"].shape == (28 * 11,)


@pytest.mark.parametrize(
    ("message", "cause"),
    [(odometry(100, math.nan), "odometry on odom is NaN"), (Fields(data=1), "need an Odometry")],
)
def test_bad_odometry_is_named(observer, message, cause):
    observer.feeds["scan"].receive(scan(100, 0), 100)
    observer.feeds["odom"].receive(message, 100)
    observer.motion.update()
    with pytest.raises(InvalidReadingError, match=cause):
        observer.read(np.zeros(2))
