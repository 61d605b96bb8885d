# A car of 0.55 x 0.3 m, whose origin is the middle of its rear axle. It goes after config/navigate.yaml.
/**:
  ros__parameters:
    robot:
      footprint: "[[0.45, 0.15], [-0.1, 0.15], [-0.1, -0.15], [0.45, -0.15]]"
      drive: ackermann
      min_turning_radius: 0.8
      wheelbase: 0.33             # for a base that takes AckermannDriveStamped
    action: {low: [-0.75, -1.9], high: [1.5, 1.9]}
