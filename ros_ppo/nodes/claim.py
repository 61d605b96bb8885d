"""An exclusive claim to a topic. Claims are published, so that they work between hosts."""

from __future__ import annotations

import contextlib
import socket
import time
import uuid
from typing import Any

from pydantic import ValidationError
from std_msgs.msg import String

from ros_ppo.nodes.runtime import Every
from ros_ppo.nodes.topics import best_effort_qos
from ros_ppo.safety.claims import Bid, Claim

_BID_SECONDS = 0.1


class TopicClaim:
    """A claim to be the one node that commands on `topic`. Call `renew` often."""

    def __init__(self, node: Any, topic: str, terms: str = "", *, patient: bool) -> None:
        name = f"{node.get_fully_qualified_name()} on {socket.gethostname()}"
        bid = Bid(name=name, identity=uuid.uuid4().hex, started=time.time(), terms=terms)
        self._claim, self._patient = Claim(bid, time.monotonic()), patient
        self._node, self._topic, self._due = node, f"{topic}/_claim", Every(_BID_SECONDS)
        self._publisher = node.create_publisher(String, self._topic, best_effort_qos())
        node.create_subscription(String, self._topic, self._hear, best_effort_qos())

    @property
    def held(self) -> bool:
        return self._claim.bid.holds

    @property
    def rival(self) -> Bid | None:
        return self._claim.rival(time.monotonic())

    def renew(self) -> None:
        if self._due.due():
            others = self._node.count_publishers(self._topic) > 1
            self._claim.update(time.monotonic(), others=others, patient=self._patient)
            self._publisher.publish(String(data=self._claim.bid.model_dump_json()))

    def _hear(self, message: String) -> None:
        with contextlib.suppress(ValidationError):
            self._claim.hear(Bid.model_validate_json(message.data), time.monotonic())
