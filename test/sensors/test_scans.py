import math

import numpy as np
import pytest

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.scans import Geometry, Scan, measured, unseen_sectors
from ros_ppo.sensors.scans import sectors as sectors_of
from ros_ppo.settings import load_settings
from ros_ppo.settings.sensors import Mounting, ObservationSettings

CIRCLE = Geometry(-math.pi, math.tau / 360, 0.1, 8.0)
PLAIN = ObservationSettings(type="scan")


def sectors(ranges, geometry, settings):
    mounting = Mounting(0, 0, settings.scan_yaw, settings.scan_upside_down)
    return sectors_of(Scan(measured(ranges, geometry), geometry, mounting), settings)


def room(angles):
    """Walls at 4 m, with a post 5 degrees left of ahead and one 85 degrees to the right."""
    degrees = (np.degrees(angles) + 180) % 360 - 180
    return np.select([abs(degrees - 5) < 3, abs(degrees + 85) < 3], [1.0, 2.0], 4.0)


def expected():
    shares = np.full(36, 0.8)
    shares[18], shares[9] = 0.2, 0.4
    return shares


@pytest.mark.parametrize(
    "first, step, rays, yaw, upside_down",
    [
        (-180, 1, 360, 0, False),  # The arena.
        (0, 1, 360, 0, False),  # A TurtleBot3.
        (-179, 0.3325, 1080, 90, False),  # A TurtleBot 4.
        (180, -0.5, 721, 0, False),
        (0.4, 1.57, 229, 180, True),
        (-180, 1, 360, 40, True),
    ],
)
def test_every_scanner_sees_the_same_room(first, step, rays, yaw, upside_down):
    geometry = Geometry(*np.float32(np.radians([first, step])).tolist(), 0.1, 8.0)
    own = np.radians(first + step * np.arange(rays))
    ranges = room(math.radians(yaw) + (-own if upside_down else own))
    settings = ObservationSettings(scan_yaw=math.radians(yaw), scan_upside_down=upside_down)
    np.testing.assert_allclose(sectors(ranges, geometry, settings), expected())


def test_rays_on_an_edge_fall_as_they_do_by_index_and_batches_agree():
    ranges = np.random.default_rng(0).uniform(0.2, 6, (3, 2, 360))
    rounded = Geometry(*np.float32(CIRCLE).tolist())
    by_index = sectors(ranges, CIRCLE, ObservationSettings(sectors_by="index"))
    np.testing.assert_array_equal(sectors(ranges, rounded, PLAIN), by_index)
    np.testing.assert_array_equal(sectors(ranges[2, 1], CIRCLE, PLAIN), by_index[2, 1])
    from_ahead = CIRCLE._replace(angle_min=0.0)
    stored = sectors(ranges, from_ahead, ObservationSettings(sectors_by="index"))
    np.testing.assert_array_equal(stored, by_index)


def test_what_a_scanner_does_not_sweep_is_not_clear():
    geometry = Geometry(math.radians(-135), math.radians(0.5), 0.1, 8.0)
    ranges = room(np.radians(np.linspace(-135, 135, 541)))
    assert unseen_sectors(Scan(ranges, geometry, Mounting()), PLAIN).tolist() == [
        0,
        1,
        2,
        3,
        32,
        33,
        34,
        35,
    ]
    assert sectors(ranges, geometry, PLAIN) == pytest.approx(
        [0] * 4 + [*expected()[4:32]] + [0] * 4
    )
    narrow = ObservationSettings(beams=27, field_of_view=math.radians(270))
    ranges[-1] = 3
    shares = sectors(ranges, geometry, narrow)
    assert shares.min() == shares[13] == pytest.approx(0.2) and shares[-1] == pytest.approx(0.6)


def test_fewer_rays_than_sectors_share_them_out():
    shares = sectors(np.float32([4, 3, 1, 2]), Geometry(-math.pi, math.pi / 2, 0, 0), PLAIN)
    assert shares[[0, 9, 15, 18, 21, 27, 35]] == pytest.approx([0.8, 0.6, 0.2, 0.2, 0.2, 0.4, 0.8])


def test_rep_117():
    raw = [1, math.inf, 9, -math.inf, math.nan, 0, 0.05, -1]
    np.testing.assert_array_equal(
        measured(raw, CIRCLE), [1, math.inf, math.nan, 0, *[math.nan] * 4]
    )
    assert sectors(np.full(360, math.inf), CIRCLE, PLAIN).min() == 1
    assert sectors(np.full(360, -math.inf), CIRCLE, PLAIN).max() == 0


def test_dropped_rays_are_bridged_but_a_wide_gap_is_not_clear():
    ranges = room(np.radians(np.arange(-180, 180)))
    ranges[::7], ranges[300:310] = math.nan, 0
    np.testing.assert_allclose(sectors(ranges, CIRCLE, PLAIN), expected())
    ranges[20:60] = math.nan
    assert sectors(ranges, CIRCLE, PLAIN)[1:7] == pytest.approx([0.8, 0, 0, 0, 0, 0.8])
    assert sectors(ranges, CIRCLE, ObservationSettings(unknown="far"))[2:6].tolist() == [1] * 4


def test_the_guard_and_the_observations_share_a_topics_mounting():
    given = {"guard.scan_yaw": 1.5, "observations.front.scan_upside_down": True}
    for name, topic in {"front": "scan", "rear": "rear_scan"}.items():
        given |= {f"observations.{name}.type": "scan", f"observations.{name}.topic": topic}
    settings = load_settings(overrides=given)
    assert settings.mounting("scan") == (0, 0, 1.5, True)
    assert settings.mounting("rear_scan") == Mounting()
    with pytest.raises(RosPpoError, match="set it once"):
        load_settings(overrides={**given, "observations.front.scan_yaw": 3.1})
