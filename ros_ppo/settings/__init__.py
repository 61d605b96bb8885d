"""One typed definition of every parameter: its default, range and description."""

from ros_ppo.settings.layers import load_settings
from ros_ppo.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
