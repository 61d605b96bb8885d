# A round robot with one depth camera, and no lidar, for `pretrain` and `deploy` alike.
# It reads `camera/depth/image_raw`, `camera/depth/camera_info` and `odom`, and takes goals from
# `goal_pose`. It needs no map, and starts armed. docs/camera.md has the steps.
/**:
  ros__parameters:
    total_steps: 500000

    # Your robot.
    robot:
      radius: 0.18
      height: 0.4                 # it passes under what is higher
      max_acceleration: [2.0, 6.0]  # [m/s², rad/s²]; the guard relies on it for braking
    action:
      low: [0.0, -1.5]            # [linear m/s, angular rad/s]
      high: [0.5, 1.5]
    ranges.depth: {type: depth, topic: camera/depth/image_raw}
    arena:
      camera: {height: 0.3, pitch: 0.1, field_of_view: 1.5, range_min: 0.2}
      width: 80                   # of the simulated camera; yours may have any size
      height: 60
      buildings: 64
      furnished: true
      obstacles: 1
      randomize: {depth_holes: 0.35, latency: 0.5, motor_lag: 0.5, wheel_slip: 0.05}
      odometry_drift: 0.02

    # The guard, the planner and the policy all read the scan that the ranges node makes.
    control.mode: realtime
    guard: {stop_gap: 0.06, scan.topic: ranges}
    collision.topic: ranges
    goal: {enabled: true, source: rviz, plan_without_map: true, scan.topic: ranges}
    episode: {reset: none, max_steps: 400}
    observations:
      image.enabled: false
      scan: {type: scan, topic: ranges, beams: 8, max_range: 2.0}
      near: {type: scan, topic: ranges, beams: 40, max_range: 0.6, field_of_view: 3.93, clearances: true}
      goal_distance.limit: 3.0
      goal_bearing.topic: goal_bearing
      goal_bearing_far.topic: goal_bearing_far
      speed: {topic: odom, field: twist.twist.linear.x}
      turn_rate: {topic: odom, field: twist.twist.angular.z}

    # Learning.
    reward: {progress: 5.0, success: 10.0, collision: -20.0, step: -0.02}
    shaping: {near_miss: 3.0, off_course: 0.2, idle: 1.0}
    policy: {hidden_sizes: [64, 64], activation: elu, initial_std: 0.5}
    evaluation.checks: 0
    ppo:
      learning_rate: 0.0015
      minibatch_size: 512
      gamma: 0.96
      gae_lambda: 0.8
      final_std: 0.1
      entropy_bonus: 0.0
      epochs: 4
      saturation_weight: 0.005
      value_weight: 1.0
