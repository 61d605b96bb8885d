"""Findings about the base, the reset service, the clock and inference."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ros_ppo.settings import Settings


class Finding(NamedTuple):
    level: Literal["ok", "warning", "error"]
    subject: str
    text: str
    remedy: str = ""


def judge_base(
    topic: str, subscribers: Sequence[str], publishers: Sequence[str], settings: Settings
) -> Finding:
    """Judge the command topic, given its subscribers' `action.type`s and its other publishers."""
    wanted, kinds = settings.action.type, sorted(set(subscribers))
    if not kinds and wanted == "auto":
        remedy = "start the base or change action.topic; if the graph is hidden, set action.type"
        return Finding("error", topic, "no base subscribes to it", remedy)
    if not kinds:
        remedy = "start the base or change action.topic, unless a discovery server hides it"
        return Finding("warning", topic, "no subscriber can be seen", remedy)
    if wanted != "auto" and wanted not in kinds:
        text = f"the base takes {kinds[0]}, not {wanted}"
        return Finding("error", topic, text, f"set action.type to {kinds[0]}")
    if wanted == "auto" and len(kinds) > 1:
        text = f"its subscribers take {' and '.join(kinds)}"
        return Finding("error", topic, text, "set action.type to the base's type")
    if publishers:
        remedy = f"stop it; a joystick belongs on {settings.guard.teleop.topic}"
        return Finding("warning", topic, f"{', '.join(publishers)} publishes commands too", remedy)
    return Finding("ok", topic, f"the base takes {wanted if wanted != 'auto' else kinds[0]}")


def judge_reset(service: str, offered: Sequence[str], settings: Settings) -> Finding:
    known = {"std_srvs/srv/Trigger": "trigger", "std_srvs/srv/Empty": "empty"}
    kinds = [known[each] for each in offered if each in known]
    if not offered:
        remedy = "change episode.reset_service"
        remedy += "" if settings.lockstep else ", or set episode.reset to operator or none"
        return Finding("error", service, "nothing offers this service", remedy)
    if not kinds:
        return Finding("error", service, f"it is {offered[0]}", "offer a Trigger or an Empty")
    if settings.episode.reset_type not in ("auto", *kinds):
        return Finding("error", service, f"it is {offered[0]}", "set episode.reset_type to auto")
    return Finding("ok", service, f"{offered[0]}, not called")


def judge_clock(use_sim_time: bool, published: bool, speed: float) -> Finding:
    """`speed` is the node's seconds for each second of wall time."""
    if use_sim_time and speed <= 0:
        remedy = "start or unpause the simulator, or set use_sim_time to false"
        return Finding("error", "clock", "use_sim_time is true, but /clock is stopped", remedy)
    if published and not use_sim_time:
        remedy = "set use_sim_time to true, if this robot is simulated"
        return Finding("warning", "clock", "/clock is published, but not used", remedy)
    return Finding("ok", "clock", f"simulated, at {speed:.1f}x" if use_sim_time else "wall time")


def judge_inference(seconds: float, period: float) -> Finding:
    text = f"reading and acting take {1000 * seconds:.1f} ms of a {1000 * period:.0f} ms period"
    if seconds < period / 2:
        return Finding("ok", "inference", text)
    remedy = "lower control.rate_hz, the images' width and height, or policy.image_channels"
    return Finding("warning" if seconds < period else "error", "inference", text, remedy)
