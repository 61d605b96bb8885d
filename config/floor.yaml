# The arena as a real floor: it runs freely, its camera is late, nothing resets it, and the goal is
# invisible. Try it with `ros-ppo demo --params-file config/floor.yaml`.
/**:
  ros__parameters:
    use_sim_time: true
    total_steps: 40000
    control.mode: realtime

    observations:
      goal_bearing.topic: goal_bearing  # from the goal node, like goal_distance
      scan: {type: scan, topic: scan, beams: 18, max_range: 1.5}

    episode.reset: none           # back away, turn and take a new goal
    goal:
      enabled: true
      area: [-1.1, -1.1, 1.1, 1.1]
    guard.stop_distance: 0.2

    arena:
      goal: false
      reset_service: false
      latency: 0.03               # seconds from a frame's capture to its publication
      speed: 10.0                 # times real time; lower it if the machine cannot keep up
