"""Findings about one topic: its presence, type, QoS, contents and timing."""

from __future__ import annotations

import difflib
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ros_ppo.doctor.findings import Finding
from ros_ppo.doctor.needs import Need
from ros_ppo.errors import RosPpoError
from ros_ppo.resources import shipped
from ros_ppo.sensors.fields import is_ranging
from ros_ppo.sensors.scanner import LASER_SCAN
from ros_ppo.sensors.scans import unseen_sectors
from ros_ppo.settings import Settings

_SHARED_MEMORY_BYTES = 512 * 1024  # Fast DDS's default segment.
_SLOW = 0.9  # Of the control rate.


class Publisher(NamedTuple):
    type: str
    best_effort: bool


def judge_topic(
    need: Need,
    topic: str,
    publishers: Sequence[Publisher],
    graph: Mapping[str, Sequence[str]],
    settings: Settings,
    now: float,
) -> list[Finding]:
    """Judge one topic, given the types of all in the `graph`, after listening has ended."""
    problems = list(_connection_problems(need, topic, publishers, graph, settings))
    if not problems and need.steady and need.feed.trouble:
        cause, _, remedy = need.feed.trouble.partition(". ")
        problems = [("error", cause, remedy or f"check its driver, and {need.group}")]
    if not problems and need.heard:
        problems = list(_reading_problems(need, settings))
        if not settings.lockstep:
            problems += _timing_problems(need, settings, now)
    if problems:
        return [Finding(level, topic, text, remedy) for level, text, remedy in problems]
    return [Finding("ok", topic, _description(need, publishers))]


_Problem = tuple[Literal["warning", "error"], str, str]


def _connection_problems(
    need: Need,
    topic: str,
    publishers: Sequence[Publisher],
    graph: Mapping[str, Sequence[str]],
    settings: Settings,
) -> Iterator[_Problem]:
    group, source = need.group, need.feed.source
    named, types = source.message_type, sorted({each.type for each in publishers})
    best_effort = any(each.best_effort for each in publishers)
    steady = need.steady or any(map(is_ranging, types))
    if not publishers and not need.heard:
        alike = [name for name, kinds in graph.items() if need.feed.usual_type in kinds]
        nearest = difflib.get_close_matches(topic, set(alike) - {topic}, n=1, cutoff=0)
        remedy = f"start its driver, or change {group}.topic"
        remedy += f" (to {nearest[0]}?)" if nearest else ""
        remedy += ", or set collision.enabled to false" if group == "collision" else ""
        yield "error", "nothing publishes it", remedy
    elif len(types) > 1:
        yield "error", f"it is published as {' and '.join(types)}", "stop one of the publishers"
    elif need.unreadable:
        yield "error", "its type cannot be loaded", need.unreadable
    elif types and named and named.replace("/msg/", "/") != types[0].replace("/msg/", "/"):
        yield "error", f"it is {types[0]}, not {named}", f"remove {group}.message_type"
    elif best_effort and source.qos == "reliable":
        text = "the publisher is best effort, which a reliable subscriber cannot receive"
        yield "error", text, f"set {group}.qos to auto"
    elif steady and not need.heard and not settings.lockstep:
        lossy = (best_effort or source.qos == "best_effort") and "Image" in need.feed.usual_type
        remedy = (
            _large_images() if lossy else "check its driver, and any firewall between the hosts"
        )
        yield "error", "it has a publisher, but no message arrived", remedy


def _reading_problems(need: Need, settings: Settings) -> Iterator[_Problem]:
    try:
        as_scan = need.feed.usual_type == LASER_SCAN or need.group == "collision"
        reading = need.read(need.reading if as_scan else need.message)
    except RosPpoError as error:
        yield "error", str(error), f"change the publisher, or the parameters under {need.group}"
    except (AttributeError, TypeError):
        text = f"{need.group} cannot be read from a {type(need.message).__name__}"
        yield "error", text, f"point {need.group}.topic at a {need.feed.usual_type}"
    else:
        yield from _coverage_problems(need, settings)
        if need.group == "collision" and reading:
            remedy = "free the robot; with a scan, check robot.radius and collision.distance"
            yield "warning", "it reports a collision now", remedy
        if need.group == "guard.battery" and reading < settings.guard.min_battery:
            remedy = "charge it, or write guard.min_battery on the scale that the robot uses"
            yield "warning", f"the battery is at {reading:.3g}, so the guard would pause", remedy


def _coverage_problems(need: Need, settings: Settings) -> Iterator[_Problem]:
    each = settings.enabled_observations.get(need.group.removeprefix("observations."))
    is_scan = each and each.type == "scan" and need.group.startswith("observations.")
    if each and is_scan and (unseen := len(unseen_sectors(need.reading.valid(), each))):
        text = f"it does not cover {unseen} of the {each.beams} sectors, so they never change"
        remedy = f"check its mounting; train with {need.group}.field_of_view set to match it"
        yield "warning", text, remedy


def _timing_problems(need: Need, settings: Settings, now: float) -> Iterator[_Problem]:
    if not need.steady:
        return
    control, rate = settings.control, _rate(need)
    arrivals, stamps = zip(*need.heard, strict=True)
    large = len(getattr(need.message, "data", b"")) if hasattr(need.message, "encoding") else 0
    faster = _large_images() if large > _SHARED_MEMORY_BYTES else "publish it faster"
    if (gap := np.diff([*arrivals, now]).max()) > control.sensor_timeout:
        text = f"it was silent for {gap:.2f} s, which would stop the robot"
        yield "error", text, f"{faster}; or raise control.sensor_timeout"
    elif need.paces and rate < _SLOW * control.rate_hz:
        text = f"it arrives at {rate:.1f} Hz, so steps would be slower than {control.rate_hz:g} Hz"
        yield "warning", text, f"{faster}; or lower control.rate_hz"
    if not need.paces or None in stamps:
        return
    offset, latency = need.feed.clock_offset, _median_delay(need)
    if offset:
        text = (
            f"its stamps are {offset:+.2f} s off this node's clock, and would be shifted to match"
        )
        yield "warning", text, "run chrony on both hosts, or check use_sim_time"
    elif latency > settings.period:
        text = f"it arrives {1000 * latency:.0f} ms after capture, so each step would wait for it"
        yield "warning", text, "run the collector on the robot, or lower control.rate_hz"


def _median_delay(need: Need) -> float:
    return statistics.median(now - stamp for now, stamp in need.heard if stamp is not None)


def _rate(need: Need) -> float:
    span = need.heard[-1][0] - need.heard[0][0]
    return (len(need.heard) - 1) / span if span > 0 else 0.0


def _description(need: Need, publishers: Sequence[Publisher]) -> str:
    message = need.message
    parts = [publishers[0].type if publishers else type(message).__name__]
    if publishers:
        parts.append("best effort" if any(each.best_effort for each in publishers) else "reliable")
    if hasattr(message, "encoding"):
        parts.append(f"{message.width}x{message.height} {message.encoding}")
    if not need.heard:
        return ", ".join([*parts, "no message yet"])
    if len(need.heard) > 1:
        parts.append(f"{_rate(need):.1f} Hz")
    stamped = need.heard[-1][1] is not None
    parts.append(f"{1000 * _median_delay(need):.0f} ms old" if stamped else "no stamp")
    return ", ".join(parts)


def _large_images() -> str:
    return (
        "Fast DDS loses or delays large frames: use a compressed topic, or give the camera the "
        f"profile {shipped('config/fastdds_large_images.xml')}"
    )
