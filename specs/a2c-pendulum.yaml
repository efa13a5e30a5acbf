# A short view lowers the variance of the gradient, and a swing takes only a few steps.
env: Pendulum-v1
algorithm: {name: a2c, gamma: 0.9}
