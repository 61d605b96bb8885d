# TurtleBot3 Burger with a Raspberry Pi camera, learning to reach goals on a real floor.
# Checked against ROBOTIS's manual and drivers; not run on the robot. docs/robot.md has the steps.
# The robot stays still until `heartbeat` is being published and `guard/arm` has been called.
# The base keeps its last command for as long as its driver runs, so run the guard on the robot.
/**:
  ros__parameters:
    robot:
      radius: 0.11                # a Waffle Pi's is 0.22
      max_acceleration: [1.0, 3.2]
    arena.scanner: {ahead: -0.032, range_min: 0.12, range_max: 3.5, noise: 0.01}  # an LDS-01

    control:
      rate_hz: 5.0                # a step waits for a new scan, and the lidar gives about 5 a second
      sensor_timeout: 0.8

    observations:
      image.topic: camera/image_raw/compressed  # from turtlebot3_bringup's camera.launch.py
      goal_bearing:               # from the goal node, like goal_distance
        topic: goal_bearing
      scan:
        type: scan
        topic: scan
        max_range: 3.5

    action:                       # Twist on Humble and TwistStamped on Jazzy, which is detected
      low: [0.0, -1.0]
      high: [0.18, 1.0]           # a Burger's limits are 0.22 m/s and 2.84 rad/s

    # There is no bumper, so a near return counts as a collision. The LDS-02 is blind below 0.16 m.
    # For a Waffle Pi, add 0.1 here.
    collision:
      topic: scan
      distance: 0.18

    episode:
      reset: none                 # back away, turn and take a new goal
      max_steps: 200

    goal:
      enabled: true
      source: area
      area: [-1.0, -1.0, 1.0, 1.0]  # free floor, in metres from where odometry started

    guard:
      start_disarmed: true
      heartbeat_timeout: 1.0
      command_timeout: 0.45       # just over two periods
      stop_gap: 0.1
      scan_unknown: far           # its lidars give 0 or NaN for open space
      max_acceleration: [1.0, 5.0]  # the base itself would follow any jump of speed
      geofence: [-1.5, -1.5, 1.5, 1.5]
      min_battery: 20.0           # this robot reports its percentage from 0 to 100
