# A robot of 0.9 x 0.55 m with a 270° lidar in its nose. It goes after config/navigate.yaml.
/**:
  ros__parameters:
    robot.footprint: "[[0.45, 0.275], [-0.45, 0.275], [-0.45, -0.275], [0.45, -0.275]]"
    action: {low: [-0.3, -1.0], high: [0.5, 1.0]}
    arena.scanner: {ahead: 0.45, field_of_view: 4.712}
