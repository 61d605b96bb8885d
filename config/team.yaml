# Two robots in the arena must cover two goals without colliding. They share one actor, which each
# can later run alone. Try it with `ros-ppo demo --params-file config/team.yaml`.
/**:
  ros__parameters:
    total_steps: 80000            # a step is one step of the whole team
    team:
      robots: [robot_1, robot_2]  # their namespaces
      shared_reward: false
      centralized_critic: true
    arena.obstacles: 0            # they are in each other's way
