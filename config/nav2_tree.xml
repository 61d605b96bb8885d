<!--
  For Nav2's bt_navigator (Jazzy or Kilted), with ros_ppo serving follow_path: see docs/nav2.md.
  It plans once a second. After a failure it clears the costmap, waits and tries again.
  It has no Spin or BackUp, since Nav2's behaviours would command the base past the guard.
-->
<root BTCPP_format="4" main_tree_to_execute="RosPpo">
  <BehaviorTree ID="RosPpo">
    <RecoveryNode name="Retry" number_of_retries="4">
      <PipelineSequence name="PlanAndFollow">
        <RateController hz="1.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased" server_timeout="1000"
                             error_code_id="{compute_path_error_code}"/>
        </RateController>
        <!-- Milliseconds. The usual 20 are too few for a server written in Python. -->
        <FollowPath path="{path}" controller_id="FollowPath" server_timeout="1000"
                    error_code_id="{follow_path_error_code}"/>
      </PipelineSequence>
      <Delay delay_msec="2000">
        <ClearEntireCostmap service_name="global_costmap/clear_entirely_global_costmap"/>
      </Delay>
    </RecoveryNode>
  </BehaviorTree>
</root>
