# The velocity's direction is hidden, and a small memory recovers it.
env: {id: canter/Sliding-v0, num_envs: 128}
algorithm:
  name: ppo
  rollout_steps: 32
  minibatch_size: 512
  epochs: 4
  learning_rate: 3e-3
  entropy_weight: 0.01
  initial_std: 0.6
  bounds_weight: 0
  network: {memory: gru, memory_size: 32, activation: tanh}
steps: 7e6
