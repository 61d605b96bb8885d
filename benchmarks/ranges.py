"""What a depth camera adds to a lidar in homes, and the time from a frame to a command."""

import argparse
import time
from collections import Counter

import numpy as np

from ros_ppo.acting.actor import Actor
from ros_ppo.learning.evaluation import arena_for, play
from ros_ppo.resources import shipped
from ros_ppo.runs.evaluations import SCORE_SEED
from ros_ppo.settings import load_settings
from ros_ppo.settings.layers import Layers


def contacts(args):
    """One policy of navigate.yaml drives the same trips, without the camera and with it."""
    homes = {"arena.furnished": True, "arena.obstacles": 1, "robot.height": 0.4}
    for names in (["navigate"], ["navigate", "lidar_depth"]):
        settings = Layers.of([shipped(f"config/{each}.yaml") for each in names], homes).settings()
        played = play(
            Actor.load(args.model), arena_for(settings, args.trips, SCORE_SEED), args.trips
        )
        print(" + ".join(names), dict(Counter(each.episode.ending for each in played)), flush=True)


def step(args):
    """Time what the ranges, goal, policy and guard nodes compute for a frame, in one thread."""
    from std_msgs.msg import Header

    from ros_ppo.navigation.guidance import Guide
    from ros_ppo.nodes.sensor_messages import image_message, info_message, scan_message
    from ros_ppo.safety.guard import Guard
    from ros_ppo.sensors.cameras import Camera
    from ros_ppo.sensors.merger import Merger
    from ros_ppo.sensors.scanner import Scanner
    from ros_ppo.sensors.scans import sectors
    from ros_ppo.sim.arena.task import ArenaTask

    actor = Actor.load(args.model)
    file = shipped(f"config/{'camera' if actor.vision else 'depth'}.yaml")
    settings = load_settings(file, {"arena.width": 640, "arena.height": 480, "arena.buildings": 1})
    task, guard, guide = ArenaTask(settings), Guard(settings), Guide(settings)
    merger = Merger(settings, None, actor.vision and actor.vision.view, actor.vision)
    (sensor,), readers = merger.sensors, [Scanner("ranges", settings, None) for _ in range(3)]
    sensor.info, spent = info_message(Camera.of(settings.arena.camera, 640, 480), Header()), []
    for number in range(300):
        now, pose, seen = (
            number * settings.period,
            tuple(task.arena.poses[0]),
            dict(task.observation),
        )
        pixels = task.arena.frames()[0] if actor.vision else task.arena.depths()[0]
        frame = image_message(pixels, Header().stamp)
        frame.encoding, frame.step = "rgb8" if actor.vision else "32FC1", pixels[0].nbytes
        if guard.on_pose(pose, now, now) or not number:
            merger.forget()
            guide.plan(pose, task.arena.scene.routes.path(0)[-1:], adopt=False)
        began = time.process_time()
        merger.take(sensor, frame, pose, now)
        merged = merger.scan()
        message = scan_message(merged.metres, merged.geometry, merged.in_view)
        scan, *_ = (each.read(message).valid() for each in readers)
        guide.see(pose, scan, now)
        guide.follow(pose, now)
        seen |= {k: sectors(scan, each)[None] for k, each in settings.scan_observations.items()}
        command = actor.act(seen).command
        guard.on_scan(scan, now, now)
        guard.on_command(command[0], now)
        guard.sent(guard.decide(now), now)
        spent.append(1000 * (time.process_time() - began))
        task.step(command)
    print("ms: median {:.1f}, 99th percentile {:.1f}".format(*np.percentile(spent[5:], (50, 99))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("contacts", "step"))
    parser.add_argument("model", help="an ONNX file from `ros-ppo export`")
    parser.add_argument("--trips", type=int, default=500)
    args = parser.parse_args()
    {"contacts": contacts, "step": step}[args.job](args)


if __name__ == "__main__":
    main()
