# The randomisation of `pretrain` at a `pretrain.variation` of 1.
/**:
  ros__parameters:
    arena.randomize:
      colors: 0.4
      lighting: 0.8
      texture: 0.4
      camera_pose: 0.4
      noise: 0.03
      latency: 0.8
      motor_lag: 0.8
      wheel_slip: 0.15
