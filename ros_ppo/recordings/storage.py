"""The files of a rosbag2 recording, MCAP or sqlite3, as far as they can be read."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mcap.reader import NonSeekingReader, SeekingReader

_MCAP_MAGIC = b"\x89MCAP0\r\n"
SUFFIXES = (".mcap", ".db3")


class Stored(NamedTuple):
    """A message, still serialised. `encoding` is that of its type's `definition`, or empty."""

    topic: str
    type: str
    encoding: str
    definition: str
    nanoseconds: int
    data: bytes


def in_order(paths: Collection[Path]) -> list[Path]:
    """Sort a split recording's files, where `_10` comes after `_9`."""
    return sorted(paths, key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])


def stored_messages(path: Path, topics: Collection[str], seen: set[str]) -> Iterator[Stored]:
    """Yield the messages on `topics`, and add every topic to `seen`. Raises at damaged data."""
    return (_from_mcap if path.suffix == ".mcap" else _from_sqlite)(path, topics, seen)


def _from_mcap(path: Path, topics: Collection[str], seen: set[str]) -> Iterator[Stored]:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(_MCAP_MAGIC), 0))
        finished = file.read() == _MCAP_MAGIC
        file.seek(0)
        if finished and (summary := SeekingReader(file).get_summary()):
            seen.update(channel.topic for channel in summary.channels.values())
            file.seek(0)
            records = SeekingReader(file, validate_crcs=True).iter_messages(topics)
        else:  # The file has no index, so read from the start until the data ends.
            file.seek(0)
            records = NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False)
        for schema, channel, message in records:
            seen.add(channel.topic)
            if schema and channel.topic in topics:
                kind = schema.name, schema.encoding, schema.data.decode(errors="replace")
                yield Stored(channel.topic, *kind, message.log_time, message.data)


def _from_sqlite(path: Path, topics: Collection[str], seen: set[str]) -> Iterator[Stored]:
    # A recorder that was killed may have left its last messages in the write-ahead log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        # Without this, a file that is shorter than its header says is refused whole.
        database.execute("PRAGMA writable_schema = ON")
        definitions = {}
        if database.execute("PRAGMA table_info(message_definitions)").fetchall():
            columns = "topic_type, encoding, encoded_message_definition"
            rows = database.execute(f"SELECT {columns} FROM message_definitions")
            definitions = {kind: (encoding, text) for kind, encoding, text in rows}
        wanted = {}
        for key, topic, kind in database.execute("SELECT id, name, type FROM topics").fetchall():
            seen.add(topic)
            if topic in topics:
                wanted[key] = (topic, kind, *definitions.get(kind, ("", "")))
        chosen = f"topic_id IN ({', '.join('?' * len(wanted))})"
        query = f"SELECT topic_id, timestamp, data FROM messages WHERE {chosen} ORDER BY timestamp"
        for key, nanoseconds, data in database.execute(query, list(wanted)):
            yield Stored(*wanted[key], nanoseconds, data)
