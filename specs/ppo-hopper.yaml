# With the default's longer view, standing still pays well enough to trap some seeds.
env: Hopper-v5
algorithm: {name: ppo, gamma: 0.99, learning_rate: 7e-4, entropy_weight: 0}
steps: 1e6
