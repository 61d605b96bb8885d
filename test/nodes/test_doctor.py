import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import TwistStamped  # noqa: E402
from sensor_msgs.msg import Image  # noqa: E402
from std_msgs.msg import Float64  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402

from ros_ppo.nodes.topics import best_effort_qos  # noqa: E402

# So slow that a busy machine still keeps up.
PATIENT = ["control.rate_hz:=1", "control.sensor_timeout:=9", "guard.command_timeout:=2"]


@pytest.fixture
def robot(graph):
    """A robot under /robot. Returns the commands and resets that it is sent."""
    node, disturbances = graph.node, []
    camera = node.create_publisher(Image, "/robot/camera/image_raw", best_effort_qos())
    distance = node.create_publisher(Float64, "/robot/goal_distance", 5)
    node.create_subscription(TwistStamped, "/robot/cmd_vel", disturbances.append, 5)
    node.create_service(
        Trigger, "/robot/reset", lambda ask, reply: disturbances.append(ask) or reply
    )

    def publish():
        image = Image(width=8, height=6, step=8, encoding="mono8", data=bytes(48))
        image.header.stamp = node.get_clock().now().to_msg()
        camera.publish(image)
        distance.publish(Float64(data=1.0))

    node.create_timer(0.05, publish)
    return disturbances


def doctor(graph, *assignments):
    options = [part for each in (*PATIENT, *assignments) for part in ("-p", each)]
    process = graph.run("doctor", "--namespace", "robot", "--seconds", 4, *options)
    return process.wait(120), process.output


def test_a_healthy_robot_passes_and_is_not_moved(graph, robot):
    status, output = doctor(graph, "collision.enabled:=false")
    assert status == 0, output
    for line in (
        "ok      /robot/camera/image_raw: sensor_msgs/msg/Image, best effort, 8x6 mono8",
        "ok      /robot/goal_distance: std_msgs/msg/Float64, reliable",
        "ok      /robot/cmd_vel: the base takes twist_stamped",
        "ok      /robot/reset: std_srvs/srv/Trigger",
        "ok      inference: reading and acting take",
    ):
        assert line in output
    assert robot == []


def test_wrong_settings_fail_with_remedies(graph, robot):
    wrong = ["observations.image.topic:=camera/image", "action.type:=twist"]
    status, output = doctor(graph, *wrong, "guard.heartbeat_timeout:=1")
    assert status == 1, output
    for words in (
        "change observations.image.topic (to /robot/camera/image_raw?)",
        "set collision.enabled to false",
        "set action.type to twist_stamped",
        "warning /robot/heartbeat",
        "Errors: 3.",
    ):
        assert words in output
    assert robot == []
