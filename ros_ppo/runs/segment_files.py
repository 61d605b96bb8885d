"""Segments on disk: TD7's replay journal, and imported recordings."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

from ros_ppo.errors import RosPpoError
from ros_ppo.runs.files import write_atomically
from ros_ppo.settings.stored import first_meaning
from ros_ppo.spec import Spec
from ros_ppo.wire.codec import decode, encode
from ros_ppo.wire.framing import RefusedError
from ros_ppo.wire.messages import Segment, Sourced

FORMAT = 1


def write_segments(path: Path, spec: Spec, segments: Iterable[Sourced]) -> None:
    """Write a zip file of compressed wire payloads, each with the name of its source."""
    file, entries = io.BytesIO(), []
    with zipfile.ZipFile(file, "w") as archive:
        for number, (source, segment) in enumerate(segments):
            kind, payload = encode(segment, compress=True)
            archive.writestr(str(number), payload)
            entries.append([source, kind])
        index = {"format": FORMAT, "spec": spec.model_dump(), "segments": entries}
        archive.writestr("index.json", json.dumps(index))
    write_atomically(path, file.getvalue())


def read_segments(path: Path, spec: Spec) -> list[Sourced]:
    try:
        with zipfile.ZipFile(path) as archive:
            index = json.loads(archive.read("index.json"))
            if index["format"] != FORMAT:
                raise RosPpoError(
                    f"{path} has format {index['format']}: upgrade ros_ppo to read it"
                )
            recorded = Spec.model_validate(index["spec"])
            meaning = recorded.meaning or first_meaning(recorded.observations)
            recorded = recorded.model_copy(update={"meaning": meaning})
            if differences := spec.differences(recorded):
                raise RosPpoError(f"{path} does not fit this robot: {'; '.join(differences)}")
            messages = [
                (source, decode(kind, archive.read(str(number))))
                for number, (source, kind) in enumerate(index["segments"])
            ]
    except (OSError, KeyError, zipfile.BadZipFile, RefusedError) as error:
        raise RosPpoError(f"cannot read {path}: {error}") from None
    return [(source, each) for source, each in messages if isinstance(each, Segment)]
