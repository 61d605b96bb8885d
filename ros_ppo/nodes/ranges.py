"""The ranges node: merges cameras, clouds and scanners into one `LaserScan` round the base."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Float32MultiArray

from ros_ppo.acting.actor import Actor
from ros_ppo.acting.vision import Vision
from ros_ppo.errors import RosPpoError
from ros_ppo.navigation.localisation import Localisation
from ros_ppo.nodes.runtime import BaseNode, Every, run
from ros_ppo.nodes.sensor_messages import image_message, scan_message
from ros_ppo.nodes.topics import Subscriber
from ros_ppo.nodes.transforms import TransformListener
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.sensors.depth import warm_up
from ros_ppo.sensors.feeds import Feed
from ros_ppo.sensors.fields import pose_of
from ros_ppo.sensors.frames import Frames, LostError, Pose, has_jumped
from ros_ppo.sensors.merger import Merger
from ros_ppo.sensors.range_feeds import CAMERA_INFO, MESSAGE_TYPES, RangeSensor, UnfitSensorError
from ros_ppo.sensors.range_memory import GEOMETRY, RAYS
from ros_ppo.sensors.stamps import usable_within
from ros_ppo.settings import Settings
from ros_ppo.settings.ranges import RANGES, TEACHER, VIEW


class RangesNode(BaseNode):
    """Publishes when every sensor has a newer reading. A fault gives a scan of NaN, at once."""

    def __init__(self) -> None:
        super().__init__("ranges")
        settings = self.settings
        if not settings.range_sensors:
            raise RosPpoError("the ranges node needs a sensor, such as ranges.depth.topic")
        control = usable_within(settings.control, settings.control.sensor_timeout)
        needs_vision = settings.sees_by_colour and not settings.teachers
        vision = _vision_for(settings) if needs_vision else None
        self._transforms = TransformListener(self)
        self._merger = Merger(settings, self._transforms, vision.view if vision else None, vision)
        warm_up(settings)
        self._odometry = Feed(settings.guard.pose, "nav_msgs/msg/Odometry", control)
        frames = Frames(self._transforms, settings)
        self._poses = Localisation(settings, frames, settings.guard.pose.topic)
        self._subscribers = [
            Subscriber(self, self._odometry.source, self._odometry.usual_type, self._on_pose)
        ]
        self._feeds: list[Feed] = []
        for sensor in self._merger.all_sensors:
            feed = Feed(sensor.source, MESSAGE_TYPES[sensor.source.type], control)
            self._feeds.append(feed)
            receive = partial(self._on_message, sensor, feed)
            self._subscribers.append(
                Subscriber(self, feed.source, feed.usual_type, receive, depth=1)
            )
            if sensor.source.is_camera:
                info, take = sensor.source.info_source, partial(setattr, sensor, "info")
                self._subscribers.append(Subscriber(self, info, CAMERA_INFO, take, lasting=True))
        self._scans = self.create_publisher(LaserScan, RANGES, 5)
        if self._merger.student:
            self._views = self.create_publisher(Image, VIEW, 5)
            self._labels = self.create_publisher(Float32MultiArray, TEACHER, 5)
        self._last_pose: tuple[float, Pose] | None = None
        self._published = self._time = -math.inf
        self._unfit: RosPpoError | None = None
        self._poll, self._report_due = Every(0.2), Every(1.0)
        self.exit_with_run()

    def tick(self) -> float:
        if self._unfit:
            raise self._unfit
        if self._poll.due():
            for subscriber in self._subscribers:
                subscriber.connect()
        if self._report_due.due():
            self.report(self._awaited(self._clock_time()), {})
        return 0.2

    def _clock_time(self) -> float:
        if (now := self.now()) < self._time:
            self._merger.forget()
            self._poses.forget()
            self._transforms.forget()
            for feed in (self._odometry, *self._feeds):
                feed.forget()
            self._published = -math.inf
        self._time = now
        return now

    def _awaited(self, now: float) -> str | None:
        faults = dict(self._merger.faults)
        for feed in self._feeds:
            if feed.trouble or now - feed.arrived > self.settings.control.sensor_timeout:
                faults[feed.source.topic] = feed.trouble or "it is silent"
        return " and ".join(f"the sensor on {k} ({cause})" for k, cause in faults.items()) or None

    def _on_pose(self, message: Any) -> None:
        feed = self._odometry
        feed.receive(message, self._clock_time())
        if feed.message is not message:
            self._poses.trouble = feed.trouble
            return
        pose = pose_of(message)
        (time, last), self._last_pose = self._last_pose or (0.0, pose), (feed.captured, pose)
        seconds = min(abs(feed.captured - time), self.settings.control.sensor_timeout)
        if has_jumped(last, pose, seconds, self.settings.action):
            self._poses.forget()
            self._merger.forget()
        self._poses.take(pose, "", "", feed.captured)

    def _on_message(self, sensor: RangeSensor, feed: Feed, message: Any) -> None:
        now, merger, topic = self._clock_time(), self._merger, feed.source.topic
        feed.receive(message, now)
        if feed.message is not message:
            return
        try:
            pose = self._poses.pose("", now, feed.began)
            if sensor is not merger.student:
                merger.take(sensor, message, pose, feed.began)
            elif sample := merger.training_sample(message, pose, feed.began):
                self._publish_sample(*sample, feed.began)
                return
        except UnfitSensorError as error:
            self._unfit = error
        except RosPpoError as error:
            merger.faults[topic] = (
                f"it needs {error}" if isinstance(error, LostError) else str(error)
            )
        if self._unfit or any(each.source.topic in merger.faults for each in merger.sensors):
            self._publish(scan_message(np.full(RAYS, np.nan), GEOMETRY), feed.began)
        elif merger.captured > self._published:
            scan = merger.scan()
            self._publish(scan_message(scan.metres, scan.geometry, scan.in_view), merger.captured)

    def _publish(self, message: LaserScan, captured: float) -> None:
        if captured > self._published:
            self._published, message.header.frame_id = captured, self.settings.action.frame_id
            message.header.stamp = self.stamp(captured)
            self._scans.publish(message)

    def _publish_sample(self, view: np.ndarray, labels: np.ndarray, captured: float) -> None:
        # Labels have no stamp. They are sent first, so that they arrive before their view.
        self._labels.publish(Float32MultiArray(data=labels.tolist()))
        self._views.publish(image_message(view, self.stamp(captured)))


def _vision_for(settings: Settings) -> Vision:
    """Return the network of the deployed model or, in training, of the run."""
    if settings.model:
        vision = Actor.load(settings.model).vision
    else:
        saved = settings.run_dir and Checkpoints(settings.run_dir).newest_intact()
        saved = saved or (settings.init_from and Checkpoints(settings.init_from).chosen()[1])
        vision = Vision(saved.vision) if saved and saved.vision else None
    if vision is None:
        raise RosPpoError(
            "a colour camera needs the vision network that `pretrain` trains for it: set model "
            "or init_from to such a policy, or add a sensor with `teacher: true`"
        )
    return vision


def main(argv: Sequence[str] | None = None) -> int:
    return run(RangesNode, argv)
