"""QoS for topics whose last messages reach whoever subscribes later."""

from rclpy.qos import DurabilityPolicy, QoSProfile


def latched_qos(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
