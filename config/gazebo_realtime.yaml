# Real time on Gazebo's clock, for worlds/room.sdf behind ros_gz_bridge (see gazebo_bridge.yaml).
# Nothing is teleported: the robot backs away from what it meets, and the goal node sets the goals.
/**:
  ros__parameters:
    use_sim_time: true
    control:
      mode: realtime
      rate_hz: 5.0                # half the camera's rate, so that each action gets a later frame

    observations:
      goal_bearing:               # the goal is invisible, so the policy needs its direction
        topic: goal_bearing

    collision:                    # Gazebo's contact sensor is silent until it touches: use the scan
      topic: scan
      distance: 0.17

    episode:
      reset: none
      max_steps: 200

    goal:
      enabled: true
      source: list                # free floor between the room's pillars
      points: [1.0, 0.0, -1.0, 1.0, 0.0, -1.0, 1.0, 1.0, -1.0, 0.0, 0.0, 1.0, -0.2, -0.3]

    guard.command_timeout: 0.45   # just over two periods

    gazebo:                       # only for the gazebo node, where it stands in for the bridge
      goal: ""
      obstacles: ""
      keep_out: [0.1, 0.35, 0.2, 0.6, -0.7, 0.2, -0.7, -0.9, 0.2]
