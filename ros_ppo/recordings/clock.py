"""The robot's time in a recording. In a simulator, it differs from the recorder's time."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from ros_ppo.recordings.bag_reader import Bag
from ros_ppo.sensors.fields import stamp_of
from ros_ppo.sensors.stamps import OTHER_CLOCK_SECONDS

_CLOCK = "/clock"
_SAME_SPEED = 0.01
_SLOWEST = 0.005  # A real-time factor. No simulator is slower, so slower stamps are stuck.


class RobotClock:
    """Uses `/clock`, or else a sensor whose stamps do not follow the recorder's clock."""

    def __init__(self, bag: Bag, sensors: Sequence[str]) -> None:
        ticks: dict[str, list[tuple[float, float]]] = {topic: [] for topic in (_CLOCK, *sensors)}
        for topic, message, recorded in bag.messages(ticks):
            if topic == _CLOCK and hasattr(message, "clock"):
                ticks[topic].append((recorded, message.clock.sec + message.clock.nanosec * 1e-9))
            elif stamp := stamp_of(message):
                ticks[topic].append((recorded, stamp))
        usable = (topic for topic, each in ticks.items() if _is_clock(each, topic == _CLOCK))
        self.topic = next(usable, "")
        self._ticks = ticks.get(self.topic, [])
        self.speed = _speed(self._ticks) if self._ticks else 1.0

    def time(self, recorded: float) -> float:
        """Convert the recorder's time to the robot's time."""
        if not self._ticks:
            return recorded
        index = bisect.bisect_right(self._ticks, recorded, key=lambda tick: tick[0])
        at, time = self._ticks[max(index - 1, 0)]
        if index in (0, len(self._ticks)):
            return time + (recorded - at) * self.speed
        next_at, next_time = self._ticks[index]
        # A simulator that is reset stands still until its clock jumps back.
        return time + max(next_time - time, 0) * (recorded - at) / (next_at - at)


def _is_clock(ticks: Sequence[tuple[float, float]], declared: bool) -> bool:
    if len(ticks) < 2 or not (speed := _speed(ticks)):
        return False
    apart = abs(ticks[0][0] - ticks[0][1]) > OTHER_CLOCK_SECONDS
    return declared or (apart and abs(speed - 1) > _SAME_SPEED and speed > _SLOWEST)


def _speed(ticks: Sequence[tuple[float, float]]) -> float:
    passed = sum(max(b[1] - a[1], 0) for a, b in zip(ticks, ticks[1:], strict=False))
    return passed / (ticks[-1][0] - ticks[0][0]) if ticks[-1][0] > ticks[0][0] else 0.0
