# Changes to nav2_mppi.yaml for config/bodies/delivery.yaml, from a search in the offices with seed 1.
controller_server:
  ros__parameters:
    controller_frequency: 10.0
    FollowPath:
      temperature: 0.41
      gamma: 0.0013
      vx_std: 0.34
      wz_std: 1.0
      model_dt: 0.1
      time_steps: 13
      prune_distance: 1.7
      CostCritic: {trajectory_point_step: 1, cost_weight: 1.8, near_goal_distance: 0.44}
      PathFollowCritic: {cost_weight: 7.8, offset_from_furthest: 9, threshold_to_consider: 0.84}
      PathAlignCritic: {cost_weight: 12.0, offset_from_furthest: 15}
      GoalCritic: {cost_weight: 14.0, threshold_to_consider: 1.3}
      PathAngleCritic: {cost_weight: 2.8}
      GoalAngleCritic: {cost_weight: 3.2, threshold_to_consider: 0.73}
      PreferForwardCritic: {cost_weight: 9.5}

local_costmap:
  local_costmap:
    ros__parameters:
      width: 4
      height: 4
      inflation_layer: {cost_scaling_factor: 2.9}
      footprint_padding: 0.03
      plugins: [static_layer, obstacle_layer, inflation_layer]   # the scanner does not see the walls behind it
      static_layer: {plugin: "nav2_costmap_2d::StaticLayer"}
