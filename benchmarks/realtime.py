"""Real-time collection over DDS: pairing, the time to a stop, and late commands."""

import argparse
import math
import os
import signal
import tempfile
import time
from collections import Counter, namedtuple
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import psutil
from geometry_msgs.msg import TwistStamped
from std_msgs.msg import Bool

from benchmarks.rig import Graph, metrics
from benchmarks.robots import PaintingRobot
from ros_ppo.nodes.channel import Inlet
from ros_ppo.settings import Settings
from ros_ppo.wire.messages import Segment

SMALL = {
    "observations.image.width": 8,
    "observations.image.height": 8,
    "rollout.steps": 16,
    "rollout.segment_steps": 16,
    "total_steps": 10**7,
}
Fault = namedtuple("Fault", "cause mend needs_guard", defaults=[False])


def _attribute(name, broken, mended):
    return Fault(lambda r, _: setattr(r, name, broken), lambda r, _: setattr(r, name, mended))


def _signal(number, needs_guard=False):
    def mend(_, collector):
        if number == signal.SIGSTOP:
            collector.send_signal(signal.SIGCONT)
        else:
            collector.wait(30)

    return Fault(lambda _, collector: collector.send_signal(number), mend, needs_guard)


FAULTS = {
    "silent camera": _attribute("camera_on", False, True),
    "NaN distance": _attribute("distance", math.nan, 2.0),
    "estop": Fault(
        lambda robot, _: robot.estop.publish(Bool(data=True)),
        lambda robot, _: robot.estop.publish(Bool(data=False)),
    ),
    "SIGSTOP": _signal(signal.SIGSTOP, needs_guard=True),
    "SIGINT": _signal(signal.SIGINT),
    "SIGTERM": _signal(signal.SIGTERM),
    "SIGKILL": _signal(signal.SIGKILL, needs_guard=True),
}


@contextmanager
def training(settings, guarded, large_images=False, **robot_options):
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(folder, large_images=large_images)
        robot = PaintingRobot(graph.node, **robot_options)
        settings = {**settings, "run_dir": Path(folder, "run"), "guard.enabled": guarded}
        try:
            graph.start("learner", settings)
            if guarded:
                graph.start("guard", settings)
            yield graph, robot, lambda: graph.start("collector", settings)
        finally:
            robot.stop()
            graph.close()


def stops():
    """Seconds from each fault to a zero command, at the default rate and timeouts."""
    for guarded in (True, False):
        with training(SMALL, guarded) as (graph, robot, start_collector):
            collector = start_collector()
            for name, fault in FAULTS.items():
                if fault.needs_guard and not guarded:
                    continue
                collector = collector if collector.poll() is None else start_collector()
                graph.wait_until(robot.moving)
                time.sleep(0.5)
                began = time.monotonic()
                fault.cause(robot, collector)
                time.sleep(1.5)
                after = [(at, command) for at, command in robot.commands if at > began]
                zero = next(at for at, command in after if not command.any())
                later = sum(command.any() for at, command in after if at > zero)
                print(f"guard={guarded} {name}: {zero - began:.3f} s, then {later} other commands")
                fault.mend(robot, collector)


def pairing(transitions=10_000, command_latency=0.02):
    """Count stored frames that show another action or episode than their own.

    The rate is ten times the default, but a command is allowed as long as at the default rate.
    """
    settings = {**SMALL, "control.rate_hz": 100, "control.command_latency": command_latency}
    settings |= {"rollout.steps": 2048, "episode.max_steps": 50, "episode.settle_time": 0}
    rollouts, action = [], Settings().action.spec()

    def keep(_run, _sender, message):  # Checking here would hold up the robot's commands.
        if isinstance(message, Segment):
            rollouts.append(message.rollout)

    options = {"rate": 200, "latency": 0.012, "kind": TwistStamped}
    with training(settings, False, **options) as (graph, robot, start_collector):
        graph.node.settings = Settings()
        Inlet(graph.node, "rollouts", keep, Counter())
        start_collector()
        graph.wait_until(
            lambda: len(rollouts) * SMALL["rollout.segment_steps"] >= transitions, 1000
        )
    total, wrong = 0, []
    for rollout in rollouts:
        images = rollout.observations["image"][:, 0]
        following = np.roll(images, -1, 0)
        following[rollout.final_index[:, 0]] = rollout.final_observations["image"]
        commands = action.to_command(rollout.columns["action"][:, 0])
        for before, command, after in zip(images, commands, following, strict=True):
            shown, episode = PaintingRobot.read_paint(after)
            total += 1
            if not np.allclose(shown, command) or episode != PaintingRobot.read_paint(before)[1]:
                wrong.append(command)
    slow = [command for command, delay in robot.delays.items() if delay > command_latency]
    excused = sum(any(np.allclose(command, each) for each in slow) for command in wrong)
    print(f"{len(wrong)} of {total} transitions were paired wrongly")
    print(f"{len(slow)} commands took over control.command_latency, {excused} of them among those")


