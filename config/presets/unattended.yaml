# For a real robot's file in the simulator of `eval` or Robot-v0, where there is no operator.
# It wins over that file. The guard still limits commands, and brakes for obstacles.
/**:
  ros__parameters:
    guard:
      start_disarmed: false
      heartbeat_timeout: 0.0
      min_battery: 0.0
      geofence: ""                # the simulator lays out its own floor
