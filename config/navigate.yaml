# A round lidar robot in a building, for `pretrain` and `deploy` alike. docs/navigation.md has the steps.
# It reads `scan` and `odom`, and takes goals from `goal_pose`. It starts armed, with no heartbeat.
/**:
  ros__parameters:
    total_steps: 500000

    # Your robot.
    robot:
      radius: 0.18                # or a footprint, as in Nav2: "[[0.3, 0.2], [-0.3, 0.2], ...]"
      max_acceleration: [2.0, 6.0]  # [m/s², rad/s²]; the guard relies on it for braking
    action:
      low: [0.0, -1.5]            # [linear m/s, angular rad/s]
      high: [0.5, 1.5]
    guard.stop_gap: 0.1           # metres that the guard leaves before what the scanner shows
    collision.topic: scan         # a return that touches the body

    arena:
      scanner: {rays: 120, range_max: 4.0, noise: 0.005}
      buildings: 48               # generated; with a map, half of the robots train in these
      obstacles: 3                # boxes along each trip, which the map does not show
      randomize: {latency: 0.5, motor_lag: 0.5, wheel_slip: 0.05}
      localization_error: 0.04

    observations:
      image.enabled: false
      scan: {type: scan, topic: scan, beams: 8, max_range: 2.0}
      near: {type: scan, topic: scan, beams: 40, max_range: 0.6, field_of_view: 3.93, clearances: true}
      goal_distance.limit: 3.0    # so that long routes look like the ones it trained on
      goal_bearing.topic: goal_bearing
      goal_bearing_far.topic: goal_bearing_far
      speed: {topic: odom, field: twist.twist.linear.x}
      turn_rate: {topic: odom, field: twist.twist.angular.z}

    goal: {enabled: true, source: rviz, plan_without_map: true, route: auto}
    episode: {reset: none, max_steps: 800}

    # Learning.
    # The route gives the direction, so a short horizon is enough, and it learns in fewer steps.
    reward: {progress: 5.0, success: 10.0, collision: -20.0, step: -0.02}
    shaping: {near_miss: 3.0, off_course: 0.2, idle: 1.0}
    policy: {hidden_sizes: [64, 64], activation: elu, initial_std: 0.5}
    evaluation: {checks: 1, episodes: 200}   # too few to tell the last weights from earlier, worse ones
    ppo:
      learning_rate: 0.0015
      minibatch_size: 512
      gamma: 0.96
      gae_lambda: 0.8
      final_std: 0.1
      entropy_bonus: 0.0
      epochs: 4
      saturation_weight: 0.005    # standing still and top speed are both on a bound
      value_weight: 1.0
