"""What the collector and the policy node share: driving a robot through episodes."""

from __future__ import annotations

import time
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.nodes.robot import RosRobot
from ros_ppo.nodes.runtime import BaseNode, ClockWatch, Every
from ros_ppo.nodes.view import PolicyView
from ros_ppo.settings import Settings
from ros_ppo.task.episodes import Agent, Driver
from ros_ppo.task.lockstep import LockstepDriver
from ros_ppo.task.realtime import RealtimeDriver


class DrivingNode(BaseNode):
    driver: Driver

    def drive(self, settings: Settings, agent: Agent) -> None:
        # Simulated time may stand still in lock-step, and its timeouts must not.
        self.clock = time.monotonic if settings.lockstep else self.now
        self._robot = RosRobot(self, settings, self.clock)
        kind = LockstepDriver if settings.lockstep else RealtimeDriver
        self.driver = kind(settings, self._robot.team, self._robot, agent)
        self._view, self._clock_watch = PolicyView(self), ClockWatch()
        self._second, self._shown = Every(1.0), 0
        self._warned_topics: set[str] = set()
        if not settings.lockstep:
            self.offer("go_ahead", self._go_ahead)

    def tick(self) -> float:
        self._robot.look()
        now, driver = self.clock(), self.driver
        wait, waiting_for = (
            1.0,
            "the clock to advance (is /clock published, and the world running?)",
        )
        if isinstance(driver, RealtimeDriver) and self._clock_watch.frozen(now):
            driver.clock_fault("the clock stands still")
        else:
            wait = driver.tick(now)
            waiting_for = driver.waiting_for or ""
        if self._view.watched and driver.commands_sent != self._shown:
            self._show()
        if self._second.due():
            self._view.look()
            self._warn_of_timing()
            self.report(waiting_for or None, self.figures())
        return wait

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {
            f"interruptions/{k}": n for k, n in self.driver.interruptions.items()
        }
        if isinstance(self.driver, RealtimeDriver):
            figures |= self.driver.timing()
            for feed in self.driver.feeds:
                figures[f"latency/{feed.source.topic}"] = round(feed.latency, 4)
                figures[f"clock_offset/{feed.source.topic}"] = round(feed.clock_offset, 4)
        return figures

    def close(self) -> None:
        if not self.settings.lockstep:
            self._robot.stop_for_good()

    def _show(self) -> None:
        driver, self._shown = self.driver, self.driver.commands_sent
        if driver.spec and (camera := driver.spec.first_camera):
            image, spec = driver.observation[camera][0], driver.spec.observations[camera]
            self._view.show(image, spec, driver.commands[0])

    def _warn_of_timing(self) -> None:
        for feed in self.driver.feeds:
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
        if not (isinstance(self.driver, RealtimeDriver) and self.driver.go_ahead()):
            raise RosPpoError("the robot is not waiting for the operator")
        return "starting an episode"
