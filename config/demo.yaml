# `make demo`: the built-in arena, one step for each command. docs/parameters.md lists the rest.
/**:
  ros__parameters:
    total_steps: 150000
    control.mode: lockstep
    action:                       # brisker than the defaults, which are meant for a real floor
      low: [0.0, -2.0]            # [linear m/s, angular rad/s]
      high: [0.5, 2.0]
