"""Settings as a checkpoint, an exported policy or a run's `params.yaml` stored them.

Each of those holds every parameter of its day, so a changed default does not reach it, and a
name that it lacks was added later. The tables say how runs behaved before each such name.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.parameters import REMOVED, RENAMED, from_parameters
from ros_ppo.settings.schema import DEFAULT_OBSERVATIONS, Settings

# The value that a stored run gets for a parameter that it lacks, where today's default would
# change its meaning. A function is given the stored parameters.
ADDED: dict[str, Any] = {"policy.remember_action": False}
# The same for `observations.NAME.*`. A function is given that observation's, without the prefix.
ADDED_TO_OBSERVATIONS: dict[str, Any] = {"sectors_by": "index", "unknown": "far"}
_DEFAULT_RADIUS, _LEAST_GAP = 0.12, 0.05

# Every stored file has all of these, and nobody who types a file has a use for them together.
_SIGNATURE = {"init_from", "model", "topic_prefix", "exit_with_run", "episode.results_file"}
_FEWEST_STORED = 100


def stored_settings(stored: Mapping[str, Any]) -> Settings:
    """Return the settings of a checkpoint's record or of a policy's metadata."""
    return from_parameters(stored_parameters(stored))


def stored_parameters(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that mean today what the stored ones meant when they were written."""
    parameters = {k: v for k, v in stored.items() if k not in RENAMED and k not in REMOVED}
    if "guard.stop_distance" in stored:
        parameters |= _described_robot(stored)
    observations = {name.split(".")[1] for name in stored if name.startswith("observations.")}
    for observation in observations:
        prefix = f"observations.{observation}."
        own = {k.removeprefix(prefix): v for k, v in stored.items() if k.startswith(prefix)}
        parameters |= {prefix + k: v for k, v in _lacking(ADDED_TO_OBSERVATIONS, own).items()}
    for observation in DEFAULT_OBSERVATIONS.keys() - observations:
        parameters[f"observations.{observation}.enabled"] = False
    return _lacking(ADDED, stored) | parameters


def is_stored(parameters: Mapping[str, Any]) -> bool:
    """Return whether a parameter file is a run's `params.yaml`, or an edited copy of one."""
    return len(parameters) >= _FEWEST_STORED and parameters.keys() >= _SIGNATURE


def _described_robot(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return `robot.*` and the gaps of a run whose guard had a distance from the scanner."""

    def metres(name: str, default: float = 0.0) -> float:
        try:
            return float(stored.get(name, default))
        except (TypeError, ValueError):
            raise RosPpoError(f"parameter {name} is {stored[name]!r}: expected a number") from None

    radii = [metres(f"{each}.robot_radius", _DEFAULT_RADIUS) for each in ("arena", "gazebo")]
    radius = next((each for each in radii if each != _DEFAULT_RADIUS), _DEFAULT_RADIUS)
    ahead, gap = metres("arena.scanner.ahead"), metres("guard.stop_gap")
    stop_distance = metres("guard.stop_distance")
    beyond_body = round(stop_distance - max(radius - ahead, 0), 4)
    changes = {
        "robot.radius": stored.get("robot.radius", radius),
        "robot.max_acceleration": stored.get(
            "robot.max_acceleration", stored.get("arena.max_acceleration", "")
        ),
        "guard.stop_gap": max(beyond_body, gap or _LEAST_GAP) if stop_distance else 0.0,
    }
    if gap and stop_distance and metres("collision.distance") <= round(radius - abs(ahead), 4):
        changes["collision.distance"] = 0.0  # It was derived from the radius, and must follow it.
    return changes


def _lacking(table: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value(stored) if callable(value) else value
        for name, value in table.items()
        if name not in stored
    }
