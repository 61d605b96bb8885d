# `make gazebo`: the shipped room, one exact step for each command. docs/gazebo.md has the details.
/**:
  ros__parameters:
    total_steps: 40000
    control:
      mode: lockstep
      rate_hz: 10.0               # the world's camera has this update_rate
      lockstep_timeout: 10.0      # the first laser scan, if one is asked for, is slow
