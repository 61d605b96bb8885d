"""Moves and replaces models in a running Gazebo world, for each line of JSON that it is sent.

It is a process of its own, because only Gazebo's interpreter has the bindings.
"""

import json
import sys

from ros_ppo.sensors.frames import set_yaw
from ros_ppo.sim.gazebo.transport import Transport

_SECONDS = 60


class Stage:
    def __init__(self):
        self._transport = transport = Transport(lambda: None)
        services = transport.node.service_list
        self._await(lambda: any(each.endswith("/scene/info") for each in services()))
        (scene,) = (each for each in services() if each.endswith("/scene/info"))
        self._prefix = scene.removesuffix("/scene/info")
        self._await(self._models)
        self._heights = {name: model.pose.position.z for name, model in self._models().items()}

    def move(self, name, x, y, yaw):
        request = self._transport.kind("pose", "Pose")(name=name)
        request.position.x, request.position.y, request.position.z = x, y, self._heights[name]
        set_yaw(request.orientation, yaw)
        self._command("set_pose", request)

    def add(self, name, sdf):
        self._command("create", self._transport.kind("entity_factory", "EntityFactory")(sdf=sdf))
        self._await(lambda: name in self._models())

    def remove(self, name):
        kind = self._transport.kind("entity", "Entity")
        self._command("remove", kind(name=name, type=kind.MODEL))
        self._await(lambda: (models := self._models()) and name not in models)

    def _command(self, service, request):
        if not self._request(service, request, "boolean", "Boolean"):
            raise TimeoutError(f"Gazebo did not answer {service}")

    def _models(self):
        scene = self._request(
            "scene/info", self._transport.kind("empty", "Empty")(), "scene", "Scene"
        )
        return {model.name: model for model in scene.model} if scene else {}

    def _request(self, service, request, *reply):
        name, kind = f"{self._prefix}/{service}", self._transport.kind(*reply)
        return self._transport.request(name, request, kind, _SECONDS)

    def _await(self, condition):
        if not self._transport.wait(condition, _SECONDS):
            raise TimeoutError("the Gazebo world did not change as it was asked to")


def main():
    stage = Stage()
    for line in sys.stdin:
        job, *arguments = json.loads(line)
        getattr(stage, job)(*arguments)
        print("done", flush=True)


if __name__ == "__main__":
    main()
