# For `demo` in the lock-step arena, where steps are cheap: each step is reused less than on a robot.
/**:
  ros__parameters:
    rollout.steps: 1024
    ppo.reused_rollouts: 1
    ppo.minibatch_size: 256
    policy.activation: relu       # gives the demo's greedy policy a higher score
    policy.hints: true
