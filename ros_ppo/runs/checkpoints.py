"""Checkpoints: one checksummed safetensors file each."""

from __future__ import annotations

import contextlib
import itertools
import json
import logging
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ros_ppo.acting.actor import Actor, with_weights
from ros_ppo.acting.vision import joined
from ros_ppo.errors import RosPpoError
from ros_ppo.runs.files import write_atomically, writing
from ros_ppo.spec import Array, Arrays, under

FORMAT = 2
_READABLE = ("1", "2")  # `algorithms.moments` converts format 1's optimiser state.
_KEPT = 2
_KEEP_ATTEMPTS = 3
_VERSION = "[0-9]" * 8
_UPDATE = f"update-{_VERSION}.safetensors"
_log = logging.getLogger(__name__)


class DamagedCheckpointError(RosPpoError):
    pass


@dataclass
class Checkpoint:
    """`state` and `frozen` are the algorithm's. `graph` and `weights` are the actor to deploy.

    If there are frozen weights, they and the graph are in one file that all checkpoints share.
    """

    record: dict[str, Any]
    state: Arrays
    graph: bytes
    weights: Arrays
    frozen: Arrays = field(default_factory=dict)
    vision: bytes = b""
    """The ONNX model that computes ranges from a colour camera's frames, if the run has one."""

    def model(self, metadata: Mapping[str, str] | None = None) -> bytes:
        """Return the policy as one ONNX model."""
        actor = with_weights(self.graph, self.weights, metadata)
        return joined(actor, self.vision) if self.vision else actor

    def actor(self) -> Actor:
        return Actor(self.model())

    def to_bytes(self, frozen_id: str = "") -> bytes:
        """With a `frozen_id`, the `constants` are left out, since the frozen file has them."""
        return _packed(
            {
                "record": _as_array(json.dumps(self.record).encode()),
                **{f"state/{key}": array for key, array in self.state.items()},
                **{f"weights/{key}": array for key, array in self.weights.items()},
                **({"vision": _as_array(self.vision)} if self.vision else {}),
                **({"frozen_id": _as_array(frozen_id.encode())} if frozen_id else self.constants()),
            }
        )

    def constants(self) -> Arrays:
        return {
            "graph": _as_array(self.graph),
            **{f"frozen/{k}": v for k, v in self.frozen.items()},
        }

    @classmethod
    def read(cls, path: Path) -> Checkpoint:
        tensors = _unpacked(path)
        if "frozen_id" in tensors:
            tensors |= _unpacked(_frozen_path(path.parent, tensors["frozen_id"].tobytes().decode()))
        state, weights, frozen = (under(key, tensors) for key in ("state/", "weights/", "frozen/"))
        record = json.loads(tensors["record"].tobytes())
        vision = tensors.get("vision", np.zeros(0)).tobytes()
        return cls(record, state, tensors["graph"].tobytes(), weights, frozen, vision)


def _frozen_path(folder: Path, frozen_id: str) -> Path:
    return folder / "frozen" / Path(f"{frozen_id}.safetensors").name


