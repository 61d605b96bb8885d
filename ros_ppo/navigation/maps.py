"""Reads and writes ROS maps: a YAML file and the image that it names."""

from __future__ import annotations

import logging
import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ros_ppo.errors import RosPpoError
from ros_ppo.spec import Array

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MAX_PIXELS = 64_000_000
MAX_SIDE = 2000.0  # Metres.
_MAX_YAML_BYTES = 64_000
_MAX_IMAGE_BYTES = 300_000_000
_SAVED_UNKNOWN = 205  # The grey that map savers give to unknown space.
_SPECK_AREA = 0.1  # Square metres.
_PNM_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\n]*\n)+(\d{1,12})" * 3)

_Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]


class _Description(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    image: str = Field(min_length=1)
    resolution: float = Field(ge=0.001, le=2.0)
    origin: tuple[_Coordinate, _Coordinate, _Coordinate]
    negate: bool
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    mode: Annotated[
        Literal["trinary", "scale", "raw"],
        BeforeValidator(lambda mode: mode.lower() if isinstance(mode, str) else mode),
    ] = "trinary"


@dataclass(frozen=True, eq=False)
class Map:
    """Grids of `[rows, columns]`. Row 0 is at the origin, as in an `OccupancyGrid`."""

    occupancy: Array
    """What Nav2's map server publishes: 0 to 100, and -1 for unknown."""
    free: Array
    """Where the floor is known to be clear. Everything else is solid."""
    resolution: float
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def of_floor(
        cls, free: Array, resolution: float, origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    ) -> Map:
        return cls(np.where(free, FREE, OCCUPIED).astype(np.int8), free, resolution, origin)

    def to_world(self, cells: Array) -> Array:
        """Turn `[..., 2]` of column and row into metres. The first cell's centre is (0.5, 0.5)."""
        cos, sin = math.cos(self.origin[2]), math.sin(self.origin[2])
        return np.asarray(cells) * self.resolution @ [[cos, sin], [-sin, cos]] + self.origin[:2]


def load_map(path: str | Path) -> Map:
    """Read a map by the rules of Nav2's map server."""
    path = Path(path).expanduser()
    described = _describe(path)
    shade, opaque = _read_image(path.parent / Path(described.image).expanduser())
    if (side := max(shade.shape) * described.resolution) > MAX_SIDE:
        raise RosPpoError(
            f"the map {path} is {side:.0f} m across, and the limit is {MAX_SIDE:.0f} m: "
            "its resolution must be in metres for each pixel"
        )
    if abs(yaw := math.remainder(described.origin[2], math.tau)) > 1e-4:
        logging.getLogger(__name__).warning(
            f"the origin of the map {path} has a yaw of {yaw:.3g} rad, which is applied here but "
            "which AMCL and Nav2's costmaps ignore: set it to 0 if you use them"
        )
    occupancy, free = _classify(shade, opaque, described)
    if not free.any():
        raise RosPpoError(f"the map {path} has no free floor: check negate, mode and free_thresh")
    free = _without_specks(free, occupancy, described.resolution)
    return Map(occupancy, free, described.resolution, described.origin)


def save_map(building: Map, path: str | Path) -> None:
    """Write a trinary map: the YAML file, and a PGM image beside it."""
    path = Path(path)
    image = path.with_suffix(".pgm")
    grey = np.select([building.free, building.occupancy == UNKNOWN], [254, _SAVED_UNKNOWN], 0)
    image.write_bytes(cv2.imencode(".pgm", grey[::-1].astype(np.uint8))[1].tobytes())
    described = {"image": image.name, "resolution": building.resolution, "negate": 0}
    described |= {"origin": list(building.origin), "occupied_thresh": 0.65, "free_thresh": 0.196}
    path.write_text(yaml.safe_dump(described, default_flow_style=None))


def _read(path: Path, what: str, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise RosPpoError(f"{what} {path} is not a file")
        if path.stat().st_size > limit:
            raise RosPpoError(f"{what} {path} is larger than the limit of {limit:,} bytes")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise RosPpoError(f"cannot read {what} {path}: {reason}") from None


def _describe(path: Path) -> _Description:
    if path.suffix.lower() in (".pgm", ".png", ".bmp", ".jpg"):
        raise RosPpoError(f"the map {path} is an image: give the YAML file that describes it")
    text = _read(path, "the map", _MAX_YAML_BYTES)
    try:
        # Every value stays text until its key gives it a type, as in Nav2's parser.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise RosPpoError(f"cannot read the map {path}: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise RosPpoError(f"the map {path} needs keys such as image, resolution and origin")
    tree = yaml.compose(text, yaml.BaseLoader)
    keys = [key.value for key, _ in tree.value] if tree else []
    if twice := [key for key in _Description.model_fields if keys.count(key) > 1]:
        raise RosPpoError(f"the map {path} gives {twice[0]} twice")
    try:
        described = _Description.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "needs [x, y, yaw], in numbers" if first["loc"][0] == "origin" else first["msg"]
        raise RosPpoError(f"the map {path}: {first['loc'][0]}: {problem}") from None
    if described.free_thresh > described.occupied_thresh:
        raise RosPpoError(f"the map {path}: free_thresh must not be above occupied_thresh")
    return described


def _read_image(path: Path) -> tuple[Array, Array]:
    """Return each pixel's brightness from 0 to 255, and whether it is opaque."""
    data = _read(path, "the map's image", _MAX_IMAGE_BYTES)
    header = _PNM_HEADER.match(data[:_MAX_YAML_BYTES])
    if header:
        _check_size(path, int(header[2]), int(header[3]))
    elif data.startswith(b"\x89PNG") and len(data) >= 24:  # A small file can hold a vast image.
        _check_size(path, *struct.unpack(">II", data[16:24]))
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None or pixels.dtype.kind != "u":
        raise RosPpoError(f"the map's image {path} is damaged, or is no PGM, PNG or BMP")
    _check_size(path, pixels.shape[1], pixels.shape[0])
    white = 256**pixels.itemsize - 1
    # OpenCV scales by the header's largest value only in text files of 8 bits.
    if header and (header[1] in b"56" or white > 255):
        white = int(header[4])
    pixels = np.atleast_3d(pixels)[::-1]
    has_alpha = pixels.shape[2] in (2, 4)
    opaque = pixels[..., -1] == white if has_alpha else np.ones(pixels.shape[:2], bool)
    colours = pixels[..., :-1] if has_alpha else pixels
    return colours.mean(axis=2, dtype=np.float32) / np.float32(white / 255), opaque


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise RosPpoError(
            f"the map's image {path} has {width} x {height} pixels, and the limit is {MAX_PIXELS:,}"
        )


def _classify(shade: Array, opaque: Array, described: _Description) -> tuple[Array, Array]:
    low, high = described.free_thresh, described.occupied_thresh
    if described.mode == "raw":
        percent = np.rint(shade)
        occupancy = np.where(percent <= OCCUPIED, percent, UNKNOWN).astype(np.int8)
        return occupancy, (percent == FREE) | (percent < low * OCCUPIED)
    lightness = 255 - shade if described.negate else shade
    darkness = (255 - lightness) / 255
    occupancy = np.full(shade.shape, UNKNOWN, np.int8)
    if described.mode == "scale" and low < high:
        occupancy[:] = np.rint(np.clip((darkness - low) / (high - low), 0, 1) * OCCUPIED)
    occupancy[darkness <= low] = FREE
    occupancy[darkness >= high] = OCCUPIED
    occupancy[~opaque] = UNKNOWN
    # Under the savers' own free_thresh of 0.25, their grey for unknown space loads as free.
    free = occupancy == FREE
    known = free & (np.abs(lightness - _SAVED_UNKNOWN) > 3)
    return occupancy, known if known.any() else free


def _without_specks(free: Array, occupancy: Array, resolution: float) -> Array:
    """Count as floor the small gaps that SLAM leaves between its rays, which touch no wall."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((~free).view(np.uint8))
    labels = np.asarray(labels, np.int32)
    speck = stats[:, cv2.CC_STAT_AREA] * resolution**2 < _SPECK_AREA
    speck[labels[occupancy > FREE]] = False
    return free | speck[labels]
