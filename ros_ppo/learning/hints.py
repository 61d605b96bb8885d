"""Takes the hints out of a collector's observations, and turns them into the actor's targets."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ros_ppo.robot.body import body_of
from ros_ppo.sensors.scans import sector_edges
from ros_ppo.settings import Settings
from ros_ppo.settings.hints import TEACHER_HINT, actor_hints, all_hints
from ros_ppo.settings.meaning import known_shape
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.settings.view import COLUMNS
from ros_ppo.spec import HINT, Array, Arrays, ObservationSpec, Spec
from ros_ppo.wire.messages import Segment

_MIN_REACH = 0.4  # Metres.


def collected_spec(spec: Spec, settings: Settings) -> Spec:
    """Return what a collector must send for a learner's spec."""
    observations = _without(spec.observations)
    for name, each in all_hints(settings).items():
        shape = [side or 1 for side in known_shape(each, settings)]
        form = {"shape": [COLUMNS] if name == TEACHER_HINT else shape, "critic_only": True}
        form["dtype"] = "uint8" if each.type == "image" else "float32"
        observations[name] = ObservationSpec.model_validate(form)
    return spec.model_copy(update={"observations": observations})


def learned_spec(spec: Spec) -> Spec:
    """Return a collector's spec without its hints."""
    meaning = {k: v for k, v in spec.meaning.items() if not k.startswith(f"observations.{HINT}")}
    return spec.model_copy(update={"observations": _without(spec.observations), "meaning": meaning})


def learned_segment(segment: Segment, settings: Settings, *, targets: bool = False) -> Segment:
    """Return a segment without its hints. With `targets`, they become the `hints` column."""
    rollout, columns = segment.rollout, dict(segment.rollout.columns)
    if targets and (hints := actor_hints(settings)):
        parts = [_target(rollout.observations[k], each, settings) for k, each in hints.items()]
        columns["hints"] = np.concatenate(parts, -1, dtype=np.float32)
    seen, finals = _without(rollout.observations), _without(rollout.final_observations)
    rollout = replace(rollout, observations=seen, final_observations=finals, columns=columns)
    return segment.model_copy(update={"rollout": rollout})


def _target(values: Array, hint: ObservationSettings, settings: Settings) -> Array:
    """Return an angle's sine and cosine, or how near each sector of a scan is.

    Nearness is `exp(-t)`, where `t` is the seconds to contact at top speed.
    """
    if hint.type != "scan":
        return np.concatenate([np.sin(values), np.cos(values)], -1)
    edges, (x, y, *_) = sector_edges(hint), settings.mounting(hint.topic)
    body = body_of(settings.robot).edge_ranges(x, y, (edges[:-1] + edges[1:]) / 2)
    gaps = (values * hint.max_range - body).clip(0)
    return np.exp(-gaps / max(settings.action.top_speed, _MIN_REACH))


def _without(named: Arrays | dict[str, ObservationSpec]) -> dict:
    return {name: each for name, each in named.items() if not name.startswith(HINT)}
