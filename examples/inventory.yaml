env: inventory.py:Shop
steps: 200_000
search: # Only `canter search` reads this.
  trials: 12
  space:
    algorithm.learning_rate: {loguniform: [3e-4, 1e-2]}
    algorithm.gamma: {choice: [0.9, 0.97, 0.995]}
