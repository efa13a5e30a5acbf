env: {id: HalfCheetah-v5, num_envs: 2}
algorithm: {name: sac, updates_per_step: 1.25, n_steps: 1, warm_up_steps: 3000, learning_rate: 2e-3}
steps: 1e5
