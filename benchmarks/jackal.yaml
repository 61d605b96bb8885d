# The BARN Challenge's robot and rules. It goes after config/navigate.yaml.
/**:
  ros__parameters:
    action: {low: [0.0, -2.0], high: [2.0, 2.0]}
    robot.radius: 0.27
    arena:
      scanner.field_of_view: 4.712
      obstacles: 0
    collision.topic: collision    # any contact fails, and nothing else does
    guard.stop_gap: 0.0
    observations.scan: {field_of_view: 4.712, max_range: 3.0}
    observations.near.max_range: 1.2
    shaping.near_miss: 12.0       # a step earns four times as much at this speed
    episode: {goal_radius: 1.0, max_steps: 1000}
