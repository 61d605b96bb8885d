# For `pretrain`. Simulated steps are cheap, so each step is used once.
/**:
  ros__parameters:
    total_steps: 1500000
    rollout:
      steps: 2048
      segment_steps: 16
    policy:
      activation: relu
      hints: true
    ppo:
      learning_rate: 0.003
      epochs: 1
      reused_rollouts: 0
      minibatch_size: 256
      chunk_length: 4
