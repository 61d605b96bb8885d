"""The rules that span groups of parameters. Each raises `ValueError`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ros_ppo.settings.navigation import ROUTE
from ros_ppo.settings.ranges import RANGES

if TYPE_CHECKING:
    from ros_ppo.settings.schema import Settings

# The actor's graph and the team's critic have inputs and outputs of these names.
_RESERVED_NAMES = ("action", "action_mask", "distribution", "memory", "next_memory", "team_state")
_MOST_PIXELS = 4096 * 2160


def check(settings: Settings) -> None:
    _check_ranges(settings)
    _check_sweeps(settings)
    _check_poses(settings)
    _check_observations(settings)
    _check_action(settings)
    if not settings.follows_poses:
        _check_shaping(settings)


def _check_observations(settings: Settings) -> None:
    for name, each in settings.observations.items():
        if not each.enabled:
            continue
        if each.hint and (each.type not in ("scan", "field") or each.frames > 1):
            raise ValueError(f"observations.{name}.hint needs one frame of a scan or an angle")
        if not name.isidentifier() or name in _RESERVED_NAMES:
            raise ValueError(f"observations.{name}: that name cannot be used, choose another")
        if not each.topic and each.type != "last_action":
            raise ValueError(f"observations.{name}.topic is missing")
        settings.mounting(each.topic)
        if each.clearances and (each.encoder or (each.type, each.sectors_by) != ("scan", "angle")):
            raise ValueError(
                f"observations.{name}.clearances needs a scan by angle, and no encoder"
            )
        if each.width * each.height * each.frames > _MOST_PIXELS:
            raise ValueError(
                f"observations.{name}: width x height x frames can be at most {_MOST_PIXELS}"
            )
    if all(each.critic_only for each in settings.enabled_observations.values()):
        raise ValueError("observations: the actor needs at least one")


def _check_action(settings: Settings) -> None:
    if settings.lockstep and settings.episode.reset != "service":
        raise ValueError("episode.reset must be service when control.mode is lockstep")
    if settings.episode.reset == "none" and (settings.action.drives_joints or settings.team.robots):
        raise ValueError("episode.reset none backs away, which needs one robot and a twist")
    size = {"differential": 2, "omni": 3, "ackermann": 2}.get(settings.robot.drive)
    if size and (settings.action.drives_joints or size != len(settings.action.low)):
        raise ValueError(f"robot.drive {settings.robot.drive} needs a twist of {size} dimensions")
    if settings.action.type == "ackermann" and not settings.robot.steers:
        raise ValueError("action.type ackermann needs robot.drive ackermann and robot.wheelbase")
    for name in ("max_acceleration", "max_speed", "min_position", "max_position"):
        if len(getattr(settings.guard, name)) not in (0, len(settings.action.low)):
            raise ValueError(f"guard.{name} needs an entry for each one of action.low")


def _check_shaping(settings: Settings) -> None:
    if settings.shaping.near_miss and (
        settings.action.drives_joints or not settings.scan_observations
    ):
        raise ValueError("shaping.near_miss needs a twist, and an observation of type scan")
    if settings.shaping.intrusion and not settings.sweeps_observation:
        raise ValueError("shaping.intrusion needs an observation of type sweeps")
    if settings.shaping.idle and settings.action.drives_joints:
        raise ValueError("shaping.idle needs a twist")
    if settings.shaping.off_course and not settings.bearing_observation:
        raise ValueError("shaping.off_course needs an observation of the topic goal_bearing")


def _check_poses(settings: Settings) -> None:
    if not settings.follows_poses:
        return
    if settings.action.drives_joints or settings.team.robots or settings.sweeps_observation:
        raise ValueError("goal.route poses needs one mobile robot, and no sweeps observation")
    if settings.action.high[0] <= 0 or not settings.action.low[-1] < 0 < settings.action.high[-1]:
        raise ValueError("goal.route poses needs an action that drives ahead and turns both ways")
    if ROUTE in settings.observations:
        raise ValueError(
            f"observations.{ROUTE}: goal.route poses uses that name, so choose another"
        )


def _check_ranges(settings: Settings) -> None:
    if not (sensors := settings.range_sensors):
        return
    if settings.lockstep or settings.team.robots or settings.action.drives_joints:
        raise ValueError("ranges needs one mobile robot, and control.mode realtime")
    if not settings.guard.pose.topic:
        raise ValueError("ranges remembers obstacles by odometry, so set guard.pose.topic")
    if settings.guard.stop_gap and settings.guard.scan.topic != RANGES:
        raise ValueError("ranges lists sensors, so set guard.scan.topic to ranges")
    colour = [each for each in sensors.values() if each.type == "image"]
    for name, each in sensors.items():
        if each.topic == RANGES:
            raise ValueError(f"ranges.{name}.topic is the merged scan itself")
        if each.teacher and (each.type == "image" or len(colour) > 1):
            raise ValueError(f"ranges.{name}.teacher is no colour camera, and can teach only one")


def _check_sweeps(settings: Settings) -> None:
    for name, each in settings.enabled_observations.items():
        if each.type != "sweeps":
            continue
        if settings.action.drives_joints or not (
            settings.action.commands and settings.guard.pose.topic
        ):
            raise ValueError(f"observations.{name} needs action.levels, and guard.pose.topic")
        if name != settings.sweeps_observation or each.frames > 1 or each.critic_only:
            raise ValueError(f"observations.{name}: the actor takes one frame of one sweeps")
