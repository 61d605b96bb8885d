"""The body, the drives, and the sweep of a body along a command. Batched, with no ROS or torch."""
