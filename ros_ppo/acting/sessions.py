"""Opens ONNX models."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnxruntime

from ros_ppo.errors import RosPpoError


def open_session(model: bytes | Path) -> Any:
    """Open a model on one thread. A model file may have its weights in a separate file."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise RosPpoError(f"not a usable ONNX model: {' '.join(str(error).split())}") from None
