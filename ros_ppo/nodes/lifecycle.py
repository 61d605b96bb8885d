"""The lifecycle node through which Nav2's lifecycle manager starts and stops path following."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from bond.msg import Status
from lifecycle_msgs.srv import ChangeState
from nav2_msgs.srv import ClearEntireCostmap
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from ros_ppo.deployment import CONTROLLER_SERVER
from ros_ppo.nodes.runtime import Every

# Nav2's own behaviour trees do not load without this service of the controller server.
_CLEAR = "local_costmap/clear_entirely_local_costmap"
_HEARTBEAT_SECONDS, _BOND_TIMEOUT = 0.1, 4.0  # As in Nav2's servers.


class ControllerLifecycle(LifecycleNode):
    """Has the controller server's name, and runs in the goal node's process. Call `tick` often.

    Like Nav2's servers, it does not act on the manager's heartbeats, so it does not read them.
    """

    def __init__(
        self, namespace: str, on_stop: Callable[[], object], on_clear: Callable[[], None]
    ) -> None:
        super().__init__(
            CONTROLLER_SERVER,
            namespace=namespace,
            use_global_arguments=False,  # A new name for the goal node must not rename this one.
            start_parameter_services=False,
        )
        self.active = False
        self._on_stop, self._on_clear = on_stop, on_clear
        self._bond, self._beat = (
            self.create_publisher(Status, "bond", 10),
            Every(_HEARTBEAT_SECONDS),
        )
        self._status = Status(
            id=CONTROLLER_SERVER,
            heartbeat_timeout=_BOND_TIMEOUT,
            heartbeat_period=_HEARTBEAT_SECONDS,
        )
        self.create_service(ClearEntireCostmap, _CLEAR, self._clear)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state, service.callback)

    def tick(self) -> None:
        if self.active and self._beat.due():
            self._publish_bond()

    def stop(self) -> None:
        """End the trip and break the bond, so that the manager need not wait for its timeout."""
        if self.active:
            self.active = False
            self._on_stop()
            self._publish_bond()

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self.active, self._status.instance_id = True, str(uuid.uuid4())
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self.stop()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        return self.on_deactivate(state)

    def _publish_bond(self) -> None:
        self._status.header.stamp = self.get_clock().now().to_msg()
        self._status.active = self.active
        self._bond.publish(self._status)

    def _clear(self, _: Any, response: Any) -> Any:
        self._on_clear()
        return response

    def _change_state(self, change: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
        """Refuse a transition that the state does not have. rclpy would end the process."""
        try:
            return change(request, response)
        except RuntimeError:
            self.get_logger().warning(f"transition {request.transition.id} is not possible now")
            response.success = False
            return response
