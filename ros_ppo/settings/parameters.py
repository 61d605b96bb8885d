"""Settings as ROS sees them: a flat set of dotted names."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from ros_ppo.errors import RosPpoError
from ros_ppo.settings.group import Group
from ros_ppo.settings.ranges import RangeSensorSettings
from ros_ppo.settings.robot import RewardSettings
from ros_ppo.settings.schema import Settings
from ros_ppo.settings.sensors import ObservationSettings

REWARD_TERMS = tuple(RewardSettings.model_fields)
REWARD_WEIGHTS = tuple(f"reward.{term}" for term in REWARD_TERMS)
TUNABLE = (
    "ppo.learning_rate",
    "ppo.entropy_bonus",
    "ppo.clip_range",
    "td7.learning_rate",
    *REWARD_WEIGHTS,
)
RENAMED = {
    "arena.robot_radius": "robot.radius",
    "gazebo.robot_radius": "robot.radius",
    "arena.max_acceleration": "robot.max_acceleration",
}
_SWEEP = (
    "the guard sweeps the body along each command. Describe the body with robot.radius or "
    "robot.footprint, and set guard.stop_gap to the metres to leave before it"
)
_READ_WHOLE = (
    "action.joint_states",
    "guard.teleop",
    "guard.scan",
    "guard.pose",
    "guard.battery",
    "goal.pose",
    "goal.scan",
)
REMOVED = {
    "guard.stop_distance": _SWEEP,
    "guard.stop_angle": _SWEEP,
    "episode.results_file": "use `ros-ppo eval RUN_DIR`, which writes scores.json in the run",
    **{f"{source}.field": "it had no effect, so delete it" for source in _READ_WHOLE},
}
_DECLARED_BY_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_OWN = "algorithm_parameters."
NAMED_GROUPS: dict[str, type[Group]] = {
    "observations": ObservationSettings,
    "ranges": RangeSensorSettings,
}
"""The groups whose members the user names."""
_MOST_MEMBERS = 64
_LONGEST_SHOWN = 80
_Group = TypeVar("_Group", bound=Group)
# Not settings: they describe the file that holds the settings. See `stored.py`.
FORMAT_NAME, FOLDER_NAME = MARKERS = "stored.format", "stored.working_dir"


def describe(given: Iterable[str]) -> dict[str, FieldInfo]:
    """Return each parameter's definition. `given` has a name in each group that the user named."""
    fields, names = _fields(Settings, ""), list(given)
    own = [name for name in names if name.startswith(_OWN)]
    fields |= dict.fromkeys(own, fields.pop("algorithm_parameters"))
    for group, kind in NAMED_GROUPS.items():
        del fields[group]
        members = dict.fromkeys(
            name.split(".")[1] for name in names if name.startswith(f"{group}.")
        )
        if len(members) > _MOST_MEMBERS:
            raise RosPpoError(f"{group}: there can be at most {_MOST_MEMBERS}")
        for member in members:
            fields.update(_fields(kind, f"{group}.{member}."))
    return fields


def _fields(group: type[Group], prefix: str) -> dict[str, FieldInfo]:
    fields = {}
    for name, field in group.model_fields.items():
        if isinstance(field.default, Group):
            fields.update(_fields(type(field.default), f"{prefix}{name}."))
        else:
            fields[prefix + name] = field
    return fields


def allowed_values(field: FieldInfo) -> str:
    """Return a parameter's range or choices, in words."""
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    signs = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "max_length": "entries <="}
    return ", ".join(
        f"{sign} {getattr(limit, kind)}"
        for limit in field.metadata
        for kind, sign in signs.items()
        if hasattr(limit, kind)
    )


def from_parameters(parameters: Mapping[str, Any]) -> Settings:
    """Validate parameters. The error is one line that names the first bad one."""
    uses_sim_time(parameters)
    given = {k: v for k, v in parameters.items() if not (declared_by_ros(k) or k in MARKERS)}
    tree = Settings().model_dump()
    usual = [
        *(f"observations.{name}" for name in tree["observations"]),
        "ranges.NAME",
        f"{_OWN}NAME",
    ]
    return _validated(Settings, tree, given, describe([*given, *usual]))


def algorithm_parameters(group: type[_Group], settings: Settings) -> _Group:
    """Validate `algorithm_parameters.*` against the group that an algorithm declares."""
    given = {_OWN + name: value for name, value in settings.algorithm_parameters.items()}
    if given and not group.model_fields:
        raise RosPpoError(f"{min(given)} is set, but {settings.algorithm} declares no parameters")
    return _validated(group, {}, given, _fields(group, _OWN), _OWN)


def _validated(
    model: type[_Group],
    tree: dict[str, Any],
    given: Mapping[str, Any],
    known: Mapping[str, FieldInfo],
    prefix: str = "",
) -> _Group:
    """Put the given values into the nested `tree`, and build the model from it."""
    for name, value in given.items():
        if name in RENAMED:
            raise RosPpoError(f"the parameter {name} is now called {RENAMED[name]}")
        if name in REMOVED:
            raise RosPpoError(f"the parameter {name} was removed: {REMOVED[name]}")
        if name not in known:
            if inside := next((each for each in known if each.startswith(f"{name}.")), None):
                if value is None and name != "observations":  # Its contents are commented out.
                    continue
                raise RosPpoError(f"{name} is a group: set the parameters in it, such as {inside}")
            raise RosPpoError(f"unknown parameter {name}: did you mean {_nearest(name, known)}?")
        *groups, leaf = name.removeprefix(prefix).split(".", 1 if name.startswith(_OWN) else -1)
        branch = tree
        for group in groups:
            branch = branch.setdefault(group, {})
        branch[leaf] = _as_declared(value, known[name])
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        raise RosPpoError(_explain(error.errors()[0], prefix, given, known)) from None


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    return from_parameters({**settings.flat(), **changes})


def declared_by_ros(name: str) -> bool:
    return name.split(".")[0] in _DECLARED_BY_ROS


def uses_sim_time(parameters: Mapping[str, Any]) -> bool:
    value = parameters.get("use_sim_time", False)
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise RosPpoError(f"parameter use_sim_time is {value!r}: write true or false") from None


def _as_declared(value: Any, field: FieldInfo) -> Any:
    # ROS has no empty list, so an empty value stands for one.
    if isinstance(field.default, tuple) and value in (None, ""):
        return ()
    if field.annotation == tuple[str, ...] and isinstance(value, list):
        return [_as_text(each) for each in value]
    return _as_text(value) if field.annotation is str else value


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _nearest(name: str, known: Iterable[str]) -> str:
    def similarity(candidate: str) -> float:
        whole = difflib.SequenceMatcher(None, name[:_LONGEST_SHOWN], candidate).ratio()
        return whole + 0.5 * (name.split(".")[-1] == candidate.split(".")[-1])

    return max(known, key=similarity)


def _explain(
    error: Any, prefix: str, given: Mapping[str, Any], known: Mapping[str, FieldInfo]
) -> str:
    place = prefix + ".".join(map(str, error["loc"]))
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    name = next((name for name in given if f"{place}.".startswith(f"{name}.")), None)
    if name is None:
        return f"{place}: {problem}" if place else problem
    shown = "empty" if given[name] is None else repr(given[name])
    if len(shown) > _LONGEST_SHOWN:
        shown = f"{shown[:_LONGEST_SHOWN]}..."
    line = f"parameter {name} is {shown}: {problem}"
    if error["type"] == "literal_error" and get_origin(known[name].annotation) is Literal:
        line += f"; did you mean {_nearest(str(given[name]), get_args(known[name].annotation))}?"
    return line
