import array

import cv2
import numpy as np
import pytest

pytest.importorskip("sensor_msgs")
from sensor_msgs.msg import CompressedImage, Image

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.images import read_depth, read_image
from ros_ppo.settings.sensors import ObservationSettings

SAME_SIZE = ObservationSettings(width=6, height=4, max_range=4.0)
RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
GRAY = RGB[..., :1].repeat(3, -1)
ALPHA = np.full((4, 6, 1), 7, np.uint8)
ORANGE = np.tile(np.array([200, 100, 20], np.uint8), (4, 6, 1))
layouts = pytest.mark.parametrize("padding, big", [(0, False), (5, False), (3, True)])


def frame(pixels, encoding, padding=0, big=False):
    ordered = pixels.astype(pixels.dtype.newbyteorder(">" if big else "<"), order="C")
    rows = np.pad(ordered.view(np.uint8).reshape(4, -1), ((0, 0), (0, padding)), constant_values=9)
    data = array.array("B", rows.tobytes())
    return Image(
        height=4, width=6, encoding=encoding, is_bigendian=int(big), step=rows.shape[1], data=data
    )


@layouts
@pytest.mark.parametrize(
    "encoding, pixels, expected",
    [
        ("rgb8", RGB, RGB),
        ("bgr8", RGB[..., ::-1], RGB),
        ("rgba8", np.dstack([RGB, ALPHA]), RGB),
        ("bgra8", np.dstack([RGB[..., ::-1], ALPHA]), RGB),
        ("mono8", RGB[..., 0], GRAY),
        ("mono16", RGB[..., 0].astype(np.uint16) * 256 + 3, GRAY),
    ],
)
def test_plain_encodings(encoding, pixels, expected, padding, big):
    np.testing.assert_array_equal(
        read_image(frame(pixels, encoding, padding, big), SAME_SIZE), expected
    )


@layouts
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("bits", [8, 16])
def test_bayer(pattern, bits, padding, big):
    cell = np.array([ORANGE[0, 0, "rgb".index(color)] for color in pattern], f"uint{bits}")
    mosaic = np.tile(cell.reshape(2, 2), (2, 3)) << (bits - 8)
    message = frame(mosaic, f"bayer_{pattern}{bits}", padding, big)
    np.testing.assert_array_equal(read_image(message, SAME_SIZE), ORANGE)


@layouts
@pytest.mark.parametrize("encoding, order", [("yuv422", "uyvy"), ("yuv422_yuy2", "yuyv")])
def test_yuv(encoding, order, padding, big):
    orange = {"y": 120, "u": 78, "v": 178}  # BT.601
    pixels = np.tile(np.array([orange[part] for part in order], np.uint8), (4, 3))
    np.testing.assert_allclose(
        read_image(frame(pixels, encoding, padding, big), SAME_SIZE), ORANGE, atol=2
    )


@layouts
def test_depth_in_millimetres_and_metres(padding, big):
    metres = np.tile(np.array([1, 2, 9, np.nan, np.inf, -np.inf], np.float32), (4, 1))
    read = read_depth(frame(metres, "32FC1", padding, big), SAME_SIZE)
    assert read[3, :, 0].tolist() == [0.25, 0.5, 1, 0, 1, 0]
    millimetres = np.tile(np.array([1000, 2000, 9000, 0, 3000, 500], np.uint16), (4, 1))
    read = read_depth(frame(millimetres, "16UC1", padding, big), SAME_SIZE)
    assert read[3, :, 0].tolist() == [0.25, 0.5, 1, 0, 0.75, 0.125]


@pytest.mark.parametrize("value, encoding", [(np.float32("nan"), "32FC1"), (np.uint16(0), "16UC1")])
def test_a_blind_depth_camera_is_named(value, encoding):
    with pytest.raises(RosPpoError, match="blind: 100% of its pixels"):
        read_depth(frame(np.full((4, 6), value), encoding), SAME_SIZE)


@pytest.mark.parametrize("encoding, colour", [("nv21", [178, 78]), ("nv12", [78, 178])])
@pytest.mark.parametrize("padding, step", [(0, 6), (2, 8), (0, 9)])
def test_two_planes(encoding, colour, padding, step):
    rows = np.pad(np.uint8([[120] * 6] * 4 + [colour * 3] * 2), ((0, 0), (0, padding)))
    message = Image(height=4, width=6, encoding=encoding, step=step, data=rows.tobytes())
    np.testing.assert_allclose(read_image(message, SAME_SIZE), ORANGE, atol=2)


def compressed(pixels, label, header=b""):
    data = header + cv2.imencode(".png", pixels)[1].tobytes()
    return CompressedImage(format=label, data=array.array("B", data))


def test_compressed_colour_and_depth():
    message = compressed(RGB[..., ::-1], "rgb8; png compressed bgr8")
    np.testing.assert_array_equal(read_image(message, SAME_SIZE), RGB)
    depth = np.full((4, 6), 1000, np.uint16)
    assert (
        read_depth(compressed(depth, "16UC1; compressedDepth png", bytes(12)), SAME_SIZE) == 0.25
    ).all()
    quantisation = np.array([0, 4000, -1000], "<f4").tobytes()
    assert (
        read_depth(compressed(depth, "32FC1; compressedDepth", quantisation), SAME_SIZE) == 0.5
    ).all()


def test_resizing_averages_and_grayscale_keeps_one_channel():
    settings = ObservationSettings(width=3, height=2, grayscale=True)
    stripes = np.tile(np.array([0, 200], np.uint8), (4, 3))
    np.testing.assert_array_equal(
        read_image(frame(stripes, "mono8"), settings), np.full((2, 3, 1), 100)
    )


@pytest.mark.parametrize(
    "message, problem",
    [
        (frame(RGB[:, :5], "rgb8"), "60 bytes, but its header says 6x4 rgb8"),
        (Image(encoding="rgb8"), "0 bytes"),
        (frame(RGB, "nv99"), "the encoding 'nv99'"),
        (frame(RGB[..., 0].astype(np.float32), "32FC1"), "type to depth"),
        (
            CompressedImage(format="jpeg", data=array.array("B", b"no")),
            "cannot be decoded as its format, 'jpeg'",
        ),
        (CompressedImage(format="jpeg"), "cannot decode"),
    ],
)
def test_bad_frames_are_refused_by_name(message, problem):
    with pytest.raises(RosPpoError, match=problem):
        read_image(message, SAME_SIZE)
