import math
import struct

import cv2
import numpy as np
import pytest
import yaml

from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.maps import Map, load_map, save_map

DESCRIBED = {
    "resolution": 0.5,
    "origin": [1, 2, 0],
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.196,
}
GREYS = np.array([[0, 128, 205, 254], [254, 254, 254, 0]], np.uint8)
OCCUPANCY = [[0, 0, 0, 100], [100, -1, -1, 0]]  # The image's top row is the map's last.


def written(folder, pixels=GREYS, image="map.pgm", **changes):
    data = pixels if isinstance(pixels, bytes) else cv2.imencode(image[-4:], pixels)[1].tobytes()
    (folder / image).write_bytes(data)
    (folder / "map.yaml").write_text(yaml.safe_dump({"image": image, **DESCRIBED, **changes}))
    return folder / "map.yaml"


def as_text(values):
    return " ".join(map(str, values.ravel())).encode() + b"\n"


@pytest.mark.parametrize(
    ("image", "pixels"),
    [
        ("a.pgm", GREYS),
        ("a.bmp", GREYS),
        ("a.png", GREYS.astype(np.uint16) * 257),
        ("a.pgm", GREYS.astype(np.uint16) * 257),
        ("a.png", cv2.cvtColor(GREYS, cv2.COLOR_GRAY2BGR)),
        ("a.png", cv2.cvtColor(GREYS, cv2.COLOR_GRAY2BGRA)),
        ("a.pgm", b"P2\n# made by hand\n4 2\n255\n" + as_text(GREYS)),
        ("a.pgm", b"P2 4 2 51\n" + as_text(GREYS // 5 - (GREYS == 205))),
        ("a.pgm", b"P5 4 2 51\n" + (GREYS // 5 - (GREYS == 205)).tobytes()),
        ("a.pgm", b"P2 4 2 1020\n" + as_text(GREYS.astype(int) * 4)),
        ("a.pgm", b"P5 4 2 1020\n" + (GREYS.astype(int) * 4).astype(">u2").tobytes()),
    ],
)
def test_every_image_format_gives_the_same_map(tmp_path, image, pixels):
    assert load_map(written(tmp_path, pixels, image)).occupancy.tolist() == OCCUPANCY


@pytest.mark.parametrize("negate", [1, True])
def test_negate(tmp_path, negate):
    assert load_map(written(tmp_path, 255 - GREYS, negate=negate)).occupancy.tolist() == OCCUPANCY


def test_scale_grades_what_lies_between_and_takes_transparency_as_unknown(tmp_path):
    pixels = cv2.cvtColor(GREYS, cv2.COLOR_GRAY2BGRA)
    pixels[1, 0, 3] = 200
    building = load_map(written(tmp_path, pixels, "a.png", mode="Scale"))
    assert building.occupancy.tolist() == [[-1, 0, 0, 100], [100, 67, 0, 0]]
    assert building.free.tolist() == [[False, True, True, False], [False, False, False, True]]


def test_raw_takes_values_as_percentages(tmp_path):
    building = load_map(written(tmp_path, np.array([[0, 50, 100, 101]], np.uint8), mode="raw"))
    assert building.occupancy.tolist() == [[0, 50, 100, -1]]
    assert building.free.tolist() == [[True, False, False, False]]


def test_the_savers_grey_loads_as_free_but_is_no_floor(tmp_path):
    building = load_map(written(tmp_path, free_thresh=0.25))
    assert building.occupancy[1, 2] == 0 and not building.free[1, 2]


def test_unknown_specks_are_floor_but_a_table_leg_is_not(tmp_path):
    pixels = np.full((9, 9), 254, np.uint8)
    pixels[2, 2], pixels[4, 6] = 205, 0
    free = load_map(written(tmp_path, pixels, resolution=0.05)).free
    assert np.argwhere(~free).tolist() == [[4, 6]]


def test_the_origins_yaw_turns_the_map_about_its_corner_with_a_warning(tmp_path, caplog):
    load_map(written(tmp_path))
    assert not caplog.text
    building = load_map(written(tmp_path, origin=[1, 2, math.pi / 2]))
    assert building.to_world([4, 2]) == pytest.approx([0, 4])
    assert "yaw of 1.57 rad" in caplog.text and "AMCL" in caplog.text


def test_a_file_as_people_type_it(tmp_path):
    path = written(tmp_path)
    path.write_bytes(path.read_text().replace("0.5", "5e-1").replace("\n", "\r\n").encode("utf-16"))
    assert load_map(path).resolution == 0.5


def test_a_saved_map_loads_again(tmp_path):
    building = Map.of_floor(np.eye(3, dtype=bool), 0.1, (1.0, 2.0, 0.3))
    save_map(building, tmp_path / "saved.yaml")
    again = load_map(tmp_path / "saved.yaml")
    assert (again.free == building.free).all() and again.origin == building.origin


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"resolution": 0}, "resolution"),
        ({"resolution": math.nan}, "resolution"),
        ({"origin": [0, 0]}, "x, y, yaw"),
        ({"mode": "fancy"}, "trinary"),
        ({"free_thresh": 0.9}, "must not be above"),
        ({"occupied_thresh": 65}, "occupied_thresh"),
        ({"pixels": GREYS * 0}, "no free floor"),
        ({"pixels": b""}, "damaged"),
        ({"pixels": b"P5 4 2 255\n123"}, "damaged"),
        ({"pixels": b"P5 90000 90000 255\n"}, "the limit is"),
        ({"pixels": b"\x89PNG" + bytes(12) + struct.pack(">II", 30000, 30000)}, "the limit is"),
        ({"pixels": np.full((2, 2000), 254, np.uint8), "resolution": 2}, "4000 m across"),
    ],
)
def test_a_broken_map_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(RosPpoError, match=cause):
        load_map(written(tmp_path, **changes))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: "", "needs keys"),
        (lambda text: "[" * 1000, "cannot read"),
        (lambda text: text + "negate: 1\n", "negate twice"),
        (lambda text: text.replace("map.pgm", "gone.pgm"), "gone.pgm: No such file"),
        (lambda text: text.replace("map.pgm", "."), "not a file"),
    ],
)
def test_a_broken_description_is_refused_with_the_cause(tmp_path, edit, cause):
    path = written(tmp_path)
    path.write_text(edit(path.read_text()))
    with pytest.raises(RosPpoError, match=cause):
        load_map(path)
