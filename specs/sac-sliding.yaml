# The velocity's direction is hidden, so targets lean on more rewards and on recent steps.
env: canter/Sliding-v0
algorithm: {name: sac, n_steps: 8, replay_size: 3e5, choice_entropy: 0.1, parameter_entropy: -2}
steps: 2.5e6
