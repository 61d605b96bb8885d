"""Gazebo's Python transport, whichever release is installed, and what arrives over it."""

from __future__ import annotations

import importlib
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.sim.gazebo.server import INSTALL_HINT
from ros_ppo.sim.readings import NANOSECONDS

# The bindings carried their version in their name until Jetty.
RELEASES = {"Jetty": ("", ""), "Ionic": ("14", "11"), "Harmonic": ("13", "10")}
_SLICE_SECONDS = 0.05
_LONGEST_COUNTED_SECONDS = 1.05  # If one pass of `wait` takes longer, the process was suspended.
_KEPT_MESSAGES = 256


def find_bindings() -> tuple[str, Any, str]:
    """Return the release's name, its transport module and the name of its message package."""
    for release, (transport, messages) in RELEASES.items():
        try:
            module = importlib.import_module(f"gz.transport{transport}")
        except ImportError:
            continue
        if hasattr(module, "Node"):
            return release, module, f"gz.msgs{messages}"
    raise RosPpoError(f"{sys.executable} cannot import Gazebo's Python transport: {INSTALL_HINT}")


class Stream:
    """The latest messages of a topic, each with its simulated time."""

    def __init__(self, topic: str, kept: int) -> None:
        self.topic = topic
        self.messages: deque[tuple[int, Any]] = deque(maxlen=kept)
        self.received = 0

    @property
    def time(self) -> int:
        """The time of the newest message; negative before the first."""
        return self.messages[-1][0] if self.messages else -1

    def until(self, stamp: int) -> list[tuple[int, Any]]:
        # `copy` is atomic, while the transport's thread may append during a loop.
        return [each for each in self.messages.copy() if each[0] <= stamp]


class Transport:
    """`check` is called during every wait, and raises if the server has ended."""

    def __init__(self, check: Callable[[], None]) -> None:
        _, self._module, self._package = find_bindings()
        self.node = self._module.Node()
        self._check = check
        self._arrival = threading.Event()

    def kind(self, module: str, name: str) -> Any:
        """Return a message class."""
        return getattr(importlib.import_module(f"{self._package}.{module}_pb2"), name)

    def listen(
        self,
        topic: str,
        kind: Any,
        stamp_of: Callable[[Any], Any] = lambda message: message.header.stamp,
        kept: int = _KEPT_MESSAGES,
        max_per_second: int = 0,
    ) -> Stream:
        stream = Stream(topic, kept)

        def receive(message: Any) -> None:
            stamp = stamp_of(message)
            stream.messages.append((stamp.sec * NANOSECONDS + stamp.nsec, message))
            stream.received += 1
            self._arrival.set()

        options = self._module.SubscribeOptions()
        if max_per_second:
            options.msgs_per_sec = max_per_second
        if not self.node.subscribe(kind, topic, receive, options):
            raise RosPpoError(f"{topic!r} is not a valid Gazebo topic")
        return stream

    def request(self, service: str, request: Any, reply_kind: Any, seconds: int) -> Any:
        """Return the reply, or None. Use it only before `listen`: `send` explains why."""
        answered, reply = self.node.request(
            service, request, type(request), reply_kind, seconds * 1000
        )
        return reply if answered else None

    def send(self, service: str, request: Any) -> None:
        """Send a request once, without waiting for a reply. The caller must check its effect.

        The bindings hold the GIL while they wait for a reply. If a topic's message arrives first,
        its callback blocks the receiving thread, and the request times out although it succeeded.
        """
        name = request.DESCRIPTOR.full_name
        self.node.request_raw(service, request.SerializeToString(), name, "gz.msgs.Boolean", 0)

    def wait(self, condition: Callable[[], Any], seconds: float) -> bool:
        """Return whether the condition came true. Time spent suspended is not counted."""
        while True:
            self._arrival.clear()
            start = time.monotonic()
            if condition():
                return True
            if seconds <= 0:
                return False
            self._check()
            self._arrival.wait(_SLICE_SECONDS)
            seconds -= min(time.monotonic() - start, _LONGEST_COUNTED_SECONDS)

    def close(self) -> None:
        """Stop the callbacks, which would crash an interpreter that is shutting down."""
        for topic in self.node.subscribed_topics():
            self.node.unsubscribe(topic)
