"""The `ros-ppo` command."""
