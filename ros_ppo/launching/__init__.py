"""What the launch files share. Only `description` needs ROS's launch packages."""
