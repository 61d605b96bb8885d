"""`guard/applied`: a `DiagnosticStatus` whose message is the reason, and values the command."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from ros_ppo.safety.guard import Applied
from ros_ppo.safety.reasons import AS_ASKED

TOPIC = "guard/applied"
TYPE = DiagnosticStatus


def to_message(applied: Applied) -> DiagnosticStatus:
    return DiagnosticStatus(
        name="guard",
        level=DiagnosticStatus.OK if applied.reason == AS_ASKED else DiagnosticStatus.WARN,
        message=applied.reason,
        values=[
            KeyValue(key=f"command[{index}]", value=repr(value))
            for index, value in enumerate(applied.command.tolist())
        ],
    )


def from_message(message: DiagnosticStatus) -> Applied:
    return Applied(np.array([float(each.value) for each in message.values]), message.message)
