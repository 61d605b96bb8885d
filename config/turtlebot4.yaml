# TurtleBot 4, undocked, learning to reach goals on a real floor.
# Checked against its manual and the Create 3's; not run on the robot. docs/robot.md has the steps.
# The robot stays still until `heartbeat` is being published and `guard/arm` has been called.
# Under a discovery server, set ROS_SUPER_CLIENT=true, so that types and QoS can be detected.
/**:
  ros__parameters:
    robot:
      radius: 0.175
      max_acceleration: [0.9, 3.2]
    arena.scanner: {ahead: -0.04, range_min: 0.15, range_max: 12.0, noise: 0.01}  # an RPLIDAR A1

    control:
      rate_hz: 5.0                # a step waits for a new scan, so stay below the lidar's rate
      sensor_timeout: 0.8

    observations:
      image.topic: oakd/rgb/preview/image_raw
      goal_bearing:               # from the goal node, like goal_distance
        topic: goal_bearing
      scan:
        type: scan
        topic: scan

    action:                       # Twist on Humble and TwistStamped on Jazzy, which is detected
      low: [0.0, -1.0]
      high: [0.25, 1.0]           # the base allows 0.306 m/s with its cliff safety on

    # A stock robot does not republish its base's hazard_detection, so a near return counts as a
    # collision. To use the bumper instead, enable that topic in create3_republisher's parameters,
    # install irobot_create_msgs, and set `topic: hazard_detection` and `hazard_types: [1, 2, 3, 4]`
    # (bump, cliff, stall and wheel drop).
    collision:
      topic: scan
      distance: 0.25              # the lidar sits 0.04 m behind the middle, 0.215 from the bumper

    episode:
      reset: none                 # back away, turn and take a new goal
      back_away: 0.1              # the base has no rear cliff sensor, and reverses only a little
      max_steps: 200

    goal:
      enabled: true
      source: area
      area: [-1.0, -1.0, 1.0, 1.0]  # free floor, in metres from where odometry started

    guard:
      start_disarmed: true
      heartbeat_timeout: 1.0
      command_timeout: 0.45       # just over two periods
      stop_gap: 0.13
      scan_yaw: 1.5708            # as on TF: the lidar is mounted a quarter turn to the left
      geofence: [-1.5, -1.5, 1.5, 1.5]
      min_battery: 0.2
