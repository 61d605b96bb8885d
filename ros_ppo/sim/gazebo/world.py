"""A Gazebo world's time and models."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.sensors.frames import set_yaw
from ros_ppo.settings.gazebo import GazeboSettings
from ros_ppo.sim.gazebo.chassis import TURN_SCALE
from ros_ppo.sim.gazebo.transport import Transport
from ros_ppo.sim.readings import NANOSECONDS

START_TIMEOUTS = 3  # Starting may take this many times `gazebo.timeout`.
_SETTLING_REPORTS = 4  # Statistics come at 10 Hz, but not while rendering blocks the server.
_MAX_REPLY_SECONDS = 4  # The longest wait for one reply.
_GRAVITY = (0.0, 0.0, -9.8)  # SDF's default.
_SYSTEMS = {"set_pose_vector": "UserCommands", "scene/info": "SceneBroadcaster"}


class World:
    """Finds the running world and pauses it. Times are simulated nanoseconds."""

    def __init__(self, transport: Transport, settings: GazeboSettings) -> None:
        self._transport, self._timeout = transport, START_TIMEOUTS * settings.timeout
        self._control = transport.kind("world_control", "WorldControl")
        self._poses = transport.kind("pose_v", "Pose_V")
        self.prefix = self._find()
        self._heights = self._find_heights(settings)
        text = self._describe()
        self._gravity = _gravity(text)
        scale = re.search(rf"<{TURN_SCALE}>([^<]+)<", text)
        self.turn_scale = float(scale[1]) if scale else 1.0
        """The robot's drive must be sent turn rates divided by this."""
        self._request("control", self._control(pause=True), transport.kind("boolean", "Boolean"))
        statistics = transport.kind("world_stats", "WorldStatistics")
        self.statistics = transport.listen(
            f"{self.prefix}/stats", statistics, lambda message: message.sim_time, kept=1
        )
        reports = self.statistics.messages
        self._await(lambda: reports and reports[-1][1].paused, "pause")
        self.settle()
        # A paused world reports a step size of zero, so take a step to measure it.
        self.time = self.statistics.time
        self._send("control", self._control(pause=True, multi_step=1))
        self._await(lambda: self.statistics.time > self.time, "take a step")
        self.step_size = self.statistics.time - self.time
        self.time += self.step_size

    def settle(self) -> None:
        """Let the paused server idle, as it must before a step while a sensor is starting.

        A sensor that starts is rendered twice at one simulated time. If a step begins before the
        second render does, Gazebo's Sensors system waits for a signal that never comes.
        """
        enough = self.statistics.received + _SETTLING_REPORTS
        self._await(lambda: self.statistics.received >= enough, "finish rendering")

    def set_speed(self, speed: float) -> None:
        # The request sets all three: Jetty takes gravity that is left out as none.
        physics = self._transport.kind("physics", "Physics")(
            max_step_size=self.step_size / NANOSECONDS,
            real_time_factor=speed,
            gravity=self._gravity,
        )
        self._send("set_physics", physics)

    def run(self) -> None:
        self._send("control", self._control(pause=False))

    def advance(self, period: int) -> None:
        """Start stepping to the next multiple of the period, which is when sensors are due."""
        target = (self.time // period + 1) * period
        steps = (target - self.time) // self.step_size
        self._send("control", self._control(pause=True, multi_step=steps))
        self.time = target

    def move(self, places: Mapping[str, Sequence[float]]) -> None:
        """Stand models upright at `(x, y, yaw)`, before the next step."""
        request = self._poses()
        for name, (x, y, yaw) in places.items():
            pose = request.pose.add(name=name)
            pose.position.x, pose.position.y, pose.position.z = x, y, self._heights[name]
            set_yaw(pose.orientation, yaw)
        self._send("set_pose_vector", request)

    def _find(self) -> str:
        def controls() -> list[str]:
            services = self._transport.node.service_list()
            return [each for each in services if re.fullmatch(r"/world/[^/]+/control", each)]

        self._await(controls, "offer a world")
        if len(found := controls()) > 1:
            raise RosPpoError(f"{len(found)} Gazebo worlds are running: give each a GZ_PARTITION")
        return found[0].removesuffix("/control")

    def _find_heights(self, settings: GazeboSettings) -> dict[str, float]:
        models = {name for name in (settings.robot, settings.goal, *settings.obstacles) if name}
        transport, heights = self._transport, dict[str, float]()

        def offered() -> list[str]:
            services = transport.node.service_list()
            return [name for name in _SYSTEMS if f"{self.prefix}/{name}" in services]

        def all_there() -> bool:
            empty, scene = transport.kind("empty", "Empty"), transport.kind("scene", "Scene")
            found = self._request("scene/info", empty(), scene).model
            heights.update({model.name: model.pose.position.z for model in found})
            # In a server that the user started, the robot may be spawned later.
            return bool(heights) if settings.start_server else heights.keys() >= models

        if not transport.wait(lambda: len(offered()) == len(_SYSTEMS), self._timeout):
            missing = " and ".join(_SYSTEMS[name] for name in _SYSTEMS if name not in offered())
            raise RosPpoError(f"the Gazebo world needs the {missing} system")
        transport.wait(all_there, self._timeout)
        if absent := sorted(models - heights.keys()):
            raise RosPpoError(
                f"the Gazebo world has no model {', '.join(absent)}: "
                f"set gazebo.robot, gazebo.goal and gazebo.obstacles from {', '.join(heights)}"
            )
        return heights

    def _describe(self) -> str:
        """Return the world's SDF."""
        request = self._transport.kind("sdf_generator_config", "SdfGeneratorConfig")()
        reply_kind = self._transport.kind("stringmsg", "StringMsg")
        return self._request("generate_world_sdf", request, reply_kind).data

    def _send(self, service: str, request: Any) -> None:
        self._transport.send(f"{self.prefix}/{service}", request)

    def _request(self, service: str, request: Any, reply_kind: Any) -> Any:
        """Send a request until it is answered. It must be safe to repeat."""
        replies: list[Any] = []

        def answered() -> bool:
            # Wait longer at each attempt, since a busy server replies slowly.
            name, seconds = f"{self.prefix}/{service}", min(len(replies) + 1, _MAX_REPLY_SECONDS)
            replies.append(self._transport.request(name, request, reply_kind, seconds))
            return replies[-1] is not None

        self._await(answered, f"answer {service}")
        return replies[-1]

    def _await(self, condition: Callable[[], Any], what: str) -> None:
        if not self._transport.wait(condition, self._timeout):
            raise RosPpoError(f"the Gazebo server did not {what} within {self._timeout:g} s")


def _gravity(sdf: str) -> dict[str, float]:
    # Match three numbers: a link also has a <gravity> element, which holds one word.
    found = re.search(r"<gravity>\s*([^\s<]+)\s+([^\s<]+)\s+([^\s<]+)", sdf)
    return dict(zip("xyz", map(float, found.groups()) if found else _GRAVITY, strict=True))
