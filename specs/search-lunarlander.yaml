# A deliberately poor start, and a search that mends it. docs/experiments.md has the result.
env: LunarLander-v3
algorithm:
  name: ppo
  learning_rate: 1e-5
  gamma: 0.9
  rollout_steps: 128
  minibatch_size: 256
  network: {activation: tanh}
steps: 80_000
seeds: 2
evaluation: {episodes: 20}
search:
  trials: 20
  space:
    algorithm.learning_rate: {loguniform: [1e-5, 1e-2]}
    algorithm.gamma: {choice: [0.9, 0.99, 0.995, 0.999]}
    algorithm.entropy_weight: {loguniform: [1e-4, 1e-1]}
