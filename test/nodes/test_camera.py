"""A camera robot over real topics: `deploy` and teaching, with the arena in the robot's place."""

import json
import math

import numpy as np
import pytest

pytest.importorskip("rclpy")

from cameras import depth_frame, info, mount  # noqa: E402
from diagnostic_msgs.msg import DiagnosticArray  # noqa: E402
from geometry_msgs.msg import Twist  # noqa: E402
from nav_msgs.msg import Odometry  # noqa: E402
from sensor_msgs.msg import CameraInfo, Image, LaserScan  # noqa: E402

from benchmarks.rig import metrics  # noqa: E402
from ros_ppo.learning.pretrain import pretrain  # noqa: E402
from ros_ppo.nodes import applied  # noqa: E402
from ros_ppo.nodes.topics import latched_qos  # noqa: E402
from ros_ppo.resources import shipped  # noqa: E402
from ros_ppo.runs.checkpoints import Checkpoints  # noqa: E402
from ros_ppo.settings.files import read_parameters  # noqa: E402
from ros_ppo.settings.layers import Layers  # noqa: E402

PATIENT = {"control.sensor_timeout": 5.0, "control.max_latency": 5.0, "guard.command_timeout": 2.0}
BOXES = [((3.0, -5, 0), (3.1, 5, 2.5)), ((1.2, -4, 0), (1.4, 4, 0.08))]


class DepthRobot:
    """Drives straight at a low step, at half of the commanded speed."""

    def __init__(self, node):
        self._node, self.x, self.speed, self.frozen, self._frame = node, 0.0, 0.0, False, None
        self._images = node.create_publisher(Image, "camera/depth/image_raw", 5)
        infos = node.create_publisher(CameraInfo, "camera/depth/camera_info", latched_qos())
        infos.publish(CameraInfo(width=80, height=60, k=np.array(info(80, 60).k, float)))
        self._poses = node.create_publisher(Odometry, "odom", 5)
        node.create_subscription(Twist, "cmd_vel", lambda m: setattr(self, "speed", m.linear.x), 1)
        self.timer = node.create_timer(0.1, self._tick)

    def _tick(self):
        self.x += 0.05 * self.speed
        odometry, lens = Odometry(), info(80, 60)
        odometry.header.stamp, odometry.header.frame_id = (
            self._node.get_clock().now().to_msg(),
            "odom",
        )
        odometry.pose.pose.position.x, odometry.pose.pose.orientation.w = self.x, 1.0
        if not self.frozen:
            self._frame = depth_frame(BOXES, lens, mount(), (self.x, 0, 0))[0]
        frame = Image(height=60, width=80, encoding="32FC1", step=320, data=self._frame.tobytes())
        frame.header.stamp, frame.header.frame_id = odometry.header.stamp, "base_link"
        self._poses.publish(odometry)
        self._images.publish(frame)


def test_the_guard_stops_for_a_frozen_camera_and_before_a_low_step(graph):
    parameters = read_parameters(shipped("config/depth.yaml")) | PATIENT
    node, robot, decisions, reports, scans = graph.node, DepthRobot(graph.node), [], [], []
    node.create_subscription(
        applied.TYPE, applied.TOPIC, lambda m: decisions.append(applied.from_message(m)), 10
    )
    node.create_subscription(
        DiagnosticArray, "/diagnostics", lambda m: reports.append(m.status[0].message), 10
    )
    node.create_subscription(LaserScan, "ranges", scans.append, 5)
    commands, onwards = node.create_publisher(Twist, "cmd_vel_raw", 1), Twist()
    onwards.linear.x = 0.3
    node.create_timer(0.1, lambda: commands.publish(onwards))
    for name in ("ranges", "guard"):
        graph.start(name, parameters)
    graph.wait_until(lambda: robot.x > 0.1, 180)
    robot.frozen = True
    graph.wait_until(lambda: decisions[-1].reason == "scan_blind" and not robot.speed)
    assert "camera/depth/image_raw" in decisions[-1].cause and robot.x < 0.9
    graph.wait_until(
        lambda: any("depth/image_raw (the picture is frozen" in each for each in reports)
    )
    robot.frozen = False
    graph.wait_until(lambda: decisions[-1].reason == "obstacle")
    assert 0.02 < 1.2 - 0.18 - robot.x < 0.15
    assert scans[-1].ranges[90] == pytest.approx(1.2 - robot.x, abs=0.03)


def test_a_wrong_message_type_for_a_taught_camera_is_reported(graph):
    node, reports = graph.node, []
    DepthRobot(node)
    node.create_subscription(
        DiagnosticArray, "/diagnostics", lambda m: reports.append(m.status[0].message), 10
    )
    images = node.create_publisher(Image, "camera/image_raw", 5)
    node.create_publisher(Twist, "camera/camera_info", latched_qos()).publish(Twist())
    frame = Image(height=60, width=80, encoding="mono8", step=80, data=bytes(4800))
    node.create_timer(0.1, lambda: images.publish(frame))
    files = [shipped("config/camera.yaml"), shipped("config/teach.yaml")]
    ranges = graph.start("ranges", read_parameters(files[0]) | read_parameters(files[1]) | PATIENT)
    cause = "camera/camera_info is a Twist, not a CameraInfo"
    graph.wait_until(lambda: ranges.poll() is not None or any(cause in r for r in reports), 180)
    assert ranges.poll() is None, ranges.output


def test_a_depth_camera_teaches_the_colour_camera_over_dds(graph, tmp_path):
    files = [shipped("config/camera.yaml"), shipped("config/teach.yaml")]
    short = {"total_steps": 64, "rollout.steps": 64, "arena.buildings": 1}
    pretrain(
        Layers.of(files[:1], {**short, "pretrain.frames": 64, "run_dir": str(tmp_path / "sim")}), 0
    )
    parameters = {**short, **PATIENT, "rollout.steps": 32, "rollout.segment_steps": 16}
    parameters |= {
        "use_sim_time": True,
        "arena.speed": 2.0,
        "goal.enabled": False,
        "episode.reset": "service",
    }
    options = [word for path in files for word in ("--params-file", path)]
    options += [word for k, v in parameters.items() for word in ("-p", f"{k}:={json.dumps(v)}")]
    graph.run("arena", "--ros-args", *options)
    job = graph.run(
        "train", *options, "-p", f"init_from:={tmp_path / 'sim'}", "--run-dir", tmp_path / "taught"
    )
    graph.wait_until(lambda: job.poll() is not None, 300)
    assert job.returncode == 0, job.output
    assert all(math.isfinite(row["range_error"]) for row in metrics(tmp_path / "taught"))
    before, after = (Checkpoints(tmp_path / name).load() for name in ("sim", "taught"))
    assert after.vision != before.vision and after.actor().spec == before.actor().spec
