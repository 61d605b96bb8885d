# Changes to nav2_mppi.yaml for config/bodies/car.yaml, from a search in depot with seed 1.
controller_server:
  ros__parameters:
    controller_frequency: 10.0
    FollowPath:
      inversion_xy_tolerance: 0.35
      inversion_yaw_tolerance: 0.7
      temperature: 0.085
      gamma: 0.0036
      vx_std: 1.2
      wz_std: 0.73
      model_dt: 0.1
      time_steps: 13
      prune_distance: 3.0
      enforce_path_inversion: true
      CostCritic: {cost_weight: 6.0, near_goal_distance: 1.1, trajectory_point_step: 1}
      PathFollowCritic: {cost_weight: 4.1, offset_from_furthest: 6, threshold_to_consider: 0.92}
      PathAlignCritic: {cost_weight: 7.7, offset_from_furthest: 11, use_path_orientations: true}
      GoalCritic: {cost_weight: 3.6, threshold_to_consider: 1.5}
      PathAngleCritic: {cost_weight: 2.8, mode: 2}
      GoalAngleCritic: {cost_weight: 11.0, threshold_to_consider: 1.1}
      PreferForwardCritic: {enabled: false}

local_costmap:
  local_costmap:
    ros__parameters:
      width: 6
      height: 6
      footprint_padding: 0.06
      inflation_layer: {cost_scaling_factor: 5.0}

global_costmap:
  global_costmap:
    ros__parameters: {footprint_padding: 0.06}

planner_server:
  ros__parameters:
    GridBased: {minimum_turning_radius: 1.0}   # wider than the car's, so that it can correct errors
