# The arena's robot, with its lidar and the direction of its goal. docs/own-learner.md has the steps.
/**:
  ros__parameters:
    observations:
      image.enabled: false
      scan: {type: scan, topic: scan, beams: 24, max_range: 1.0}
      goal_bearing.topic: goal_bearing
    action:
      low: [0.0, -2.0]            # [linear m/s, angular rad/s]
      high: [0.5, 2.0]
