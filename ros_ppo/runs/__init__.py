"""The run directory: checkpoints, metrics, report and export."""
