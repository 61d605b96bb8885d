"""Settings as a checkpoint, an exported policy or a run's `params.yaml` stores them.

Stored settings are complete, so a changed default does not affect them. A name that they lack was
added later, and the tables here say how runs behaved before that. Every migration is in this file.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.parameters import (
    FOLDER_NAME,
    FORMAT_NAME,
    REMOVED,
    RENAMED,
    TUNABLE,
    from_parameters,
)
from ros_ppo.settings.schema import DEFAULT_OBSERVATIONS, Settings

FORMAT = 1
# The value that a stored run gets for a parameter that it lacks, where today's default would
# change its meaning. A function is given the stored parameters.
ADDED: dict[str, Any] = {"policy.remember_action": False}
# The same for `observations.NAME.*`. A function is given that observation's, without the prefix.
ADDED_TO_OBSERVATIONS: dict[str, Any] = {"sectors_by": "index", "unknown": "far"}
_DEFAULT_RADIUS, _LEAST_GAP = 0.12, 0.05

# Released files have no format marker. They have all of these names, which no typed file can have.
_RELEASED = {"init_from", "model", "topic_prefix", "exit_with_run", "episode.results_file"}
_PATHS = (
    "map",
    "model",
    "init_from",
    "demonstrations.path",
    "gazebo.world",
    "arena.crowd.recording",
)
_CODE = ("algorithm", "task.function", ".encoder")  # These may be `file.py:name`.


def stored_form(settings: Settings) -> dict[str, Any]:
    """Return the settings as they are stored, with the folder that relative paths start from."""
    values = settings.flat()
    folder = {FOLDER_NAME: str(Path.cwd())} if _relative_files(values) else {}
    return {FORMAT_NAME: FORMAT, **folder, **values}


def is_stored(parameters: Mapping[str, Any]) -> bool:
    """Return whether the parameters are complete ones that ros_ppo wrote, and not typed ones."""
    return FORMAT_NAME in parameters or parameters.keys() >= _RELEASED


def stored_settings(stored: Mapping[str, Any], found_in: str | Path | None = None) -> Settings:
    """Return the settings of a checkpoint's record or of a policy's metadata."""
    return from_parameters(stored_parameters(stored, found_in))


def stored_parameters(
    stored: Mapping[str, Any], found_in: str | Path | None = None
) -> dict[str, Any]:
    """Return parameters that mean today, in this working directory, what the stored ones meant."""
    if (version := stored.get(FORMAT_NAME, FORMAT)) != FORMAT:
        raise RosPpoError(
            f"the stored settings have format {version}: upgrade ros_ppo to read them"
        )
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
    parameters |= _located_paths(stored, found_in)
    return {FORMAT_NAME: FORMAT} | _lacking(ADDED, stored) | parameters


def tuned_from(record: Mapping[str, Any], started_with: Mapping[str, Any]) -> dict[str, Any]:
    """Return the starting value of each parameter that a checkpoint's run tuned live."""
    if "tuned_from" in record:
        return dict(record["tuned_from"])
    # Version 0.1 did not record them, but its `params.yaml` has the starting values.
    last = record["settings"]
    return {k: started_with[k] for k in TUNABLE if started_with.get(k) not in (None, last.get(k))}


def first_meaning(observations: Iterable[str]) -> dict[str, Any]:
    """Return the `Spec.meaning` of a recording that was written before recordings stored it."""
    return {
        f"observations.{name}.{leaf}": ADDED_TO_OBSERVATIONS[leaf]
        for name in observations
        for leaf in ("sectors_by", "unknown")
    }


def _located_paths(stored: Mapping[str, Any], found_in: str | Path | None) -> dict[str, str]:
    """Return an absolute path for each relative one that starts from another folder than this."""
    here = Path.cwd()
    folders = [Path(str(stored.get(FOLDER_NAME, here))), here]
    if stored.get(FOLDER_NAME) == str(here):
        return {}
    # A released run does not name its folder, and a project may have moved with its runs in it.
    for start in filter(None, [found_in, stored.get("run_dir")]):
        path = Path(os.path.realpath(Path(str(start)).expanduser()))
        folders += [path, *path.parents]
    located = {}
    for name, file in _relative_files(stored).items():
        if (folder := next((f for f in folders if os.access(f / file, os.R_OK)), here)) != here:
            located[name] = str(folder / str(stored[name]))
    return located


def _relative_files(parameters: Mapping[str, Any]) -> dict[str, str]:
    files = {name: str(parameters.get(name) or "") for name in _PATHS}
    for name, value in parameters.items():
        if name.endswith(_CODE) and (file := str(value).rpartition(":")[0]).endswith(".py"):
            files[name] = file
    return {name: file for name, file in files.items() if file and file[0] not in "/~"}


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
