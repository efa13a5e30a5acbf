# IMPALA with PPO's clipped loss, which lets the learner pass over each collection several times.
env: LunarLander-v3
algorithm:
  name: impala
  clip: 0.2
  rollout_steps: 64
  minibatch_size: 256
  epochs: 4
  learning_rate: 1e-3
  entropy_weight: 0.003
stop_at: 200
