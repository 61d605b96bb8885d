# `make gazebo`: the shipped room, one exact step for each command. docs/gazebo.md has the details.
/**:
  ros__parameters:
    total_steps: 80000
    control:
      mode: lockstep
      rate_hz: 10.0               # the world's camera has this update_rate
      lockstep_timeout: 10.0      # the first laser scan, if one is asked for, is slow
    action:                       # as in demo.yaml, so that a policy can move between the two
      low: [0.0, -2.0]
      high: [0.5, 2.0]
