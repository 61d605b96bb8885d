"""Hints: observations that a network learns to predict, and that no network is given."""

from __future__ import annotations

from ros_ppo.settings.ranges import TEACHER, VIEW
from ros_ppo.settings.schema import Settings
from ros_ppo.settings.sensors import ObservationSettings
from ros_ppo.settings.view import VIEW_HEIGHT, VIEW_WIDTH
from ros_ppo.spec import HINT

_BEARING = ObservationSettings(topic="goal_bearing")
# Wider than the camera's view, so that the memory keeps what the robot is passing.
_SCAN = ObservationSettings(type="scan", topic="scan", beams=12, field_of_view=2.8, max_range=4.0)
_VIEW = ObservationSettings(type="image", topic=VIEW, width=VIEW_WIDTH, height=VIEW_HEIGHT)
_TEACHER = ObservationSettings(topic=TEACHER)
VIEW_HINT, TEACHER_HINT = f"{HINT}{VIEW}", f"{HINT}{TEACHER}"


def actor_hints(settings: Settings) -> dict[str, ObservationSettings]:
    """Return what the actor learns to predict: the user's hints, or else those of the arena."""
    hints = {k: each for k, each in settings.observations.items() if each.enabled and each.hint}
    in_arena = settings.policy.hints and settings.evaluation.arena
    if not hints and in_arena and settings.has_camera:
        hints = {"bearing": _BEARING, "scan": _SCAN} if settings.distance.topic else {"scan": _SCAN}
    return {HINT + name: each for name, each in sorted(hints.items())}


def all_hints(settings: Settings) -> dict[str, ObservationSettings]:
    samples = {VIEW_HINT: _VIEW, TEACHER_HINT: _TEACHER} if settings.teachers else {}
    return actor_hints(settings) | samples


def with_hints(settings: Settings) -> Settings:
    """Return the settings to collect experience with. They are not valid as a user's settings."""
    hidden = {"hint": False, "critic_only": True}
    hints = {name: each.model_copy(update=hidden) for name, each in all_hints(settings).items()}
    return settings.model_copy(update={"observations": settings.observations | hints})


def without_teachers(settings: Settings) -> dict[str, str]:
    """Return the parameters that leave out the sensors which only teach."""
    return {f"ranges.{name}.topic": "" for name in settings.teachers}


def hint_size(settings: Settings) -> int:
    """Return how many numbers the actor predicts: one for each sector, and two for an angle."""
    return sum(each.beams if each.type == "scan" else 2 for each in actor_hints(settings).values())
