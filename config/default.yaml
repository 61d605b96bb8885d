# The parameters that most robots need to look at, each at its default. Copy this file and edit it.
# docs/parameters.md lists them all. For a real robot, start from turtlebot3.yaml, which turns on
# arming, the heartbeat and the guard's braking.
/**:
  ros__parameters:
    total_steps: 100000
    algorithm: ppo                # td7 needs fewer steps of the robot, and more computing

    robot.radius: 0.12            # metres; or robot.footprint, as in Nav2

    control:
      mode: realtime              # or lockstep, for a simulator that steps once for each command
      rate_hz: 10.0
      sensor_timeout: 0.5         # seconds of silence from a sensor that stop the robot

    observations:                 # what the policy sees; add more under names of your choice
      image:
        type: image
        topic: camera/image_raw
        width: 32                 # frames of any size are resized to this
        height: 32
      goal_distance:
        type: field
        topic: goal_distance

    action:
      topic: cmd_vel
      type: auto                  # Twist or TwistStamped, whichever the base subscribes to
      low: [0.0, -1.0]            # [linear m/s, angular rad/s]
      high: [0.2, 1.0]

    distance.topic: goal_distance # gives progress and success
    collision:
      enabled: true
      topic: collision

    episode:
      goal_radius: 0.3            # metres
      max_steps: 300
      reset: service              # or operator, or none to back away and turn

    reward:
      progress: 1.0               # for each metre gained
      success: 4.0
      collision: -3.0
      step: -0.01
