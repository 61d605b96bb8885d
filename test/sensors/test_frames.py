import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ros_ppo.sensors.frames import Frames, LostError, TransformTree, on_floor, planar
from ros_ppo.settings import Settings, load_settings


def link(parent, child, x=0.0, y=0.0, z=0.0, angles=(0, 0, 0), stamp=100):
    rotation = dict(zip("xyzw", Rotation.from_euler("xyz", angles).as_quat(), strict=True))
    return Fields(
        header=Fields(frame_id=parent, stamp=Fields(sec=stamp, nanosec=0)),
        child_frame_id=child,
        transform=Fields(translation=Fields(x=x, y=y, z=z), rotation=Fields(**rotation)),
    )


@pytest.fixture
def tree():
    tree = TransformTree()
    tree.add(link("/map", "odom", 1, 2, angles=(0, 0, math.pi / 2)), static=False)
    tree.add(link("odom", "optical", 1, 0, 1, (-math.pi / 2, 0, -math.pi / 2)), static=True)
    tree.add(link("map", "dock", 5, stamp=0), static=True)
    return tree


def test_a_chain_is_followed_up_and_down_in_three_dimensions(tree):
    frames = Frames(tree, Settings())
    assert planar(frames.between("map", "odom", 100)) == pytest.approx((1, 2, math.pi / 2))
    ahead = np.array([[0.0, 0.0, 2.0]])
    assert on_floor(frames.between("dock", "optical", 100), ahead)[0] == pytest.approx([-4, 5])


def test_only_a_link_that_moves_goes_stale(tree):
    frames = Frames(tree, Settings())
    assert planar(frames.between("map", "dock", 1e6)) == (5, 0, 0)
    with pytest.raises(LostError, match="from optical to map.*stale"):
        frames.between("map", "optical", 101.1)


def test_a_stamp_from_the_future_does_not_outlast_its_publisher(tree):
    frames = Frames(tree, Settings())
    frames.between("map", "odom", 50.0)
    with pytest.raises(LostError, match="stale"):
        frames.between("map", "odom", 51.1)


@pytest.mark.parametrize(("old_stamps", "behind"), [("shift", 4), ("shift", 1), ("hold", 4000)])
def test_a_transform_from_an_offset_clock_is_stale_only_when_it_stops(tree, old_stamps, behind):
    frames = Frames(tree, load_settings(None, {"control.old_stamps": old_stamps}))
    for second in range(100, 104):
        tree.add(link("map", "odom", 3, stamp=second), static=False)
        assert planar(frames.between("map", "odom", second + behind + 0.1))[0] == 3
    with pytest.raises(LostError, match="stale"):
        frames.between("map", "odom", 105 + behind)


@pytest.mark.parametrize(
    ("top", "moves", "x"),
    [
        ("base_link", False, 3),
        ("r1/base_link", False, 3),
        ("chassis", True, 3),
        ("mast", False, None),
    ],
)
def test_a_sensor_is_placed_on_the_base_whatever_that_is_called(tree, top, moves, x):
    tree.add(link(top, "bracket", 1), static=True)
    tree.add(link("bracket", "laser", 2), static=True)
    if moves:
        tree.add(link("odom", top, 7), static=False)
    found = tree.on_base("base_link", "laser")
    assert (None if found is None else planar(found)[0]) == x


def test_frames_that_are_not_joined_or_joined_by_nonsense_are_named(tree):
    tree.add(link("a", "b"), static=True)
    tree.add(link("b", "a"), static=True)
    tree.add(link("map", "broken", math.nan), static=True)
    unrotated = link("map", "zeros")
    unrotated.transform.rotation.w = 0.0
    tree.add(unrotated, static=True)
    for frame in ("a", "unheard_of", "broken", "zeros"):
        with pytest.raises(LostError, match=f"from {frame} to map"):
            Frames(tree, Settings()).between("map", frame, 100)