def environment(steps=10_000, command_latency=0.02):
    """Count steps of `Robot-v0`, through its guard, whose frame shows another action or episode.

    The caller pauses once in 500 steps, and the step that follows must be `truncated`.
    """
    settings = {**SMALL, "control.rate_hz": 50, "control.command_latency": command_latency}
    settings |= {"episode.max_steps": 50, "episode.settle_time": 0, "control.think_time": 0.1}
    # The base must get each action as it was asked for, so that its frames can show it.
    settings["guard.max_acceleration"] = [1e6, 1e6]
    total = wrong = interrupted = pauses_missed = 0
    with tempfile.TemporaryDirectory() as folder:
        graph = Graph(folder)
        robot = PaintingRobot(graph.node, rate=200, latency=0.012)
        with mock.patch.dict(os.environ, graph.environment, clear=True):
            env = gymnasium.make("ros_ppo:Robot-v0", overrides=settings)
        try:
            env.action_space.seed(0)
            over = True
            while total < steps:
                if over:
                    episode = robot.read_paint(env.reset()[0]["image"])[1]
                action = env.action_space.sample()
                seen, _, terminated, truncated, info = env.step(action)
                over = terminated or truncated
                if info.get("ending") == "interrupted":
                    interrupted += 1
                    continue
                shown, shown_episode = robot.read_paint(seen["image"])
                total += 1
                wrong += not np.allclose(shown, action) or shown_episode != episode
                if total % 500 == 25 and not over:
                    time.sleep(0.6)
                    over = True
                    pauses_missed += env.step(action)[4].get("ending") != "interrupted"
        finally:
            env.close()
            robot.stop()
            graph.close()
    print(f"{wrong} of {total} steps were paired wrongly, and {pauses_missed} pauses went unmarked")
    print(f"{interrupted} other steps were interrupted, and said so")


def lateness(seconds=60, large_images=True):
    """Commands at the base that came over 1.5 periods after the last, with the learner busy."""
    settings = {"control.rate_hz": 30, "episode.max_steps": 10**6, "total_steps": 10**7}
    settings |= {"rollout.steps": 64, "ppo.epochs": 500, "ppo.target_kl": 0}
    # Far from the bounds, no two decisions are equal, so that a repeat can be told from one.
    settings |= {"policy.initial_std": 0.1, "ppo.learning_rate": 1e-8}
    camera = {"rate": 30, "size": (480, 640), "large_images": large_images}
    with training(settings, True, **camera) as (graph, robot, start_collector):
        start_collector()
        graph.wait_until(lambda: metrics(graph.folder / "run"))
        learner = psutil.Process(graph.processes[0].pid)
        learner.cpu_percent()
        first, first_step = len(robot.commands), metrics(graph.folder / "run")[-1]
        time.sleep(seconds)
        busy, rows = learner.cpu_percent(), metrics(graph.folder / "run")
        commands = robot.commands[first:]
    # A repeat of the last command is no new decision, so it does not count as on time.
    times = [b[0] for a, b in zip(commands, commands[1:], strict=False) if (a[1] != b[1]).any()]
    gaps = np.diff(times)
    print(
        f"{(gaps > 1.5 / 30).mean():.2%} of {len(gaps)} commands were late at the base; "
        f"{1 / gaps.mean():.1f} Hz; the learner used {busy:.0f}% of a core for "
        f"{rows[-1]['policy_version'] - first_step['policy_version']} updates"
    )


if __name__ == "__main__":
    parts = {"stops": stops, "pairing": pairing, "lateness": lateness}
    parts["environment"] = environment
    parts["lateness-no-profile"] = lambda: lateness(large_images=False)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
