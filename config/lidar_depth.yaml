# Adds a depth camera to navigate.yaml's lidar, for tables and low things. Give it after that file.
/**:
  ros__parameters:
    robot.height: 0.4
    ranges:
      lidar: {type: scan, topic: scan}
      depth: {type: depth, topic: camera/depth/image_raw}
    arena:
      camera: {height: 0.3, pitch: 0.1, field_of_view: 1.5, range_min: 0.2}
      width: 80
      height: 60
      randomize.depth_holes: 0.35

    # Everything that read the lidar now reads the merged scan.
    control.mode: realtime
    guard.scan.topic: ranges
    goal.scan.topic: ranges
    collision.topic: ranges
    observations.scan.topic: ranges
    observations.near.topic: ranges