def _as_array(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


def _packed(tensors: Arrays) -> bytes:
    tensors = {key: np.require(array, requirements="C") for key, array in tensors.items()}
    return safetensors.numpy.save(tensors, {"format": str(FORMAT), "crc32": _checksum(tensors)})


def _unpacked(path: Path) -> Arrays:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except (OSError, safetensors.SafetensorError) as error:
        raise DamagedCheckpointError(f"the checkpoint {path} is damaged ({error})") from None
    if metadata.get("format", str(FORMAT)) not in _READABLE:
        raise RosPpoError(f"{path} has format {metadata['format']}: upgrade ros_ppo to read it")
    if metadata.get("crc32") != _checksum(tensors):
        raise DamagedCheckpointError(f"the checkpoint {path} is damaged (wrong checksum)")
    return tensors


def _checksum(tensors: Arrays) -> str:
    checksum = 0
    for key, array in sorted(tensors.items()):
        label = f"{key}{array.shape}{array.dtype}".encode()
        checksum = zlib.crc32(array.data, zlib.crc32(label, checksum))
    return f"{checksum:08x}"


class Checkpoints:
    """The newest two checkpoints of a run, and its best."""

    def __init__(self, run_dir: str | Path) -> None:
        self._run_dir = Path(run_dir).expanduser()
        self._folder = self._run_dir / "checkpoints"
        self._frozen: Arrays = {}
        self._frozen_id = ""

    def save(self, checkpoint: Checkpoint, version: int, *, best: bool = False) -> None:
        if checkpoint.frozen and checkpoint.frozen is not self._frozen:
            constants = checkpoint.constants()
            self._frozen_id = _checksum({k: np.ascontiguousarray(v) for k, v in constants.items()})
            write_atomically(_frozen_path(self._folder, self._frozen_id), _packed(constants))
            self._frozen = checkpoint.frozen
        data = checkpoint.to_bytes(self._frozen_id if checkpoint.frozen else "")
        if best:  # Write `best` first: after the second write, a restart would not repeat it.
            write_atomically(self._folder / "best.safetensors", data)
        write_atomically(self._folder / f"update-{version:08d}.safetensors", data)
        for path in self._newest_first()[_KEPT:]:
            with writing(path):
                path.unlink()

    def latest(self, *, set_damaged_aside: bool = False) -> Checkpoint | None:
        """Return the newest intact checkpoint, or None if the run has none at all."""
        path, checkpoint, damaged = self._search()
        for bad, problem in damaged.items():
            _log.warning("%s: using %s instead", problem, path.name)
            if set_damaged_aside:
                with writing(bad):
                    bad.replace(bad.with_suffix(".damaged"))
        if checkpoint and not damaged and not path.match(_UPDATE):
            _log.warning("%s has lost its newest checkpoints: using %s", self._run_dir, path.name)
        return checkpoint

    def newest_intact(self) -> Checkpoint | None:
        """Like `latest`, but with no warnings about damaged files."""
        return self._search()[1]

    def keep(self) -> Path:
        """Copy the newest checkpoint to `saved-<version>`. Safe while a `save` is running."""
        for _ in range(_KEEP_ATTEMPTS):
            for newest in self._newest_first()[:1]:
                kept = newest.with_name(newest.name.replace("update-", "saved-"))
                # A copy, since not every file system has hard links. `save` may prune the source.
                with writing(kept), contextlib.suppress(FileNotFoundError):
                    data = newest.read_bytes()
                    if newest.exists():
                        Checkpoint.read(newest)
                    write_atomically(kept, data)
                    return kept
        raise RosPpoError(f"{self._run_dir} holds no checkpoint yet")

    def names(self) -> list[str]:
        return [path.stem for path in sorted(self._folder.glob("*.safetensors"))]

    def chosen(self, which: str | None = None) -> tuple[str, Checkpoint]:
        """Return a name and its checkpoint: by default `best` after greedy checks, or `latest`.

        A `best` that was chosen by the training return says little about the greedy policy.
        """
        checkpoint = self.load(which or "latest")
        if not which and checkpoint.record.get("best_is_greedy") and "best" in self.names():
            try:
                return "best", self.load("best")
            except DamagedCheckpointError as error:
                _log.warning("%s: using the latest instead", error)
        return which or "latest", checkpoint

    def load(self, which: str = "latest") -> Checkpoint:
        """Return the `latest`, the `best`, or one by name."""
        if not (names := self.names()):
            raise RosPpoError(f"{self._run_dir} holds no checkpoint: is it a run directory?")
        asked = Path(which).expanduser()
        name = asked.name.removesuffix(".safetensors")
        elsewhere = len(asked.parts) > 1 and asked.parent.resolve() != self._folder.resolve()
        if name in names and not (elsewhere and asked.parent != Path(self._folder.name)):
            return Checkpoint.read(self._folder / f"{name}.safetensors")
        if which == "latest" and (checkpoint := self.latest()):
            return checkpoint
        raise RosPpoError(
            f"{self._run_dir} has no checkpoint {which}: choose from latest, {', '.join(names)}"
        )

    def _search(self) -> tuple[Path, Checkpoint | None, dict[Path, str]]:
        """Return the newest intact checkpoint with its path, and the errors of damaged ones."""
        damaged: dict[Path, str] = {}

        def intact(paths: Iterable[Path]) -> Iterator[tuple[Path, Checkpoint]]:
            for path in paths:
                try:
                    yield path, Checkpoint.read(path)
                except DamagedCheckpointError as error:
                    if path.exists():  # If not, a learner has just deleted it.
                        damaged[path] = str(error)

        found = list(itertools.islice(intact(self._newest_first()), 1))
        if damaged or not found:
            saved = sorted(self._folder.glob(f"saved-{_VERSION}.safetensors"), reverse=True)
            found += itertools.islice(intact(saved), 1)
            found += intact(self._folder.glob("best.safetensors"))
        if found:
            return *max(found, key=lambda each: each[1].record.get("version", 0)), damaged
        if damaged:
            raise RosPpoError(f"{'; '.join(damaged.values())}; and the run has no other checkpoint")
        return self._folder, None, damaged

    def _newest_first(self) -> list[Path]:
        return sorted(self._folder.glob(_UPDATE), reverse=True)
