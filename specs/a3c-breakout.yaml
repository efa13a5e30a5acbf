# A3C on Breakout, sized for two cores: small frames and one convolution make a step cheap, and
# standardised pixels make the ball stand out from the first update.
env:
  id: ALE/Breakout-v5
  num_envs: 16
  atari: {size: 48}
transforms:
  - {name: clip_rewards, low: -1.0, high: 1.0}
  - {name: normalize_observations, pixels: true}
  - {name: frame_stack, frames: 4}
algorithm:
  name: a3c
  network: {encoder: small, hidden: [128], activation: relu}
  rollout_steps: 12
  learning_rate: 1e-3
  final_learning_rate_fraction: 0.2
  gamma: 0.98
  gae_lambda: 0.9
  entropy_weight: 0.01
workers: 2
steps: 9e5
schedule_steps: 1.5e6
