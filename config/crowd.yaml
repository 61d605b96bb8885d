# A round lidar robot among people, for `pretrain` and `deploy` alike. docs/crowds.md has the steps.
# It reads `scan` and `odom`, and takes goals from `goal_pose`. It starts armed, with no heartbeat.
/**:
  ros__parameters:
    total_steps: 1800000

    # Your robot.
    robot:
      radius: 0.25
      max_acceleration: [2.0, 6.0]  # [m/s², rad/s²]; the guard relies on it for braking
    action:
      low: [0.0, -2.0]            # [linear m/s, angular rad/s]
      high: [1.0, 2.0]
      levels: [4, 7]              # the policy picks one of these 28 commands
    guard:
      stop_gap: 0.04              # metres that the guard leaves before what the scanner shows
      patience: 3.0               # a person who blocks the way is gone by then
    collision.topic: scan         # a return that touches the body

    arena:
      scanner: {rays: 360, range_max: 8.0, noise: 0.01}
      buildings: 48               # half of the robots train in these,
      people: 6                   # with so many people in each,
      obstacles: 3
      crowd: {square: true, yielding: 0.25}   # and the other half cross a crowded square
      randomize: {latency: 0.5, motor_lag: 0.5, wheel_slip: 0.05}
      localization_error: 0.04

    observations:
      image.enabled: false
      sweeps: {type: sweeps, topic: scan}
      scan: {type: scan, topic: scan, beams: 32, max_range: 2.0}
      goal_distance.limit: 3.0    # so that long routes look like the ones it trained on
      goal_bearing.topic: goal_bearing
      goal_bearing_far.topic: goal_bearing_far
      speed: {topic: odom, field: twist.twist.linear.x}

    goal: {enabled: true, source: rviz, plan_without_map: true}
    episode: {reset: none, max_steps: 400}

    # Learning.
    reward: {progress: 1.5, success: 3.0, collision: -25.0, step: -0.01}
    shaping: {near_miss: 0.5, intrusion: 1.0, off_course: 0.02, idle: 0.3}   # with less idle, some seeds stop for good before a narrow gap
    policy: {hidden_sizes: [64, 64], activation: elu}
    evaluation: {checks: 1, episodes: 200}   # too few to tell the last weights from earlier, worse ones
    rollout: {steps: 4096, segment_steps: 32}
    ppo:
      learning_rate: 0.003
      minibatch_size: 512
      gamma: 0.97
      gae_lambda: 0.85
      entropy_bonus: 0.0
      epochs: 2
      value_weight: 1.0
