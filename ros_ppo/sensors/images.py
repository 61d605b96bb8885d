"""Camera messages to pixels. The only module that imports cv_bridge."""

from __future__ import annotations

import re
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from cv_bridge import CvBridge

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.pixels import depth_observation, image_observation, unknown_depths
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.spec import Array

# encoding: (the same bytes under a name that every cv_bridge supports, conversion to RGB)
_ENCODINGS: dict[str, tuple[str, int | None]] = {
    "rgb8": ("rgb8", None),
    "bgr8": ("rgb8", cv2.COLOR_BGR2RGB),
    "8UC3": ("rgb8", cv2.COLOR_BGR2RGB),
    "rgba8": ("rgba8", cv2.COLOR_RGBA2RGB),
    "bgra8": ("rgba8", cv2.COLOR_BGRA2RGB),
    "8UC4": ("rgba8", cv2.COLOR_BGRA2RGB),
    "mono8": ("mono8", None),
    "8UC1": ("mono8", None),
    "mono16": ("mono16", None),
    "16UC1": ("mono16", None),
    "32FC1": ("32FC1", None),
    "yuv422": ("mono16", cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": ("mono16", cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": ("mono16", cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": ("mono16", cv2.COLOR_YUV2RGB_YUY2),
    "nv21": ("mono8", cv2.COLOR_YUV2RGB_NV21),
    "nv12": ("mono8", cv2.COLOR_YUV2RGB_NV12),
    # OpenCV names a Bayer pattern after its second row, and ROS after its first.
    **{
        f"bayer_{ros}{bits}": (f"mono{bits}", getattr(cv2, f"COLOR_Bayer{opencv}2RGB"))
        for ros, opencv in {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}.items()
        for bits in (8, 16)
    },
}
_PIXEL_BYTES = {"rgb8": 3, "rgba8": 4, "mono8": 1, "mono16": 2, "32FC1": 4}
_YUV = (cv2.COLOR_YUV2RGB_UYVY, cv2.COLOR_YUV2RGB_YUY2)
_TWO_PLANES = ("nv21", "nv12")
_DEPTH_HEADER_BYTES = 12
_MIN_KNOWN = 0.1
_bridge = CvBridge()


def read_image(message: Any, settings: ObservationSettings) -> Array:
    """Return uint8 `[height, width, 3]` RGB, or one channel if `grayscale`."""
    return image_observation(np.atleast_3d(_picture(message))[None], settings)[0]


def read_depth(message: Any, settings: ObservationSettings) -> Array:
    """Return float32 `[height, width, 1]`, as a share of `max_range`."""
    metres = depth_of(message)
    unknown = unknown_depths(metres).mean()
    if unknown > 1 - _MIN_KNOWN:
        raise RosPpoError(f"the depth camera is blind: {unknown:.0%} of its pixels are NaN or 0")
    return depth_observation(metres[None, ..., None], settings)[0]


def colour_of(message: Any) -> Array:
    """Return uint8 `[height, width, 3]` RGB, in the frame's own size."""
    pixels = np.atleast_3d(_picture(message))
    size = ObservationSettings.model_construct(height=pixels.shape[0], width=pixels.shape[1])
    return image_observation(pixels[None], size)[0]


def depth_of(message: Any) -> Array:
    """Return float32 `[height, width]` of metres."""
    pixels = decode(message)
    if pixels.ndim != 2 or pixels.dtype == np.uint8:
        raise RosPpoError("this is not a depth image (16UC1 or 32FC1): set its type to image")
    return pixels.astype(np.float32) / (1000 if pixels.dtype == np.uint16 else 1)


def _picture(message: Any) -> Array:
    pixels = decode(message)
    if pixels.dtype == np.float32 or getattr(message, "encoding", "") == "16UC1":
        raise RosPpoError("this is a depth image: set its type to depth")
    return pixels


def decode(message: Any) -> Array:
    """Return `[height, width, 3]` RGB, or `[height, width]` in the message's own dtype."""
    if not hasattr(message, "encoding") and not hasattr(message, "format"):
        raise RosPpoError(f"a {type(message).__name__} is not an image")
    try:
        return _decompress(message) if hasattr(message, "format") else _unpack(message)
    except cv2.error as error:
        raise RosPpoError(f"OpenCV cannot decode the frame: {error.err}") from None


def _unpack(message: Any) -> Array:
    if message.encoding not in _ENCODINGS:
        raise RosPpoError(f"the encoding {message.encoding!r} is none of {', '.join(_ENCODINGS)}")
    label, conversion = _ENCODINGS[message.encoding]
    height, width, data = message.height, message.width, np.frombuffer(message.data, np.uint8)
    row = width * _PIXEL_BYTES[label]
    step = message.step
    if message.encoding in _TWO_PLANES:
        # Half as many rows of colour follow. Some drivers count them into the step.
        step = step * 2 // 3 if len(data) == height * step else step
        height += height // 2
    if not height * row or step < row or len(data) != height * step:
        raise RosPpoError(
            f"the frame has {len(data)} bytes, but its header says {width}x{message.height} "
            f"{message.encoding} with step {message.step}"
        )
    # cv_bridge misreads padded rows and big-endian data, so it is given neither.
    data = np.ascontiguousarray(data.reshape(height, -1)[:, :row])
    if message.is_bigendian and label in ("mono16", "32FC1") and conversion not in _YUV:
        data = data.view(f"u{_PIXEL_BYTES[label]}").byteswap().view(np.uint8)
    plain = SimpleNamespace(
        height=height, width=width, encoding=label, is_bigendian=0, step=row, data=data.ravel()
    )
    pixels: Array = _bridge.imgmsg_to_cv2(plain, "passthrough")
    if conversion in _YUV:
        pixels = pixels.view(np.uint8).reshape(height, width, 2)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decompress(message: Any) -> Array:
    data = np.frombuffer(message.data, np.uint8)
    depth = "compressedDepth" in message.format
    pixels = cv2.imdecode(data[_DEPTH_HEADER_BYTES if depth else 0 :], cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise RosPpoError(f"the frame cannot be decoded as its format, {message.format!r}")
    if depth and message.format.startswith("32FC1"):  # Sent as quantised inverse depth.
        scale, offset = data[4:_DEPTH_HEADER_BYTES].view("<f4")
        return np.where(pixels > 0, scale / (pixels.astype(np.float32) - offset), np.float32("nan"))
    if pixels.ndim == 3:
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    bayer = re.match(r"bayer_\w+", message.format)
    conversion = _ENCODINGS.get(bayer[0], ("", None))[1] if bayer else None
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
