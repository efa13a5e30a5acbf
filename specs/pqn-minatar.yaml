# It needs `pip install minatar`.
env: {id: "minatar.gym:BaseEnv", kwargs: {game: breakout, use_minimal_action_set: true}, num_envs: 64}
algorithm: {name: pqn, rollout_steps: 16, minibatch_size: 128, network: {hidden: [128]}}
steps: 1.5e6
