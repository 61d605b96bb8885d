# The arena as a real floor: it runs freely, its camera is late, nothing resets it, and the goal is
# invisible. Try it with `ros-ppo demo --params-file config/floor.yaml`.
/**:
  ros__parameters:
    use_sim_time: true
    total_steps: 30000
    control.mode: realtime

    observations:
      goal_bearing.topic: goal_bearing  # from the goal node, like goal_distance
      scan: {type: scan, topic: scan, beams: 18, max_range: 1.5}

    episode.reset: none           # back away, turn and take a new goal
    goal:
      enabled: true
      area: [-1.1, -1.1, 1.1, 1.1]
    guard.stop_gap: 0.08

    # One robot's steps are few, and the bearing and the scan say most: a small network, in which
    # the camera does not drown them, with a short horizon.
    policy: {hidden_sizes: [64, 64], activation: relu, image_features: 16, memory: none}
    ppo: {learning_rate: 0.002, gamma: 0.94, gae_lambda: 0.8}
    reward: {progress: 3.0, collision: -5.0}

    arena:
      goal: false
      reset_service: false
      latency: 0.03               # seconds from a frame's capture to its publication
      speed: 10.0                 # times real time; lower it if the machine cannot keep up
