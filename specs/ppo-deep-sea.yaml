# Normalising would make the tiny cost of each step as large as the bonus.
env: {id: ../benchmarks/deep_sea.py:DeepSea, kwargs: {size: 14}}
algorithm: {name: ppo, distillation: true}
normalize_rewards: false
steps: 150_000
