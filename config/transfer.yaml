# A randomised arena for `demo`, over ROS. `pretrain` needs no such file: see docs/gazebo.md.
/**:
  ros__parameters:
    total_steps: 100000
    ppo.final_std: 0.25           # it is scored with no noise, so it learns to do without
    arena.randomize:              # drawn anew for each episode; 0 keeps a thing fixed
      colors: 0.3
      lighting: 0.5
      texture: 0.3
      camera_pose: 0.3
      noise: 0.02
      latency: 0.5
      wheel_slip: 0.1
    augment:                      # what the learner does to the images that it trains on
      brightness: 0.1
