# Changes to nav2_mppi.yaml for config/bodies/mecanum.yaml, from a search in small_house with seed 1.
controller_server:
  ros__parameters:
    controller_frequency: 10.0
    FollowPath:
      temperature: 0.44
      gamma: 0.0036
      vx_std: 0.31
      wz_std: 0.69
      vy_std: 0.34
      model_dt: 0.1
      time_steps: 14
      prune_distance: 1.8
      CostCritic: {cost_weight: 2.0, near_goal_distance: 1.0, trajectory_point_step: 1}
      PathFollowCritic: {cost_weight: 12.0, offset_from_furthest: 8, threshold_to_consider: 1.1}
      PathAlignCritic: {cost_weight: 5.3, offset_from_furthest: 10}
      GoalCritic: {cost_weight: 16.0, threshold_to_consider: 1.1}
      PathAngleCritic: {cost_weight: 3.1}
      GoalAngleCritic: {cost_weight: 4.0, threshold_to_consider: 0.82}
      PreferForwardCritic: {cost_weight: 1.8}

local_costmap:
  local_costmap:
    ros__parameters:
      width: 4
      height: 4
      inflation_layer: {cost_scaling_factor: 2.8}
      footprint_padding: 0.04

global_costmap:
  global_costmap:
    ros__parameters: {footprint_padding: 0.04}
