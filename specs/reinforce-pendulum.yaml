# A short view lowers the variance of the gradient, and a swing takes only a few steps.
env: Pendulum-v1
algorithm: {name: reinforce, gamma: 0.9, rollout_steps: 64}
