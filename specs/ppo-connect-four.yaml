# A short horizon prefers the quickest win, which leaves a random player the fewest chances.
env: classic/connect_four-v3
algorithm:
  name: ppo
  gamma: 0.9
  entropy_weight: 0.01
  epochs: 4
  learning_rate: 1e-3
  network: {encoder: flat, hidden: [256, 128], activation: relu}
steps: 400_000
evaluation: {env: {opponent: random}}
