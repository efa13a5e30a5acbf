env: firefighters.py:Street
algorithm: mappo
steps: 200_000
search: # Only `canter search` reads this.
  sampler: grid
  space:
    algorithm.central_critic: {choice: [true, false]}
    algorithm.gae_lambda: {choice: [0.8, 0.95]}
