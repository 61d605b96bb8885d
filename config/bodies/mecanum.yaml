# A base of 0.5 x 0.4 m on mecanum wheels. It goes after config/navigate.yaml.
/**:
  ros__parameters:
    robot: {drive: omni, footprint: "[[0.25, 0.2], [-0.25, 0.2], [-0.25, -0.2], [0.25, -0.2]]"}
    action: {low: [-0.5, -0.5, -1.5], high: [0.5, 0.5, 1.5]}
