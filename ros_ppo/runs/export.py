"""A checkpoint's actor as one ONNX file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.files import output_path, write_atomically


def export(run_dir: str | Path, output: str | Path, which: str | None = None) -> dict[str, Any]:
    """Write an actor, with the settings that it was trained under. Return which, and its step."""
    name, checkpoint = Checkpoints(run_dir).chosen(which)
    metadata = {"ros_ppo.settings": json.dumps(checkpoint.record["settings"])}
    write_atomically(output_path(output, "policy"), checkpoint.model(metadata))
    return {"checkpoint": name, "step": checkpoint.record["step"]}
