"""Reads a rosbag2 recording, MCAP or sqlite3, with no ROS."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from ros_ppo.errors import RosPpoError


def resolve(topic: str, namespace: str) -> str:
    return topic if topic.startswith("/") else f"/{namespace.strip('/')}/{topic}".replace("//", "/")


def read_bag(path: Path, topics: Collection[str]) -> Iterator[tuple[str, Any, float]]:
    """Yield `(topic, message, seconds)` in the order recorded."""
    try:
        # Bags from before Iron carry no message definitions.
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            if missing := sorted(set(topics) - set(reader.topics)):
                raise RosPpoError(
                    f"{path} has no topic {', '.join(missing)}; it has {', '.join(reader.topics)}: "
                    "check the topics in the parameters, and --namespace"
                )
            wanted = [each for each in reader.connections if each.topic in topics]
            for connection, nanoseconds, data in reader.messages(wanted):
                message = reader.deserialize(data, connection.msgtype)
                yield connection.topic, message, nanoseconds * 1e-9
    except RosPpoError:
        raise
    except Exception as error:  # A damaged bag fails in the storage's or the decoder's own way.
        raise RosPpoError(f"cannot read the bag {path}: {' '.join(str(error).split())}") from None
