"""Imports one bag as episodes, with a summary of what was left out."""

from __future__ import annotations

import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ros_ppo.recordings.bag_reader import Bag, resolve
from ros_ppo.recordings.clock import RobotClock
from ros_ppo.recordings.transcriber import Transcriber
from ros_ppo.sensors.frames import TransformTree, static_topics
from ros_ppo.settings import Settings
from ros_ppo.spec import Spec
from ros_ppo.wire.messages import Segment


class Imported(NamedTuple):
    spec: Spec | None
    segments: list[Segment]
    summary: str


def import_bag(path: Path, settings: Settings, namespace: str = "") -> Imported:
    transforms = TransformTree()
    transcriber = Transcriber(settings, transforms)
    commands = resolve(settings.action.topic, namespace)
    feeds = {resolve(topic, namespace): feed for topic, feed in transcriber.feeds.items()}
    with tempfile.TemporaryDirectory(prefix="ros_ppo-") as scratch:
        bag = Bag(path.expanduser(), Path(scratch))
        clock = RobotClock(bag, [topic for topic, feed in feeds.items() if feed.sensor])
        bag.require({commands, *feeds})
        if any(each.reads_scans for each in settings.enabled_observations.values()):
            static = {resolve(topic, namespace) for topic in static_topics(settings)}
            for _, message, _ in bag.messages(static):
                transforms.add_all(message, static=True)
        for topic, message, recorded in bag.messages({commands, *feeds}):
            now = recorded if settings.lockstep else clock.time(recorded)
            if topic in feeds:
                transcriber.on_message(feeds[topic].source.topic, message, now)
            if topic == commands:
                transcriber.on_command(message, now)
    kept = transcriber.finish()
    endings = Counter(each.ending for segment in kept for each in segment.episodes)
    lines = [f"{path}: kept {sum(each.steps for each in kept)} steps in {len(kept)} episodes"]
    lines += [f"{count} ended as {ending}" for ending, count in endings.most_common()]
    lines += transcriber.counts.lines()
    lines += [f"{damage}: what could be read was used" for damage in bag.damage.values()]
    if clock.topic and not settings.lockstep:
        lines.append(f"time was taken from {clock.topic}, at {clock.speed:.2f} of real time")
    return Imported(transcriber.spec, kept, "\n  ".join(lines))
