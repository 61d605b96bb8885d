"""Scripted drivers in the arena, which know where everything is: their scores, and a bag of one."""

import argparse
import math

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from ros_ppo.resources import shipped
from ros_ppo.settings import load_settings
from ros_ppo.sim.arena.env import ArenaEnv
from ros_ppo.sim.arena.room import OBSTACLE_RADIUS

_STORE = get_typestore(Stores.LATEST)
_MARGIN = 0.1


def _seen_from_robot(arena, bodies):
    """As complex numbers: the real part is ahead, and the imaginary part to the left."""
    return (bodies["x"] + 1j * bodies["y"] - complex(*arena.poses[0, :2])) * np.exp(
        -1j * arena.poses[0, 2]
    )


def _towards(bearing):
    return np.array([1 if abs(bearing) < 0.2 else -1, np.clip(4 * bearing, -1, 1)])


def beeline(arena):
    return _towards(np.angle(_seen_from_robot(arena, arena.scene.goals[0, 0])))


def careful(arena):
    """Take the free heading nearest to the goal, or turn left while that heading is behind.

    The camera sees only half as far to each side, so not every turn can be told from its frames.
    """
    goal = _seen_from_robot(arena, arena.scene.goals[0, 0])
    headings = np.angle(goal) + np.linspace(-1.4, 1.4, 57)
    pillars = _seen_from_robot(arena, arena.scene.pillars[0])[:, None] * np.exp(-1j * headings)
    berth = OBSTACLE_RADIUS + arena.body.radius + _MARGIN
    blocked = (pillars.real > 0) & (pillars.real < abs(goal)) & (abs(pillars.imag) < berth)
    best = headings[np.argmin(10 * blocked.any(0) + abs(headings - np.angle(goal)))]
    return _towards(best if abs(best) < math.pi / 2 else math.pi)


def success_rate(driver, episodes, settings=None, watch=lambda arena, action: None):
    """`watch` gets each state with the action taken in it, and None for an episode's last."""
    env, successes = ArenaEnv(settings), 0
    for seed in range(episodes):
        env.reset(seed=seed)
        arena, ends = env.vector.task.arena, ()
        while not any(ends):
            action = driver(arena)
            watch(arena, action)
            _, _, *ends, info = env.step(action)
        watch(arena, None)
        successes += info["is_success"]
    return successes / episodes


def _message(name, *fields):
    return _STORE.types[name.replace("/", "/msg/")](*fields)


def record(path, storage, episodes, settings):
    """Write what `ros2 bag record` would hear of `careful`, in lock-step."""
    messages = []

    def watch(arena, action):
        (frame,), (distance,) = arena.frames(), arena.guidance["goal_distance"]
        header = _message("std_msgs/Header", _message("builtin_interfaces/Time", 0, 0), "")
        layout = (*frame.shape[:2], "rgb8", 0, frame[0].size, frame.ravel())
        messages.append(("/camera/image_raw", _message("sensor_msgs/Image", header, *layout)))
        messages.append(("/goal_distance", _message("std_msgs/Float32", distance)))
        messages.append(("/collision", _message("std_msgs/Bool", bool(arena.collisions[0]))))
        if action is not None:
            linear, angular = settings.action.spec().to_command(action)
            parts = (
                _message("geometry_msgs/Vector3", *v) for v in ((linear, 0, 0), (0, 0, angular))
            )
            messages.append(("/cmd_vel", _message("geometry_msgs/Twist", *parts)))

    success_rate(careful, episodes, settings, watch)
    with Writer(path, version=9, storage_plugin=StoragePlugin[storage.upper()]) as bag:
        connections = {
            topic: bag.add_connection(topic, message.__msgtype__, typestore=_STORE)
            for topic, message in dict(messages).items()
        }
        for tick, (topic, message) in enumerate(messages, 1):
            data = _STORE.serialize_cdr(message, message.__msgtype__)
            bag.write(connections[topic], tick * 10**6, data)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bag", help="record 20 careful episodes here, in place of scoring")
    parser.add_argument("--storage", choices=("mcap", "sqlite3"), default="mcap")
    args = parser.parse_args()
    settings, rng = load_settings(shipped("config/demo.yaml")), np.random.default_rng(0)
    if args.bag:
        record(args.bag, args.storage, 20, settings)
        return
    drivers = {"random": lambda _: rng.uniform(-1, 1, 2), "beeline": beeline, "careful": careful}
    for name, driver in drivers.items():
        print(f"{name}: {success_rate(driver, 300, settings):.0%} of 300 episodes")


if __name__ == "__main__":
    main()
