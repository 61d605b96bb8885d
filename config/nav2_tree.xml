<!--
  For Nav2's bt_navigator when it is started by hand, with no behaviour server: see docs/nav2.md.
  nav2.launch.py does not need it. It plans once a second. If trying again can help, it waits,
  clears the costmap and tries again. Any other failure ends the goal at once, with its own code.
-->
<root BTCPP_format="4" main_tree_to_execute="RosPpo">
  <BehaviorTree ID="RosPpo">
    <RecoveryNode name="Retry" number_of_retries="4">
      <PipelineSequence name="PlanAndFollow">
        <RateController hz="1.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased" server_timeout="5000"
                             error_code_id="{compute_path_error_code}"/>
        </RateController>
        <!-- Milliseconds. The usual 20 are too few for a server written in Python. -->
        <FollowPath path="{path}" controller_id="FollowPath" server_timeout="5000"
                    error_code_id="{follow_path_error_code}"/>
      </PipelineSequence>
      <Sequence name="Recover">
        <Fallback>
          <WouldAControllerRecoveryHelp error_code="{follow_path_error_code}"/>
          <WouldAPlannerRecoveryHelp error_code="{compute_path_error_code}"/>
        </Fallback>
        <Delay delay_msec="2000">
          <ClearEntireCostmap service_name="global_costmap/clear_entirely_global_costmap"
                              server_timeout="5000"/>
        </Delay>
      </Sequence>
    </RecoveryNode>
  </BehaviorTree>
</root>
