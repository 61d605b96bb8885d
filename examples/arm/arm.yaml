# A two-joint arm reaches for targets. docs/arm.md has the steps.
/**:
  ros__parameters:
    total_steps: 70000

    observations:
      image.enabled: false
      goal_distance.enabled: false
      arm: {type: joints, topic: joint_states, joints: [shoulder, elbow]}
      target: {type: field, topic: target_offset}  # metres from the tip to the target

    action:
      topic: arm_controller/joint_trajectory
      type: trajectory
      joints: [shoulder, elbow]
      quantity: position_change
      low: [-0.1, -0.1]           # radians in one step
      high: [0.1, 0.1]

    guard:
      min_position: [-1.5, 0.3]
      max_position: [1.5, 2.6]
      max_speed: [1.0, 1.0]       # radians a second

    distance.topic: target_distance
    collision.enabled: false
    task.function: examples/arm/reach.py:reward
    reward.progress: 10.0         # for each metre gained
    episode:
      goal_radius: 0.02
      max_steps: 60

    policy:
      hidden_sizes: [64, 64]
      memory: none
    ppo:
      gamma: 0.9                  # a reach takes about 20 steps
      final_std: 0.1              # wide noise would find the last centimetre, and deployment has none
