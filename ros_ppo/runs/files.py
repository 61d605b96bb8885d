"""Atomic writes, and checks that an output does not replace a file of the user's."""

import mmap
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from ros_ppo.errors import RosPpoError

Output = Literal["policy", "report", "recording"]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RosPpoError(
            f"cannot write {path}: {error.strerror}. What was saved before is intact"
        ) from None


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def output_path(name: str | Path, kind: Output) -> Path:
    """Return where to write a file that the user named. It may replace only the same `kind`."""
    path = Path(os.path.realpath(Path(name).expanduser()))
    with writing(path):
        if path.exists() and not (
            path.is_file() and (not path.stat().st_size or _RECOGNISERS[kind](path))
        ):
            raise RosPpoError(
                f"{name} exists, and is not a {kind} that ros_ppo wrote: "
                "choose another name, or remove it"
            )
        folder = next(parent for parent in path.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise RosPpoError(f"cannot write {name}: {folder} is not a folder that you may change")
    return path


def _matching(pattern: bytes) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            return re.search(pattern, data) is not None

    return matches


def _is_recording(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("index.json") as index:
            return re.match(rb'{"format": \d+, "spec": ', index.read(64)) is not None
    except (zipfile.BadZipFile, KeyError):
        return False


_RECOGNISERS: dict[Output, Callable[[Path], bool]] = {
    # The key of an entry in an ONNX file's metadata, as protobuf frames it.
    "policy": _matching(rb"\n\x10ros_ppo\.settings\x12"),
    "report": _matching(rb"(?s)\A\s*<!doctype html>.{0,500}<title>ros_ppo"),
    "recording": _is_recording,
}
