"""Reads a rosbag2 recording with no ROS."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import zstandard
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ros_ppo.errors import RosPpoError
from ros_ppo.recordings.storage import SUFFIXES, Stored, in_order, stored_messages


def resolve(topic: str, namespace: str) -> str:
    return topic if topic.startswith("/") else f"/{namespace.strip('/')}/{topic}".replace("//", "/")


class Bag:
    """A recording's folder, or one of its files. Compressed files are unpacked into `scratch`.

    It needs no `metadata.yaml`, which a recorder that is killed does not write. Data that cannot
    be read is skipped, and listed in `damage`.
    """

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path = path
        self.damage: dict[str, str] = {}
        self._topics: set[str] = set()
        if not path.exists():
            raise RosPpoError(f"cannot read the bag {path}: there is no such file or folder")
        folder = path.parent if path.name == "metadata.yaml" else path
        try:
            files = list(folder.iterdir()) if folder.is_dir() else [path]
            names = {file.name.removesuffix(".zstd"): file for file in sorted(files, reverse=True)}
            stored = [file for name, file in names.items() if name.endswith(SUFFIXES)]
            self._files = [_unpacked(file, scratch) for file in in_order(stored)]
            index = folder / "metadata.yaml"
            listed = index.read_text() if index in files else ""
        except (OSError, UnicodeError, zstandard.ZstdError) as error:
            raise RosPpoError(f"cannot read the bag {path}: {error}") from None
        if not self._files:
            raise RosPpoError(f"cannot read the bag {path}: it has no .mcap or .db3 file")
        for name in re.findall(r"[^\s/'\"]+\.(?:mcap|db3)", listed):
            if not any(each.endswith(name) for each in names):
                self.damage[name] = f"{name} is in metadata.yaml, but missing"

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any, float]]:
        """Yield `(topic, message, seconds)` in the order recorded."""
        for file in self._files:
            for stored in self._readable(file, topics):
                yield stored.topic, self._decoded(stored), stored.nanoseconds * 1e-9

    def require(self, topics: Collection[str]) -> None:
        """Raise unless the bag has the topics. `messages` must have read the whole bag first."""
        if not (missing := sorted(set(topics) - self._topics)):
            return
        if self.damage:
            raise RosPpoError(
                f"cannot read the bag {self.path}: {'; '.join(self.damage.values())}, and what "
                f"is left has no {', '.join(missing)}. Stop a recorder with Ctrl-C, and wait for it"
            )
        raise RosPpoError(
            f"{self.path} has no topic {', '.join(missing)}; it has "
            f"{', '.join(sorted(self._topics))}: check the parameters' topics, and --namespace"
        )

    def _readable(self, file: Path, topics: Collection[str]) -> Iterator[Stored]:
        try:
            yield from stored_messages(file, topics, self._topics)
        except OSError as error:
            raise RosPpoError(f"cannot read the bag {file}: {error.strerror}") from None
        except Exception:  # A damaged file can raise any error of the storage or of zstd.
            self.damage[file.name] = f"{file.name} is cut short or damaged"

    def _decoded(self, stored: Stored) -> Any:
        types = _types(stored.type, stored.encoding, stored.definition)
        if stored.type not in types.fielddefs:
            raise RosPpoError(
                f"{self.path} has no usable definition of {stored.type}, the type of "
                f"{stored.topic}: record with `--storage mcap`, with its package sourced"
            )
        data = stored.data
        try:
            if data.startswith(zstandard.FRAME_HEADER):  # `--compression-mode message`
                data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
            return types.deserialize_cdr(data, stored.type)
        except Exception:  # The decoder's generated code can raise any error.
            raise RosPpoError(
                f"cannot read the bag {self.path}: a message on {stored.topic} "
                f"is not a {stored.type}"
            ) from None


def _unpacked(file: Path, scratch: Path) -> Path:
    if file.suffix != ".zstd":
        return file
    with file.open("rb") as packed, (scratch / file.stem).open("wb") as plain:
        zstandard.ZstdDecompressor().copy_stream(packed, plain)
    return scratch / file.stem


@functools.cache
def _types(name: str, encoding: str, definition: str) -> Typestore:
    """Return the types for one topic, so that a bad definition on another topic does no harm."""
    if not encoding:  # Recorders have stored definitions since Iron.
        return get_typestore(Stores.ROS2_HUMBLE)
    types = get_typestore(Stores.EMPTY)
    try:
        if encoding == "ros2msg":
            types.register(get_types_from_msg(definition, name))
        else:
            for part in filter(str.strip, re.split(r"={80}\nIDL: .*\n", definition)):
                types.register(get_types_from_idl(part))
        types.get_msgdef(name)
    except Exception:  # The parsers' errors share no base class. It may be a standard type.
        return get_typestore(Stores.LATEST)
    return types
