# For a run with `init_from`. Large updates would destroy what the trained network has learned.
/**:
  ros__parameters:
    ppo.learning_rate: 0.0001
    ppo.target_kl: 0.01
    td7.learning_rate: 0.0001
