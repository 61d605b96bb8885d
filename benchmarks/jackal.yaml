# The BARN Challenge's robot and rules. It goes after config/navigate.yaml.
/**:
  ros__parameters:
    robot.footprint: "[[0.21, 0.208], [-0.21, 0.208], [-0.21, -0.208], [0.21, -0.208]]"
    action: {low: [-0.5, -2.0], high: [2.0, 2.0]}
    arena.scanner.field_of_view: 4.712
    guard.stop_gap: 0.04
