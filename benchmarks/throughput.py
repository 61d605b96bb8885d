"""Lock-step steps a second, the collector's cost at 10 Hz, and the learner's with a fleet."""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import Bool, Float32, UInt8MultiArray
from std_srvs.srv import Trigger

from benchmarks.rig import Graph, metrics
from ros_ppo.resources import shipped
from ros_ppo.settings.files import read_parameters

_SENSORS = {"camera/image_raw": Image, "goal_distance": Float32, "collision": Bool}
_DEMO = {**read_parameters(shipped("config/demo.yaml")), "total_steps": 10**7}


@contextmanager
def new_graph():
    with tempfile.TemporaryDirectory() as folder, closing(Graph(folder)) as graph:
        yield graph, Path(folder, "run")


def bare_steps_per_second(seconds):
    """Answer each set of readings with a constant command: no decoding, policy or learner."""
    with new_graph() as (graph, _):
        graph.start("arena", _DEMO)
        node = rclpy.create_node("bare", context=graph.context)
        executor = SingleThreadedExecutor(context=graph.context)
        executor.add_node(node)
        commands, command = node.create_publisher(Twist, "cmd_vel", 10), Twist()
        command.angular.z = 1.0
        heard = Counter()

        def hear(topic):
            heard[topic] += 1
            if all(heard[each] >= heard[topic] for each in _SENSORS):
                commands.publish(command)

        for topic, kind in _SENSORS.items():
            node.create_subscription(kind, topic, lambda _, topic=topic: hear(topic), 10)
        graph.wait_until(commands.get_subscription_count)
        graph.call(Trigger, "reset")
        began = time.monotonic()
        while time.monotonic() - began < seconds:
            executor.spin_once(timeout_sec=0.1)
        executor.shutdown()
        node.destroy_node()
        return heard["collision"] / seconds


def watch(graph, run_dir, process, seconds):
    """Return the steps trained on a second, the process's CPU share, and the rows of metrics."""
    process = psutil.Process(process.pid)
    skipped = len(graph.wait_until(lambda: metrics(run_dir)))
    process.cpu_percent()
    time.sleep(seconds)
    cores, rows = process.cpu_percent() / 100, metrics(run_dir)[skipped - 1 :]
    rate = (rows[-1]["step"] - rows[0]["step"]) / (rows[-1]["wall_time"] - rows[0]["wall_time"])
    return rate, cores, rows


def learning_steps_per_second(seconds):
    with new_graph() as (graph, run_dir):
        learner = graph.start("learner", {**_DEMO, "run_dir": run_dir})
        graph.start("arena", _DEMO)
        graph.start("collector", _DEMO)
        return watch(graph, run_dir, learner, seconds)[0]


def lockstep(seconds, rounds=5):
    """The two take turns, so that a drift in the machine's speed falls on both."""
    bare, learning = [bare_steps_per_second(seconds / 2)], []
    for _ in range(rounds):
        learning.append(learning_steps_per_second(seconds))
        bare.append(bare_steps_per_second(seconds / 2))
    shares = [rate / statistics.fmean(bare[n : n + 2]) for n, rate in enumerate(learning)]
    print(
        f"Lock-step: {statistics.median(learning):.0f} steps/s learning, "
        f"{statistics.median(bare):.0f} bare: {statistics.median(shares):.0%} "
        f"({min(shares):.0%} to {max(shares):.0%})"
    )


def collector_cost(seconds):
    """In real time, over the span of one update, so that weights and segments both travel."""
    with new_graph() as (graph, run_dir):
        sizes = {"rollouts": [], "weights": [], "status": []}
        for name, seen in sizes.items():
            qos = QoSProfile(depth=256)
            if name == "weights":  # The first are published before this node is discovered.
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            graph.node.create_subscription(
                UInt8MultiArray, f"/ppo/{name}", lambda m, seen=seen: seen.append(len(m.data)), qos
            )
        graph.start("learner", {"run_dir": run_dir})
        graph.start("arena")
        collector = psutil.Process(graph.start("collector", {"guard.enabled": False}).pid)
        graph.wait_until(lambda: sizes["weights"])
        time.sleep(1)
        for seen in sizes.values():
            seen.clear()
        began = time.monotonic()
        collector.cpu_percent()
        graph.wait_until(lambda: sizes["weights"], timeout=300)
        time.sleep(1)
        elapsed = time.monotonic() - began
        up = sum(sizes["rollouts"]) / elapsed
        down = (sum(sizes["weights"]) + sum(sizes["status"])) / elapsed
        print(
            f"Collector at 10 Hz: {collector.cpu_percent():.1f}% of a core, "
            f"{collector.memory_info().rss / 1e6:.0f} MB, {up / 1e3:.1f} kB/s up, "
            f"{down / 1e3:.1f} kB/s down; weights are {sum(sizes['weights']) / 1e3:.0f} kB"
        )


def fleet(seconds):
    for robots in (1, 4, 16):
        with new_graph() as (graph, run_dir):
            learner = graph.start("learner", {**_DEMO, "run_dir": run_dir})
            for name in ("arena", "collector"):
                before = len(graph.node.get_node_names())
                for robot in range(robots):
                    graph.start(name, _DEMO, "-r", f"__ns:=/robot_{robot}")
                # Past the 32nd, nodes on one host find only earlier ones: collectors must be last.
                graph.wait_until(
                    lambda least=before + robots: (
                        len(names := graph.node.get_node_names()) >= least and "learner" in names
                    )
                )
            graph.wait_until(
                lambda robots=robots, run_dir=run_dir: any(
                    row["collectors"] == robots for row in metrics(run_dir)[-1:]
                ),
                timeout=300,
            )
            rate, cores, rows = watch(graph, run_dir, learner, seconds)
            steps = statistics.median(
                b["step"] - a["step"] for a, b in zip(rows, rows[1:], strict=False)
            )
            print(
                f"{robots} collectors: {rate:.0f} steps/s, {steps:.0f} steps an update, learner "
                f"{cores / rate * 1e3:.2f} ms of CPU a step and "
                f"{psutil.Process(learner.pid).memory_info().rss / 1e6:.0f} MB"
            )


def main(argv=None):
    jobs = (lockstep, collector_cost, fleet)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[job.__name__ for job in jobs])
    parser.add_argument("--seconds", type=float, default=10, help="for each measurement")
    args = parser.parse_args(argv)
    for job in jobs:
        if not args.only or job.__name__ in args.only:
            job(args.seconds)


if __name__ == "__main__":
    main()
