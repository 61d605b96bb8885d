"""Cuts a payload into checksummed pieces, and puts them together again."""

from __future__ import annotations

import secrets
import struct
import zlib
from typing import NamedTuple

FORMAT = 1
PIECE_BYTES = 256 * 1024  # Half of Fast DDS's shared-memory segment.
MAX_PIECES = 1024
NO_RUN = "0" * 16

_MAGIC = b"RPPO"
_PREFIX = struct.Struct("<4sHI")  # magic, format, CRC-32 of all that follows
_HEADER = struct.Struct("<B8s8sQHH")  # kind, run, sender, sequence, piece, pieces
_MAX_SENDERS = 4096
_MAX_UNFINISHED = 64


class RefusedError(Exception):
    """A message that must not be used. `reason` is the name under which it is counted."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


class Envelope(NamedTuple):
    kind: int
    run: str
    sender: str
    payload: bytes


def new_identity() -> str:
    return secrets.token_hex(8)


class Sender:
    """Splits and numbers the messages that one process sends on one topic."""

    def __init__(self, identity: str) -> None:
        self._identity = bytes.fromhex(identity)
        self._sequence = 0

    def pieces(self, kind: int, run: str, payload: bytes) -> list[bytes]:
        starts = range(0, len(payload), PIECE_BYTES)
        if len(starts) > MAX_PIECES:
            raise RefusedError("oversized", f"{len(payload)} bytes in one message")
        self._sequence += 1
        pieces = []
        for index, start in enumerate(starts):
            header = _HEADER.pack(
                kind, bytes.fromhex(run), self._identity, self._sequence, index, len(starts)
            )
            body = memoryview(payload)[start : start + PIECE_BYTES]
            checksum = zlib.crc32(body, zlib.crc32(header))
            pieces.append(b"".join([_PREFIX.pack(_MAGIC, FORMAT, checksum), header, body]))
        return pieces


class Receiver:
    """Joins the pieces of each sender, which DDS delivers in order. Its memory is bounded."""

    def __init__(self) -> None:
        self._positions: dict[bytes, tuple[int, int]] = {}
        self._unfinished: dict[bytes, tuple[object, list[bytes]]] = {}

    def receive(self, piece: bytes | memoryview) -> Envelope | None:
        """Return the message that this piece completes, if any. Raises `RefusedError`."""
        data = memoryview(piece)
        _verify(data)
        kind, run, sender, sequence, index, count = _HEADER.unpack_from(data, _PREFIX.size)
        if count > MAX_PIECES:
            raise RefusedError("oversized")
        if (sequence, index) <= self._positions.get(sender, (0, 0)):
            raise RefusedError("repeated")
        _store_bounded(self._positions, sender, (sequence, index), _MAX_SENDERS)

        key = (kind, run, sequence, count)
        begun, parts = self._unfinished.pop(sender, (None, [])) if index else (key, [])
        if begun != key or len(parts) != index:
            raise RefusedError("incomplete")
        parts.append(bytes(data[_PREFIX.size + _HEADER.size :]))
        if len(parts) < count:
            _store_bounded(self._unfinished, sender, (key, parts), _MAX_UNFINISHED)
            return None
        return Envelope(kind, run.hex(), sender.hex(), b"".join(parts))


def _verify(data: memoryview) -> None:
    overhead = _PREFIX.size + _HEADER.size
    if len(data) > overhead + PIECE_BYTES:
        raise RefusedError("oversized")
    if len(data) < overhead:
        raise RefusedError("damaged")
    magic, version, checksum = _PREFIX.unpack_from(data)
    if magic != _MAGIC:
        raise RefusedError("foreign")
    if version != FORMAT:
        raise RefusedError("foreign", f"wire format {version}, but this node uses {FORMAT}")
    if zlib.crc32(data[_PREFIX.size :]) != checksum:
        raise RefusedError("damaged")


def _store_bounded(table: dict, key: bytes, value: object, limit: int) -> None:
    table.pop(key, None)  # So that it goes to the end.
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
