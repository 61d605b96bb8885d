# Nav2's parameters for the arena's robot. What is not here has Nav2's default.
amcl:
  ros__parameters:
    base_frame_id: base_link

bt_navigator:
  ros__parameters:
    bt_loop_duration: 50

planner_server:
  ros__parameters:
    planner_plugins: [GridBased]
    GridBased: {plugin: "nav2_navfn_planner::NavfnPlanner", tolerance: 0.2, lookup_table_size: 10.0}

global_costmap:
  global_costmap:
    ros__parameters:
      update_frequency: 1.0
      resolution: 0.05
      robot_radius: 0.25
      track_unknown_space: true
      plugins: [static_layer, obstacle_layer, inflation_layer]
      static_layer: {plugin: "nav2_costmap_2d::StaticLayer"}
      obstacle_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        observation_sources: scan
        scan: {topic: /scan, data_type: LaserScan, clearing: true, inf_is_valid: true, max_obstacle_height: 2.0}
      inflation_layer: {plugin: "nav2_costmap_2d::InflationLayer", inflation_radius: 0.7, cost_scaling_factor: 3.0}
