# Changes to nav2_mppi.yaml for a car: paths that it can steer, and reversing where they reverse.
# These are not tuned.
planner_server:
  ros__parameters:
    GridBased: {plugin: "nav2_smac_planner::SmacPlannerHybrid", lookup_table_size: 10.0}

controller_server:
  ros__parameters:
    FollowPath:
      enforce_path_inversion: true
      PathAlignCritic: {use_path_orientations: true}
      PathAngleCritic: {mode: 2}
      PreferForwardCritic: {enabled: false}
