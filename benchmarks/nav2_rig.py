"""Real Nav2, started by `nav2.launch.py`, with the arena as the robot. The tests use this too."""

import json
import math
import signal
from pathlib import Path

import psutil
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionClient
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage

from benchmarks.rig import Process
from ros_ppo.nodes.localiser import TRUE_FRAME
from ros_ppo.robot.body import body_of
from ros_ppo.sensors.frames import set_yaw

NAV2_PARAMS = Path(__file__).with_name("nav2_params.yaml")
_ARENA_TF = "arena_tf"
_POSE_VARIANCE = 0.01


class Robot:
    """The arena node. Only its odometry goes on to `/tf`, so that AMCL must localise it."""

    def __init__(self, graph, params_file, parameters):
        self.position, self.time, self.touched, self.driven = None, 0.0, False, 0.0
        self._tf = graph.node.create_publisher(TFMessage, "/tf", 100)
        self._guess = graph.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        graph.node.create_subscription(TFMessage, _ARENA_TF, self._on_tf, 100)
        graph.node.create_subscription(Bool, "collision", self._on_collision, 100)
        own = {"arena.odometry_drift": 0.03, **parameters, "goal.tf_topic": _ARENA_TF}
        mounting = "-r", f"{_ARENA_TF}_static:=/tf_static"
        graph.run("arena", "--ros-args", "--params-file", params_file, *options(own), *mounting)
        graph.wait_until(lambda: self.position, timeout=600)

    def tell_amcl(self):
        """Give the true pose, as a user does with RViz's "2D Pose Estimate"."""
        message = PoseWithCovarianceStamped(header=self._true.header)
        message.pose.pose.position.x, message.pose.pose.position.y = self.position
        message.pose.pose.orientation = self._true.transform.rotation
        message.pose.covariance[[0, 7, 35]] = _POSE_VARIANCE
        self._guess.publish(message)

    def _on_tf(self, message):
        links = {each.child_frame_id: each for each in message.transforms}
        self._tf.publish(TFMessage(transforms=[links["base_link"]]))
        self._true = links[TRUE_FRAME]
        place, stamp = self._true.transform.translation, self._true.header.stamp
        before, self.position = self.position, (place.x, place.y)
        self.driven += math.dist(before or self.position, self.position)
        self.time = stamp.sec + stamp.nanosec * 1e-9

    def _on_collision(self, message):
        self.touched |= message.data


class Nav2:
    """Use it in a `with`, and call `wait_until_active` before the first goal."""

    def __init__(self, graph, robot, **arguments):
        self._graph, self._robot = graph, robot
        self._navigator = ActionClient(graph.node, NavigateToPose, "navigate_to_pose")
        arguments = {"nav2_params_file": NAV2_PARAMS, **arguments}
        command = ["ros2", "launch", "ros_ppo", "nav2.launch.py", *_assignments(arguments)]
        self.launch = Process(command, graph.folder / "nav2.log", graph.environment)
        graph.processes.append(self.launch)

    def wait_until_active(self):
        graph, localised = self._graph, []
        graph.node.create_subscription(PoseWithCovarianceStamped, "amcl_pose", localised.append, 1)
        self._wait_for(lambda: localised or self._robot.tell_amcl())
        self._wait_for(lambda: self.launch.output.count("nodes are active") == 2)
        self._wait_for(lambda: graph.node.count_publishers("cmd_vel_raw"))

    def send(self, x, y, yaw=0.0, tree=""):
        """Send a goal, and return the future of its result."""
        goal = NavigateToPose.Goal(pose=pose_in("map", x, y, yaw), behavior_tree=str(tree))
        handle = send_goal(self._graph, self._navigator, goal)
        return in_executor(self._graph, handle.get_result_async)

    def process(self, executable):
        children = psutil.Process(self.launch.pid).children()
        return next(c for c in children if any(w.endswith(f"/{executable}") for w in c.cmdline()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.launch.send_signal(signal.SIGINT)
        self.launch.wait(90)

    def _wait_for(self, predicate):
        def failed():
            return self.launch.poll() is not None or "Aborting bringup" in self.launch.output

        self._graph.wait_until(lambda: failed() or predicate(), timeout=600, interval=0.5)
        if failed():
            raise RuntimeError(f"Nav2 did not start:\n{self.launch.output[-4000:]}")


def body_in_nav2(settings):
    """Return the sections that tell Nav2's localiser and planner of ros_ppo's body and drive."""
    robot, body = settings.robot, body_of(settings.robot)
    outline = {"robot_radius": body.radius, "footprint": str(body.corners.tolist())}
    # With its default model, AMCL loses a robot that drives sideways.
    model = "Omni" if len(settings.action.low) == 3 else "Differential"
    planner = {"motion_model_for_search": "REEDS_SHEPP" if settings.action.low[0] < 0 else "DUBIN"}
    if robot.min_turning_radius:
        planner["plugin"] = "nav2_smac_planner::SmacPlannerHybrid"
        planner["minimum_turning_radius"] = float(robot.min_turning_radius)
    return sections_of(
        {
            "/amcl": {"robot_model_type": f"nav2_amcl::{model}MotionModel"},
            "/local_costmap/local_costmap": outline,
            "/global_costmap/global_costmap": outline,
            "/planner_server": {"GridBased": planner},
        }
    )


def sections_of(parameters):
    """Each section is a copy, since rcl does not read YAML's aliases."""
    return {node: {"ros__parameters": dict(values)} for node, values in parameters.items()}


def pose_in(frame, x, y, yaw=0.0):
    message = PoseStamped()
    message.header.frame_id = frame
    message.pose.position.x, message.pose.position.y = float(x), float(y)
    set_yaw(message.pose.orientation, yaw)
    return message


def in_executor(graph, request):
    """From another thread, a fast reply can overtake the request and be dropped."""
    task = graph.node.executor.create_task(request)
    graph.wait_until(task.done)
    return task.result()


def reply_to(graph, request):
    """Make a request that returns a future, and return the future's result."""
    reply = in_executor(graph, request)
    graph.wait_until(reply.done)
    return reply.result()


def send_goal(graph, client, goal):
    """Return the goal's handle."""
    graph.wait_until(client.server_is_ready)
    return reply_to(graph, lambda: client.send_goal_async(goal))


def options(values):
    """Text is quoted, or rcl would read a footprint as a list."""
    texts = {name: json.dumps(value, default=str) for name, value in values.items()}
    return [word for each in _assignments(texts) for word in ("-p", each)]


def _assignments(values):
    text = {k: v if isinstance(v, str | Path) else json.dumps(v) for k, v in values.items()}
    return [f"{name}:={value}" for name, value in text.items()]
