"""A checkpoint's actor as one ONNX file."""

from __future__ import annotations

import json
from pathlib import Path

from ros_ppo.acting.actor import with_weights
from ros_ppo.runs.checkpoints import Checkpoints
from ros_ppo.runs.files import output_path, write_atomically


def export(run_dir: str | Path, output: str | Path, which: str = "latest") -> None:
    """Write the `latest` or `best` actor, with the settings that it was trained under."""
    checkpoint = Checkpoints(run_dir).load(which)
    metadata = {"ros_ppo.settings": json.dumps(checkpoint.record["settings"])}
    model = with_weights(checkpoint.graph, checkpoint.weights, metadata)
    write_atomically(output_path(output, "policy"), model)
