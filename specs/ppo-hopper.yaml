# A shorter view and smaller steps than the defaults.
env: Hopper-v5
algorithm: {name: ppo, gamma: 0.99, learning_rate: 7e-4, entropy_weight: 0, initial_std: 0.6, bounds_weight: 0}
steps: 1e6
