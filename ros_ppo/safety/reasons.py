"""Why the guard's output differs from its input, as `guard/applied` spells it."""

from typing import NamedTuple

from ros_ppo.spec import Array

AS_ASKED = "as_asked"
LIMITED = "limited"
SILENT = "silent"
INVALID = "invalid"
TELEOP = "teleop"
OBSTACLE = "obstacle"
UNSEEN = "unseen"
GEOFENCE = "geofence"
SCAN_BLIND = "scan_blind"
ESTOP = "estop"

# These are penalised and end the episode, as a collision does.
CAUSED_BY_POLICY = (OBSTACLE, UNSEEN, GEOFENCE)

# The policy did not cause these. Each text says what ends the hold.
HOLDS = {
    "estop": "the emergency stop to be released (false on estop)",
    "disarmed": "the guard to be armed (call guard/arm)",
    "heartbeat": "the operator's heartbeat",
    "battery": "the battery to be charged, and reported",
    "scan_blind": "the guard's scanner to see",
    "scan_stale": "a scan to reach the guard",
    "pose_stale": "a pose to reach the guard",
    "joints_stale": "the joints' positions to reach the guard",
    "no_base": "the base to listen to the guard",
}
# A trip that someone sent ends with these, so that the robot does not drive off when they are over.
OPERATORS_STOPS = (ESTOP, "disarmed", "heartbeat", "battery")


class Applied(NamedTuple):
    """An empty `command` is not sent. `cause` says what is wrong with an input."""

    command: Array
    reason: str
    cause: str = ""
    stops: bool = False


def awaited_by(reason: str, cause: str = "") -> str | None:
    """Return what ends a hold, to follow "waiting for"; or None for any other reason."""
    awaited = HOLDS.get(reason)
    return f"{awaited} ({cause})" if awaited and cause else awaited
