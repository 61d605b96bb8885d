# Changes to nav2_mppi.yaml for a crowd, from a search on zara1 with seed 1.
# A costmap holds no velocities, so MPPI does best by keeping far from everyone.
controller_server:
  ros__parameters:
    controller_frequency: 10.0     # 20 Hz did worse
    goal_checker: {plugin: "nav2_controller::PositionGoalChecker"}   # a crossing has no last heading
    FollowPath:
      GoalAngleCritic: {enabled: false}
      model_dt: 0.1
      time_steps: 29
      prune_distance: 3.9
      temperature: 0.17
      gamma: 0.0015
      vx_std: 0.25
      wz_std: 1.45
      regenerate_noises: true
      CostCritic: {cost_weight: 80.0, near_goal_distance: 0.65, trajectory_point_step: 1}
      GoalCritic: {cost_weight: 54.0, threshold_to_consider: 2.1}
      PathAlignCritic: {enabled: false}   # the straight path is no safer than the floor beside it
      PathFollowCritic: {cost_weight: 5.8, offset_from_furthest: 7}
      PathAngleCritic: {cost_weight: 3.2}

local_costmap:
  local_costmap:
    ros__parameters:
      publish_frequency: 0.0
      width: 7
      height: 7
      resolution: 0.1              # 0.05 did no better
      footprint_padding: 0.035
      obstacle_layer:
        scan: {obstacle_max_range: 3.5, raytrace_max_range: 7.0}
      inflation_layer: {inflation_radius: 2.2, cost_scaling_factor: 0.8}
