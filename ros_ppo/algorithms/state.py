from ros_ppo.models.devices import choose_device

__all__ = ["choose_device"]
