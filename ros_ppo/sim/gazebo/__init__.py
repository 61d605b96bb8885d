"""A robot in Gazebo, through its own transport."""
