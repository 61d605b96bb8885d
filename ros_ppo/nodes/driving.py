"""What the collector and the policy node share: driving a robot through episodes."""

from __future__ import annotations

import time
from typing import Any

from ros_ppo.control.episodes import Agent, EpisodeLoop
from ros_ppo.control.lockstep import LockstepLoop
from ros_ppo.control.realtime import RealtimeLoop
from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.robot import RosRobot
from ros_ppo.nodes.runtime import BaseNode, ClockWatch, Every
from ros_ppo.nodes.view import PolicyView
from ros_ppo.settings import Settings


class DrivingNode(BaseNode):
    loop: EpisodeLoop
    loops: tuple[type[EpisodeLoop], type[EpisodeLoop]] = (LockstepLoop, RealtimeLoop)

    def drive(self, settings: Settings, agent: Agent) -> None:
        # Simulated time may stand still in lock-step, and its timeouts must not.
        self.clock = time.monotonic if settings.lockstep else self.now
        self._robot = RosRobot(self, settings, self.clock)
        kind = self.loops[0 if settings.lockstep else 1]
        self.loop = kind(settings, self._robot.team, self._robot, agent)
        self._view, self._clock_watch = PolicyView(self), ClockWatch()
        self._second, self._shown = Every(1.0), 0
        self._warned_topics: set[str] = set()
        if not settings.lockstep:
            self.offer("go_ahead", self._go_ahead)

    def tick(self) -> float:
        self._robot.update()
        now, loop = self.clock(), self.loop
        if isinstance(loop, RealtimeLoop) and self._clock_watch.frozen(now):
            loop.clock_fault("the clock stands still")
            wait = 1.0
            waiting_for = "the clock to advance (is /clock published, and the world running?)"
        else:
            wait = loop.tick(now)
            waiting_for = loop.waiting_for or ""
        if self._view.watched and loop.commands_sent != self._shown:
            self._show()
        if self._second.due():
            self._view.look()
            self._warn_of_timing()
            self.report(waiting_for or None, self.figures())
        return wait

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {
            f"interruptions/{k}": n for k, n in self.loop.interruptions.items()
        }
        if isinstance(self.loop, RealtimeLoop):
            figures |= self.loop.timing()
            for feed in self.loop.feeds:
                figures[f"latency/{feed.source.topic}"] = round(feed.latency, 4)
                figures[f"clock_offset/{feed.source.topic}"] = round(feed.clock_offset, 4)
        return figures

    def close(self) -> None:
        if not self.settings.lockstep:
            self._robot.stop_for_good()

    def _show(self) -> None:
        loop, self._shown = self.loop, self.loop.commands_sent
        if loop.spec and (camera := loop.spec.first_camera):
            image, spec = loop.observation[camera][0], loop.spec.observations[camera]
            self._view.show(image, spec, loop.commands[0])

    def _warn_of_timing(self) -> None:
        for feed in self.loop.feeds:
            topic = feed.source.topic
            if feed.clock_offset:
                text = (
                    f"the stamps on {topic} are {feed.clock_offset:+.2f} s off this node's clock, "
                    "and are shifted to match: run chrony on both hosts, or check use_sim_time"
                )
            elif feed.latency > self.settings.period:
                text = (
                    f"{topic} arrives {feed.latency:.2f} s after capture, more than one period: "
                    "steps are stretched to wait for it"
                )
            else:
                continue
            if topic not in self._warned_topics:
                self._warned_topics.add(topic)
                self.get_logger().warning(text)

    def _go_ahead(self) -> str:
        if not (isinstance(self.loop, RealtimeLoop) and self.loop.go_ahead()):
            raise RosPpoError("the robot is not waiting for the operator")
        return "starting an episode"
