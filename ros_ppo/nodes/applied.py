"""`guard/applied`: a `DiagnosticStatus` with the reason in `message`, the command in `values`.

Its `hardware_id` names an input that is at fault, and what is wrong with it.
"""

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from ros_ppo.safety.reasons import AS_ASKED, Applied

TOPIC = "guard/applied"
TYPE = DiagnosticStatus


def to_message(applied: Applied) -> DiagnosticStatus:
    return DiagnosticStatus(
        name="guard",
        level=DiagnosticStatus.OK if applied.reason == AS_ASKED else DiagnosticStatus.WARN,
        message=applied.reason,
        hardware_id=applied.cause,
        values=[
            KeyValue(key=f"command[{index}]", value=repr(value))
            for index, value in enumerate(applied.command.tolist())
        ],
    )


def from_message(message: DiagnosticStatus) -> Applied:
    command = np.array([float(each.value) for each in message.values])
    return Applied(command, message.message, message.hardware_id)
