"""The doctor's rules: they compare the live ROS graph with the settings."""
