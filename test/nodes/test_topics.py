import pytest

pytest.importorskip("rclpy")
from std_msgs.msg import Bool

from ros_ppo.nodes.topics import Subscriber, best_effort_qos
from ros_ppo.settings.sensors import Source


def test_a_topic_is_connected_only_with_a_publisher_that_can_be_heard(graph):
    subscribers = [
        Subscriber(graph.node, Source(topic="bumper", qos=qos), "std_msgs/msg/Bool", print)
        for qos in ("auto", "best_effort", "reliable")
    ]

    def connected():
        return [each.connect() for each in subscribers]

    assert connected() == [False, False, False]
    publisher = graph.node.create_publisher(Bool, "bumper", best_effort_qos())
    graph.wait_until(lambda: connected() == [True, True, False], 20)
    graph.node.destroy_publisher(publisher)
    graph.wait_until(lambda: not any(connected()), 20)
