# Nav2's MPPI controller, read after nav2_params.yaml. It starts from nav2_bringup's values.
# The body, the drive, the limits and the frames come from ros_ppo's parameter file.
controller_server:
  ros__parameters:
    controller_frequency: 20.0
    min_x_velocity_threshold: 0.001
    min_y_velocity_threshold: 0.001
    min_theta_velocity_threshold: 0.001
    failure_tolerance: 0.3
    progress_checker_plugins: [progress_checker]
    goal_checker_plugins: [goal_checker]
    controller_plugins: [FollowPath]
    progress_checker: {plugin: "nav2_controller::SimpleProgressChecker"}
    goal_checker: {plugin: "nav2_controller::SimpleGoalChecker", stateful: false}
    FollowPath:
      plugin: "nav2_mppi_controller::MPPIController"
      time_steps: 56
      model_dt: 0.05
      batch_size: 2000
      vx_std: 0.3
      vy_std: 0.3
      wz_std: 0.6
      prune_distance: 3.0
      temperature: 0.3
      gamma: 0.008
      regenerate_noises: false
      critics: [ConstraintCritic, CostCritic, GoalCritic, GoalAngleCritic, PathAlignCritic, PathFollowCritic, PathAngleCritic, PreferForwardCritic]
      CostCritic: {cost_weight: 3.81, near_goal_distance: 1.0}
      PathAlignCritic: {cost_weight: 14.0, max_path_occupancy_ratio: 0.05}
      PathFollowCritic: {cost_weight: 5.0, offset_from_furthest: 5}
      PathAngleCritic: {cost_weight: 2.0, max_angle_to_furthest: 1.0}

local_costmap:
  local_costmap:
    ros__parameters:
      update_frequency: 20.0       # as often as there are scans
      publish_frequency: 2.0
      rolling_window: true
      width: 6
      height: 6
      resolution: 0.05
      plugins: [obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        observation_sources: scan
        scan: {topic: /scan, data_type: LaserScan, clearing: true, inf_is_valid: true, max_obstacle_height: 2.0}
      inflation_layer: {plugin: "nav2_costmap_2d::InflationLayer", inflation_radius: 0.7, cost_scaling_factor: 3.0}

bt_navigator:
  ros__parameters:
    default_server_timeout: 1000   # milliseconds; the usual 20 are too few on a busy machine
    default_cancel_timeout: 1000
    wait_for_service_timeout: 10000
