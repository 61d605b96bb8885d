# For `gym`, on a task with no images.
/**:
  ros__parameters:
    threads: 1
    policy:
      hidden_sizes: [64, 64]
      initial_std: 0.6
      memory: none
      noise_correlation: 0.0
    rollout.steps: 2048
    ppo:
      learning_rate: 0.001
      target_kl: 0.05
      gamma: 0.99
      gae_lambda: 0.95
      value_weight: 0.5
      epochs: 10
      reused_rollouts: 0
      entropy_bonus: 0.0
      saturation_weight: 0.0
    td7:                          # the values of TD7's paper
      learning_rate: 0.0003
      weight_decay: 0.0
      gamma: 0.99
      batch_size: 256
      updates_per_step: 1.0
      n_step: 1
      outcome_weight: 0.0
      entropy_bonus: 0.0
      reward_model_weight: 0.0
      saturation_weight: 0.0
      cloning_weight: 0.1
      cloning_margin: 0.0
      target_period: 250
      hidden_size: 256
    replay.capacity: 1000000
