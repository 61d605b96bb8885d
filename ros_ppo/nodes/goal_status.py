"""`goal_status`: a latched `DiagnosticStatus` whose message is the state of the trip."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from ros_ppo.navigation.goal_state import GoalStatus

TOPIC = "goal_status"
TYPE = DiagnosticStatus


def to_message(status: GoalStatus) -> DiagnosticStatus:
    values = status._asdict()
    wrong = status.state in ("refused", "failed")
    return DiagnosticStatus(
        name="goal",
        level=DiagnosticStatus.WARN if wrong else DiagnosticStatus.OK,
        message=values.pop("state"),
        values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
    )


def from_message(message: Any) -> GoalStatus:
    values = {each.key: each.value for each in message.values}
    return GoalStatus(
        message.message,
        values["waiting_for"],
        int(values["trip"]),
        values["supervised"] == "True",
        float(values["heading_error"]),
    )
