# A depth camera teaches the colour camera. Give it to `train` after camera.yaml, with `init_from`.
# The robot drives by the depth camera meanwhile. docs/camera.md has the steps.
/**:
  ros__parameters:
    total_steps: 5000             # 9 minutes of driving at 10 Hz; twice that if frames are late
    ranges.depth: {type: depth, topic: camera/depth/image_raw, teacher: true}
    arena.camera.range_min: 0.2
    control.mode: realtime
    rollout: {steps: 512, segment_steps: 64}
    ppo: {learning_rate: 0.00002, final_std: 0.0}   # the driving is learned already
