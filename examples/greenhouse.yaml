env: greenhouse.py:Greenhouse
steps: 200_000
search: # Only `canter search` reads this.
  trials: 12
  space:
    algorithm.learning_rate: {loguniform: [3e-4, 1e-2]}
    algorithm.initial_std: {uniform: [0.2, 1]}
